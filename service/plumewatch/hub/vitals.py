"""The service's own health: its disk, its load and its clock."""

import os
import shutil
import time
from collections import deque
from datetime import timedelta
from pathlib import Path

from plumewatch.worker.messages import Statistics

# Room for a few clips, and for SQLite's log.
_LEAST_FREE_BYTES = 100_000_000
_LOAD_WINDOW_S = 15.0
# Of the looks that fell due, and in all. Less is a busy moment.
_OVERLOAD_SHARE, _LEAST_DROPPED, _EASED_SHARE = 0.4, 10, 0.15
# NTP slews by far less than this between two checks.
_LEAST_JUMP_S = 5.0


def disk_problem(folder: Path, *, had_one: bool) -> str | None:
    """Why evidence cannot be counted on to be kept, if it cannot."""
    try:
        free_bytes = shutil.disk_usage(folder).free
    except OSError as error:
        return f"the data folder cannot be reached: {error.strerror}"
    if not os.access(folder, os.W_OK):
        return "the data folder is read-only"
    # Twice as much must be free again, or a disk on the line would flap.
    low = free_bytes < _LEAST_FREE_BYTES * (1 + had_one)
    return "the data folder's disk is full, or nearly" if low else None


class Load:
    """Whether the worker drops so many looks that alerts come late."""

    def __init__(self) -> None:
        self._periods: deque[tuple[float, int, int]] = deque()
        self.problem: str | None = None

    def add(self, statistics: Statistics, now: float) -> None:
        counts, periods = statistics.cameras.values(), self._periods
        periods.append((now, sum(c.stale for c in counts), sum(c.analysed for c in counts)))
        while periods[0][0] < now - _LOAD_WINDOW_S:
            periods.popleft()
        dropped, analysed = (sum(period[column] for period in periods) for column in (1, 2))
        share = dropped / max(dropped + analysed, 1)
        lasting = sum(bool(period[1]) for period in periods) >= len(periods) / 2 > 2
        if share >= _OVERLOAD_SHARE and dropped >= _LEAST_DROPPED and lasting:
            self.problem = (
                "the machine is overloaded and drops looks; use substreams, or fewer cameras"
            )
        elif share < _EASED_SHARE:
            self.problem = None


class WallClock:
    """Notices when the wall clock is set."""

    def __init__(self) -> None:
        self._first_offset_s = self._offset_s = _offset_s()

    def lead(self) -> timedelta:
        """How far it has been set forward since the start."""
        return timedelta(seconds=_offset_s() - self._first_offset_s)

    def jump(self) -> timedelta:
        """How far it has been set since the last call; mostly zero."""
        before_s, self._offset_s = self._offset_s, _offset_s()
        jump_s = self._offset_s - before_s
        return timedelta(seconds=jump_s if abs(jump_s) >= _LEAST_JUMP_S else 0)


def _offset_s() -> float:
    return time.time() - time.monotonic()
