"""The writer, which records the fleet's events and runs the hub's periodic tasks, in order."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from plumewatch.errors import UnavailableError
from plumewatch.fleet.events import EventQueue, Queued
from plumewatch.hub.faults.registry import Faults
from plumewatch.store.journal import Journal, Transaction
from plumewatch.worker.messages import AlertReport

log = logging.getLogger(__name__)

Task = Callable[[Transaction], None]

_TICK_S = 1.0
_STUCK_AFTER_S = 10.0
# The fault of a failed task lasts this long, and the same failure is not logged again meanwhile.
_FAILURE_LASTS_S = 60.0
_STOP_TIMEOUT_S = 1.0
_FAILURE = "the hub has failed to record something; its log has the cause"


@dataclass
class Writer:
    """Gives each event and each task a transaction of its own, in batches that share a commit.

    All of them are urgent: a disk that fails silences none.
    """

    journal: Journal
    faults: Faults
    events: EventQueue
    handle: Callable[[Queued, Transaction], None]
    periodic_tasks: Sequence[Task]

    def __post_init__(self) -> None:
        self._clock = self.journal.clock
        self._tick_at = -math.inf
        self._busy_since: float | None = None
        self._failed_at: dict[str, float] = {}
        """When each kind of error was last raised."""
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> bool:
        """Record the events that have come, then end. False if it is stuck, and has not ended."""
        self._is_stopping = True
        self.events.wake()
        self._thread.join(_STOP_TIMEOUT_S)
        return not self._thread.is_alive()

    def problem(self) -> str | None:
        """Why nothing is recorded. It cannot report being stuck as an event, so others must ask."""
        since = self._busy_since
        is_stuck = since is not None and self._clock.monotonic() - since > _STUCK_AFTER_S
        return "nothing is recorded or sent: the hub is stuck; restart it" if is_stuck else None

    def step(self) -> bool:
        """Write one batch, with the periodic tasks if they are due. False if there was nothing."""
        events, now = self.events.take(), self._clock.monotonic()
        tasks: list[Task] = [partial(self.handle, queued) for queued in events]
        if now >= self._tick_at:
            self._tick_at = now + _TICK_S
            tasks += [*self.periodic_tasks, self._report_failures]
            self.journal.retry(timeout_s=0)
        has_alert = events and isinstance(events[0].event, AlertReport)
        since = events[0].received_at if has_alert else time.monotonic()
        self._busy_since = now
        while tasks:
            # Only the wait for the journal's lock can raise, and no event may be lost to that.
            with suppress(UnavailableError):
                self._write(tasks, since)
                break
        self._busy_since = None
        return bool(tasks)

    def _run(self) -> None:
        while (is_busy := self.step()) or not self._is_stopping:
            if not is_busy:
                self.events.wait(self._tick_at - self._clock.monotonic())

    def _write(self, tasks: Sequence[Task], since: float) -> None:
        with self.journal.batch(since) as begin:
            for task in tasks:
                try:
                    with begin() as tx:
                        task(tx)
                except Exception as error:
                    kind, now = type(error).__name__, self._clock.monotonic()
                    if now - self._failed_at.get(kind, -math.inf) >= _FAILURE_LASTS_S:
                        log.exception("A report could not be recorded")
                    self._failed_at[kind] = now

    def _report_failures(self, tx: Transaction) -> None:
        has_failed = any(tx.monotonic_s - at < _FAILURE_LASTS_S for at in self._failed_at.values())
        self.faults.set_service(tx, "internal", _FAILURE if has_failed else None)
