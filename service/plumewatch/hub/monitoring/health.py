"""The service's own health: its disk, its load and its clock."""

import os
import shutil
import tempfile
import time
from collections import deque
from datetime import timedelta
from pathlib import Path

from plumewatch.store.disk_queue import DiskQueue
from plumewatch.worker.messages import Statistics

# Room for a few clips, and for SQLite's log.
_LEAST_FREE_BYTES = 100_000_000
# Each trial is a write, which wears a memory card.
_TRIAL_INTERVAL_S = 10.0
_HUNG_AFTER_S = 5.0
_LOAD_WINDOW_S = 15.0
# Of the looks that fell due, and in all. Less is a busy moment.
_OVERLOAD_SHARE, _LEAST_DROPPED, _EASED_SHARE = 0.4, 10, 0.15
# NTP slews by far less than this between two checks.
_LEAST_JUMP_S = 5.0


def try_writing(folder: Path) -> None:
    """Make a file that leaves no trace. It raises or hangs as the folder's disk does."""
    with tempfile.TemporaryFile(dir=folder) as file:
        os.fsync(file.fileno())


class Disk:
    """The data folder's disk as last checked. The check may hang, so it has a thread of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.free_bytes = self.total_bytes = 0
        self._found: str | None = None
        self._refusal: str | None = None
        self._low, self._trial_at = False, 0.0
        self._queue = DiskQueue("disk check")
        self.check()
        self._queue.flush(_HUNG_AFTER_S)

    @property
    def problem(self) -> str | None:
        """Why evidence cannot be counted on to be kept, if it cannot."""
        hangs = self._queue.busy_s > _HUNG_AFTER_S
        return "the data folder's disk does not answer" if hangs else self._found

    @property
    def silent_s(self) -> float:
        """How long the present check has had no answer."""
        return self._queue.busy_s

    def check(self) -> None:
        """Begin a check, unless the last one is still running."""
        if not self._queue:
            self._queue.submit(self._check)

    def _check(self) -> None:
        try:
            self.total_bytes, _, self.free_bytes = shutil.disk_usage(self._folder)
        except OSError as error:
            self._found = f"the data folder cannot be reached: {error.strerror}"
            return
        # Twice as much must be free again, or a disk on the line would flap.
        low = self._low = self.free_bytes < _LEAST_FREE_BYTES * (1 + self._low)
        self._found = "the data folder's disk is full, or nearly" if low else self._try_writing()

    def _try_writing(self) -> str | None:
        """An ext4 that an error has made read-only still says that it may be written."""
        if time.monotonic() >= self._trial_at:
            self._refusal, self._trial_at = None, time.monotonic() + _TRIAL_INTERVAL_S
            try:
                try_writing(self._folder)
            except OSError as error:
                self._refusal = f"the data folder cannot be written: {error.strerror}"
        return self._refusal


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
        self._offset_s = _offset_s()

    def jump(self) -> timedelta:
        """How far it has been set since the last call; mostly zero."""
        before_s, self._offset_s = self._offset_s, _offset_s()
        jump_s = self._offset_s - before_s
        return timedelta(seconds=jump_s if abs(jump_s) >= _LEAST_JUMP_S else 0)


def _offset_s() -> float:
    return time.time() - time.monotonic()
