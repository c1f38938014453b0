"""Logging that waits only a moment for a file on a disk that hangs, or a pipe that is full."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from plumewatch.store.disk_queue import DiskQueue

# In each second, however many lines it has.
_WAIT_S = 0.05
_MOST_WAITING = 10_000


class _QueuedHandler(logging.Handler):
    def __init__(self, target: logging.Handler) -> None:
        super().__init__(target.level)
        self._target, self._queue = target, DiskQueue("log")
        self._second_at = self._waited_s = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._queue) < _MOST_WAITING:
            self._queue.submit(partial(self._target.handle, record))
        # A sound disk has each line before the caller goes on, so a crash loses none.
        if (began_at := time.monotonic()) >= self._second_at + 1:
            self._second_at, self._waited_s = began_at, 0.0
        if self._waited_s < _WAIT_S:
            self._queue.flush(_WAIT_S - self._waited_s)
            self._waited_s += time.monotonic() - began_at

    def flush(self) -> None:
        self._queue.flush(10 * _WAIT_S)


@contextmanager
def queued_logs() -> Iterator[None]:
    """Put a queue in front of each of the root logger's handlers, until the block ends."""
    root = logging.getLogger()
    direct, root.handlers = root.handlers, [_QueuedHandler(h) for h in root.handlers]
    try:
        yield
    finally:
        for handler in root.handlers:
            handler.flush()
        root.handlers = direct
