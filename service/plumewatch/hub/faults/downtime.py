"""Telling the channels, at a start, how long the site was not watched."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from plumewatch.hub.faults.registry import Faults
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import MarkRow

_WATCHED_AT, _IS_RUNNING = "watched_at_unix_s", "is_running"
# After a crash, the gap is told too long by this much at most. Each mark is a write to the disk.
_MARK_INTERVAL_S = 10.0
# A lost stream may go unreported for as long, so a quicker restart that was asked for is no news.
_LEAST_GAP_S = 20.0


class Downtime:
    """Marks the time while the service watches, and reports the gap since the last run's mark.

    The fault is raised before a worker is started, so a service that crashes each time before it
    is ready is heard of too. It stands, and keeps its beginning, until one run has got that far.
    """

    def __init__(self, journal: Journal, faults: Faults, is_ready: Callable[[], bool]) -> None:
        self._faults, self._is_ready = faults, is_ready
        with journal.read() as session:
            watched, running = (session.get(MarkRow, key) for key in (_WATCHED_AT, _IS_RUNNING))
        self._since = datetime.fromtimestamp(watched.value, UTC) if watched else None
        """When the gap began, until it has ended."""
        self.has_crashed = bool(running and running.value)
        self._mark_at = 0.0

    def begin(self, tx: Transaction, has_cameras: bool) -> None:
        """Call it once, as early in the start as events can be sent."""
        tx.put(MarkRow(id=_IS_RUNNING, value=1))
        if not has_cameras:
            self._since = None
        self._report(tx)

    def tick(self, tx: Transaction) -> None:
        if not self._mark_at:
            if not self._is_ready():
                self._report(tx)
                return
            ending = (
                f"the site is watched again; it was blind {self._span(tx)}" if self._since else None
            )
            self._faults.clear_service(tx, "downtime", ending)
        if time.monotonic() >= self._mark_at:
            self._mark_at = time.monotonic() + _MARK_INTERVAL_S
            tx.put(MarkRow(id=_WATCHED_AT, value=int(tx.now.timestamp())))

    def end(self, tx: Transaction) -> None:
        """Note a stop that was asked for."""
        tx.put(MarkRow(id=_IS_RUNNING, value=0))
        if self._mark_at:
            tx.put(MarkRow(id=_WATCHED_AT, value=int(tx.now.timestamp())))

    def _report(self, tx: Transaction) -> None:
        since = self._since
        if since and (self.has_crashed or (tx.now - since).total_seconds() >= _LEAST_GAP_S):
            cause = "ended unexpectedly" if self.has_crashed else "was stopped"
            message = f"the service {cause} and is starting; the site was blind {self._span(tx)}"
            self._faults.set_service(tx, "downtime", message)

    def _span(self, tx: Transaction) -> str:
        assert self._since is not None
        gap_s = (tx.now - self._since).total_seconds()
        length = in_words(gap_s) if gap_s >= 0 else "an unknown time (the clock has gone back)"
        return f"for {length}, from {self._since:%Y-%m-%d %H:%M:%S} UTC"


def in_words(duration_s: float) -> str:
    """A duration in the largest unit of which it has at least two."""
    for unit, unit_s in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if duration_s >= 2 * unit_s:
            return f"{round(duration_s / unit_s, 1):g} {unit}"
    return f"{duration_s:.0f} s"
