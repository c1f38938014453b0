"""The health of the data folder's disk."""

import os
import shutil
import tempfile
from pathlib import Path

from plumewatch.clock import Clock
from plumewatch.store.disk_queue import DiskQueue

# Room for a few clips, and for SQLite's log.
_LEAST_FREE_BYTES = 100_000_000
# Each trial is a write, which wears a memory card.
_TRIAL_INTERVAL_S = 10.0
_HUNG_AFTER_S = 5.0


def try_writing(folder: Path) -> None:
    """Make a file that leaves no trace. It raises or hangs as the folder's disk does."""
    with tempfile.TemporaryFile(dir=folder) as file:
        os.fsync(file.fileno())


class Disk:
    """The data folder's disk as last checked. The check may hang, so it has a thread of its own."""

    def __init__(self, folder: Path, clock: Clock) -> None:
        self._folder, self._clock = folder, clock
        self.free_bytes = self.total_bytes = 0
        self._found: str | None = None
        self._refusal: str | None = None
        self._low, self._trial_at = False, 0.0
        self._queue = DiskQueue("disk check")

    @property
    def problem(self) -> str | None:
        """Why evidence cannot be counted on to be kept, if it cannot."""
        hangs = self._queue.busy_s > _HUNG_AFTER_S
        return "the data folder's disk does not answer" if hangs else self._found

    @property
    def silent_s(self) -> float:
        """How long the present check has had no answer."""
        return self._queue.busy_s

    def check(self, *, wait: bool = False) -> None:
        """Begin a check, unless the last one is still running."""
        if not self._queue:
            self._queue.submit(self._check)
        self._queue.flush(_HUNG_AFTER_S if wait else 0)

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
        """Why a trial file was refused. An ext4 made read-only by an error does not say so."""
        if self._clock.monotonic() >= self._trial_at:
            self._refusal, self._trial_at = None, self._clock.monotonic() + _TRIAL_INTERVAL_S
            try:
                try_writing(self._folder)
            except OSError as error:
                self._refusal = f"the data folder cannot be written: {error.strerror}"
        return self._refusal
