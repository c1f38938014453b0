"""The thread on which the worker's reports and the hub's chores are written down, in order."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence

from plumewatch.store.journal import Journal, Transaction

log = logging.getLogger(__name__)

Entry = Callable[[Transaction], None]

_CHORE_INTERVAL_S = 1.0
_STUCK_AFTER_S = 10.0


class Clerk:
    """Every entry is urgent: a disk that fails silences none. Each chore runs once a second."""

    def __init__(self, journal: Journal, chores: Sequence[Entry]) -> None:
        self._journal, self._chores = journal, chores
        self._inbox: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._run, name="clerk", daemon=True)
        self._thread.start()

    def submit(self, entry: Entry) -> None:
        self._inbox.put(entry)

    def problem(self) -> str | None:
        """It cannot report being stuck as an event, so others must ask."""
        since = self._busy_since
        stuck = since is not None and time.monotonic() - since > _STUCK_AFTER_S
        return (
            "nothing is recorded or sent: the data folder's disk does not answer" if stuck else None
        )

    def stop(self) -> None:
        """Write what has been submitted, then end."""
        self._inbox.put(None)
        self._thread.join()
        self._journal.retry()

    def _run(self) -> None:
        chores_at = 0.0
        while True:
            with contextlib.suppress(queue.Empty):
                entry = self._inbox.get(timeout=max(0.0, chores_at - time.monotonic()))
                if entry is None:
                    return
                self._write(entry)
            if time.monotonic() >= chores_at:
                for chore in (*self._chores, lambda _: self._journal.retry()):
                    self._write(chore)
                chores_at = time.monotonic() + _CHORE_INTERVAL_S

    def _write(self, entry: Entry) -> None:
        self._busy_since = time.monotonic()
        try:
            with self._journal.write(urgent=True) as tx:
                entry(tx)
        except Exception:
            log.exception("A report could not be recorded")
        self._busy_since = None
