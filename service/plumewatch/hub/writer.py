"""The thread on which the worker's reports and the hub's tasks are written down, in order."""

import contextlib
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from plumewatch.errors import UnavailableError
from plumewatch.store.journal import Journal, Transaction

log = logging.getLogger(__name__)

Entry = Callable[[Transaction], None]

_TICK_INTERVAL_S = 1.0
_STUCK_AFTER_S = 10.0
# The fault of a failed entry stands for this long, and the same failure is not logged again.
_FAILURE_STANDS_S = 60.0
_STOP_TIMEOUT_S = 1.0
# An alarm waits while so many lesser entries are applied.
_LESSER_AT_ONCE = 100


class _Submitted(NamedTuple):
    entry: Entry
    at: float
    is_first: bool


class Writer:
    """Applies entries in batches that share a commit, and runs each task once a second.

    Every entry is urgent: a disk that fails silences none.
    """

    def __init__(self, journal: Journal, tasks: Sequence[Entry]) -> None:
        self._journal, self._tasks = journal, tasks
        self._inbox: queue.SimpleQueue[_Submitted | None] = queue.SimpleQueue()
        self._busy_since: float | None = None
        self._failed_at: dict[str, float] = {}
        """When each kind of failure was last seen."""
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def submit(self, entry: Entry, *, first: bool = False) -> None:
        """Entries keep their order, but those that come `first` go ahead of all the others."""
        self._inbox.put(_Submitted(entry, time.monotonic(), first))

    def problem(self) -> str | None:
        """Why nothing is recorded. It cannot report being stuck as an event, so others must ask."""
        since = self._busy_since
        stuck = since is not None and time.monotonic() - since > _STUCK_AFTER_S
        return "nothing is recorded or sent: the hub is stuck; restart it" if stuck else None

    def failure(self) -> str | None:
        """A message for the fault, if an entry has lately failed."""
        lately = any(time.monotonic() - at < _FAILURE_STANDS_S for at in self._failed_at.values())
        return "the hub has failed to record something; its log has the cause" if lately else None

    def stop(self) -> None:
        """Apply what has been submitted, then end."""
        self._inbox.put(None)
        self._thread.join(_STOP_TIMEOUT_S)

    def _run(self) -> None:
        tasks_at, is_stopping, lesser = 0.0, False, deque[Entry]()
        while lesser or not is_stopping:
            taken = []
            with contextlib.suppress(queue.Empty):
                wait_s = 0.0 if lesser else max(0.0, tasks_at - time.monotonic())
                taken.append(self._inbox.get(timeout=wait_s))
            taken += [self._inbox.get() for _ in range(self._inbox.qsize())]
            is_stopping |= None in taken
            first = [item for item in taken if item and item.is_first]
            lesser += (item.entry for item in taken if item and not item.is_first)
            entries = [item.entry for item in first]
            entries += [lesser.popleft() for _ in range(min(len(lesser), _LESSER_AT_ONCE))]
            if (now := time.monotonic()) >= tasks_at:
                entries += self._tasks
                tasks_at = now + _TICK_INTERVAL_S
                self._journal.retry(timeout_s=0)
            self._busy_since = now
            while entries:
                # Only the wait for a turn can raise, and no entry may be lost to that.
                with contextlib.suppress(UnavailableError):
                    self._write(entries, since=first[0].at if first else now)
                    break
            self._busy_since = None

    def _write(self, entries: Sequence[Entry], since: float) -> None:
        with self._journal.batch(since) as begin:
            for entry in entries:
                try:
                    with begin() as tx:
                        entry(tx)
                except Exception as error:
                    self._note_failure(error)

    def _note_failure(self, error: Exception) -> None:
        kind, now = type(error).__name__, time.monotonic()
        if kind not in self._failed_at or now - self._failed_at[kind] >= _FAILURE_STANDS_S:
            log.error("A report could not be recorded", exc_info=error)
        self._failed_at[kind] = now
