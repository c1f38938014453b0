"""Writes down what the worker and the clock report, in order, whatever the disk does."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlalchemy.exc import DBAPIError, OperationalError

from plumewatch.hub.faults import set_service_fault
from plumewatch.hub.feed import Feed
from plumewatch.store.journal import Journal, Transaction

log = logging.getLogger(__name__)

Entry = Callable[[Transaction], None]

_RETRY_INTERVAL_S = 1.0
_MAX_BACKLOG = 10_000


@dataclass
class _Waiting:
    entry: Entry
    announced: bool = False


class Clerk:
    """An entry that cannot be stored goes out marked as unstored, and is kept until it can."""

    def __init__(self, journal: Journal, feed: Feed) -> None:
        self._journal, self._feed = journal, feed
        self._inbox: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._backlog: deque[_Waiting] = deque()
        self._thread = threading.Thread(target=self._run, name="clerk", daemon=True)
        self._thread.start()
        self.trouble: str | None = None
        """Why the store cannot be written, while that lasts."""

    def submit(self, entry: Entry) -> None:
        self._inbox.put(entry)

    def stop(self) -> None:
        """Write what has been submitted, then end."""
        self._inbox.put(None)
        self._thread.join()

    def _run(self) -> None:
        stopping = False
        while not stopping:
            try:
                entries = [self._inbox.get(timeout=_RETRY_INTERVAL_S if self._backlog else None)]
            except queue.Empty:
                entries = []
            while not self._inbox.empty():
                entries.append(self._inbox.get())
            stopping = None in entries
            self._backlog.extend(_Waiting(entry) for entry in entries if entry)
            self._write_backlog()

    def _write_backlog(self) -> None:
        while self._backlog:
            try:
                with self._journal.write() as tx:
                    self._backlog[0].entry(tx)
            except OperationalError as error:
                self._announce_unstored(error)
                return
            except Exception:
                log.exception("A report could not be recorded")
            self._backlog.popleft()
            if self.trouble and not self._backlog:
                self.trouble = None
                self._feed.forget_unstored()
                self._backlog.append(
                    _Waiting(partial(set_service_fault, reason="store", message=None))
                )

    def _announce_unstored(self, error: DBAPIError) -> None:
        if not self.trouble:
            self.trouble = f"the database cannot be written: {error.orig}"
            log.error("%s; events go out unstored until it can", self.trouble)
            fault = partial(set_service_fault, reason="store", message=self.trouble)
            self._backlog.append(_Waiting(fault))
        for waiting in self._backlog:
            if not waiting.announced:
                waiting.announced = True
                try:
                    with self._journal.lock, self._journal.read() as rehearsal:
                        waiting.entry(rehearsal)
                        self._feed.add_unstored(rehearsal.events)
                except Exception:
                    log.exception("A report could not even be announced")
        while len(self._backlog) > _MAX_BACKLOG:
            self._backlog.pop()
