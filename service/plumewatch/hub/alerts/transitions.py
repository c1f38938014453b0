"""The steps that change an alert, whether a worker, an operator or a timer causes them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from plumewatch.hub.alerts.recent import RecentAlerts
from plumewatch.hub.alerts.rows import DISMISSING_VERDICTS, event_type, extent, known_alert, note
from plumewatch.hub.schemas.alerts import Alert, Resolution
from plumewatch.judgement.judge import KnownAlert
from plumewatch.store.journal import Transaction
from plumewatch.store.tables import AlertRow
from plumewatch.vision.boxes import Box

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Transitions:
    """Each step takes a copy of an alert's row, and has its effect when the transaction commits."""

    recent: RecentAlerts
    dismiss_for_s: float
    tell_worker: Callable[[str, KnownAlert], object]
    on_verdict: Callable[[Transaction, Alert, Box], None]

    def set_state(self, tx: Transaction, row: AlertRow, state: str) -> None:
        """Make it open or acknowledged, and begin the wait for its next reminder anew."""
        row.state, row.announced_at = state, tx.now
        tx.on_commit.append(partial(self.recent.start_timer, row))

    def announce(self, tx: Transaction, row: AlertRow, news: str) -> None:
        """Record an event that calls people, unless it is muted. The first call is `opened`."""
        if not (row.muted or row.announced):
            if news != "opened":
                note(row, "announced", tx.now)
            row.announced, news = True, "opened"
        elif news == "reminder":
            row.reminders += 1
            note(row, "reminded", tx.now)
        self.record(tx, row, news)

    def resolve(
        self, tx: Transaction, row: AlertRow, resolution: Resolution, by: str | None = None
    ) -> None:
        row.state, row.resolution, row.resolved_at = "resolved", resolution, tx.now
        # Whoever was called hears of the end, and the history shows that they were called.
        row.muted = row.muted and not row.announced
        self.set_dismissal(row)
        note(row, "resolved", tx.now, by)
        tx.on_commit.append(partial(self.recent.remind_at_s.pop, row.id))
        self.record(tx, row, "resolved")

    def set_dismissal(self, row: AlertRow) -> None:
        """Set how long its verdict keeps the same thing quiet."""
        # Counted from the resolution, so that judging last week's alerts silences nothing today.
        row.dismissed_until = None
        if row.resolved_at and row.verdict in DISMISSING_VERDICTS and not row.drill:
            row.dismissed_until = row.resolved_at + timedelta(seconds=self.dismiss_for_s)

    def report_verdict(self, tx: Transaction, row: AlertRow) -> None:
        self.on_verdict(tx, Alert.model_validate(row), extent(row))

    def update_worker(self, tx: Transaction, row: AlertRow) -> None:
        tx.on_commit.append(partial(self.tell_worker, row.camera_id, known_alert(row, tx.now)))

    def record(self, tx: Transaction, row: AlertRow, news: str) -> None:
        """Store the alert, with an event. `news` is the last word of the event's type."""
        row.updated_at, kind = tx.now, event_type(row, news)
        self.recent.put(tx, row)
        tx.record(kind, row.id, Alert.model_validate(row).model_dump(mode="json"))
        if news != "updated":
            details = (kind + " (drill)" * row.drill, row.camera_name, row.label, row.score, row.id)
            tx.on_commit.append(partial(log.info, "%s on %r: %s %.2f (%s)", *details))
