"""Telling the channels, at a start, how long the site was not watched."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.faults.registry import Faults
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import MarkRow

_WATCHED_AT = "watched_at_unix_s"
_IS_RUNNING = "is_running"
# After a crash, the gap is told too long by this much at most. Each mark is a write to the disk.
_MARK_INTERVAL_S = 10.0
# A lost stream may go unreported for as long, so a quicker restart that was asked for is no news.
_LEAST_GAP_S = 20.0


@dataclass
class Downtime:
    """Marks the time while the service watches, and reports the gap since the last run's mark.

    The fault is raised before a worker is ready, so a service that crashes each time before that
    is heard of too. It stands, and keeps its beginning, until one run has got that far.
    """

    journal: Journal
    faults: Faults
    cameras: Cameras
    alerts: Alerts
    is_ready: Callable[[], bool]

    def __post_init__(self) -> None:
        with self.journal.read() as session:
            watched, running = (session.get(MarkRow, key) for key in (_WATCHED_AT, _IS_RUNNING))
        matters = any(camera.state != "paused" for camera in self.cameras.summaries())
        self._since = datetime.fromtimestamp(watched.value, UTC) if watched and matters else None
        """When the gap began, unless no camera was to be watched in it."""
        self._has_crashed, self._has_begun = bool(running and running.value), False
        self._mark_at: float | None = None
        """When the next mark is due, once the service is ready."""

    def tick(self, tx: Transaction) -> None:
        if not self._has_begun:
            self._has_begun = True
            tx.put(MarkRow(id=_IS_RUNNING, value=1))
            if self._has_crashed:
                self.alerts.remind_of_open(tx)
            self._report(tx)
        elif self._mark_at is None and not self.is_ready():
            self._report(tx)
        elif self._mark_at is None or tx.monotonic_s >= self._mark_at:
            ending = f"the site is watched again; it was blind {self._span(tx)}"
            self.faults.clear_service(tx, "downtime", ending if self._since else None)
            self._mark_at = tx.monotonic_s + _MARK_INTERVAL_S
            tx.put(MarkRow(id=_WATCHED_AT, value=int(tx.now.timestamp())))

    def end(self, tx: Transaction) -> None:
        """Note a stop that was asked for."""
        tx.put(MarkRow(id=_IS_RUNNING, value=0))
        if self._mark_at is not None:
            tx.put(MarkRow(id=_WATCHED_AT, value=int(tx.now.timestamp())))

    def _report(self, tx: Transaction) -> None:
        since = self._since
        if since and (self._has_crashed or (tx.now - since).total_seconds() >= _LEAST_GAP_S):
            cause = "ended unexpectedly" if self._has_crashed else "was stopped"
            message = f"the service {cause} and is starting; the site was blind {self._span(tx)}"
            self.faults.set_service(tx, "downtime", message)

    def _span(self, tx: Transaction) -> str:
        since = self._since or tx.now
        gap_s = (tx.now - since).total_seconds()
        length = in_words(gap_s) if gap_s >= 0 else "an unknown time (the clock has gone back)"
        return f"for {length}, from {since:%Y-%m-%d %H:%M:%S} UTC"


def in_words(duration_s: float) -> str:
    """A duration in the largest unit of which it has at least two."""
    for unit, unit_s in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if duration_s >= 2 * unit_s:
            return f"{round(duration_s / unit_s, 1):g} {unit}"
    return f"{duration_s:.0f} s"
