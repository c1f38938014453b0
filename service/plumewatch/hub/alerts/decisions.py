"""Operators' decisions: acknowledging, resolving and judging an alert, and taking that back."""

from dataclasses import asdict, dataclass

from plumewatch.errors import ConflictError
from plumewatch.hub.alerts.recent import UNDO_WINDOW, RecentAlerts
from plumewatch.hub.alerts.rows import (
    DISMISSING_VERDICTS,
    extent,
    is_muted,
    known_alert,
    note,
    timeline,
)
from plumewatch.hub.alerts.transitions import Transitions
from plumewatch.hub.schemas.alerts import AlertChange
from plumewatch.judgement.tracks import same_place
from plumewatch.store.journal import Transaction
from plumewatch.store.tables import AlertRow, CameraRow


@dataclass(frozen=True)
class Decision:
    """One operator's decision on one alert, inside its transaction."""

    tx: Transaction
    row: AlertRow
    """A copy of the alert's row, which `apply` changes."""
    camera: CameraRow | None
    """The alert's camera, unless that has been deleted."""
    by: str
    recent: RecentAlerts
    steps: Transitions

    def apply(self, change: AlertChange) -> None:
        tx, row, by, steps = self.tx, self.row, self.by, self.steps
        dismisses = change.verdict in DISMISSING_VERDICTS
        verdict = change.verdict if "verdict" in change.model_fields_set else row.verdict
        undoes = change.state in (None, "open") and self._undoes_dismissal(verdict)
        state = change.state or ("resolved" if dismisses else "open" if undoes else row.state)
        if (state, verdict) == (row.state, row.verdict):
            return
        if row.state == "resolved" and state != "resolved" and not undoes:
            raise ConflictError("a resolved alert stays resolved; its fire would alert anew")
        was = f"{row.state}, verdict {row.verdict}"
        tx.audit(by, "alert.changed", row.id, f"{was} → {state}, verdict {verdict}")
        is_new_verdict, row.verdict, row.changed_by = verdict != row.verdict, verdict, by
        if is_new_verdict:
            note(row, "judged", tx.now, by)
        if undoes:
            self._reopen()
        elif state == "resolved" and row.state != "resolved":
            steps.resolve(tx, row, "operator", by)
        else:
            if state != row.state:
                self._set_acknowledgement(state)
            steps.set_dismissal(row)
            steps.record(tx, row, "updated")
        # A verdict on a drill must not quieten that place in the camera's own picture.
        if not row.drill:
            steps.update_worker(tx, row)
            if verdict == "real":
                self._end_dismissals_in_its_place()
            if is_new_verdict:
                steps.report_verdict(tx, row)

    def _others_in_its_place(self) -> list[AlertRow]:
        others = (o for o in self.recent.of_camera(self.row.camera_id) if o.id != self.row.id)
        return [o for o in others if not o.drill and same_place(extent(o), extent(self.row))]

    def _undoes_dismissal(self, verdict: str | None) -> bool:
        """Whether this verdict takes back the one that has just ended the alert."""
        row = self.row
        if row.verdict not in DISMISSING_VERDICTS or verdict in DISMISSING_VERDICTS:
            return False
        if row.resolution != "operator" or row.drill or not self.camera:
            return False
        ending = [entry for entry in timeline(row) if entry.what == "resolved"][-1]
        resolved_at = row.resolved_at or ending.time
        # A later alert in its place has called people to the same fire, and knows it better.
        is_replaced = any(
            other.opened_at >= resolved_at and (other.announced or not row.announced)
            for other in self._others_in_its_place()
        )
        is_fresh = abs(self.tx.now - resolved_at) <= UNDO_WINDOW
        return ending.verdict in DISMISSING_VERDICTS and is_fresh and not is_replaced

    def _reopen(self) -> None:
        tx, row = self.tx, self.row
        row.resolution = row.resolved_at = row.dismissed_until = None
        row.muted = self.camera is not None and is_muted(row, self.camera, tx.now)
        self.steps.set_state(tx, row, "open")
        note(row, "reopened", tx.now, self.by)
        self.steps.announce(tx, row, "opened")

    def _set_acknowledgement(self, state: str) -> None:
        """Acknowledge the alert or take that back. Growth counts from its present size on."""
        tx, row = self.tx, self.row
        self.steps.set_state(tx, row, state)
        if state == "acknowledged":
            row.acknowledged_at, row.acknowledged_by = tx.now, self.by
        note(row, "acknowledged" if state == "acknowledged" else "unacknowledged", tx.now, self.by)
        alert = known_alert(row, tx.now)
        row.baseline = asdict(alert.baseline.as_large_as(alert.subject))

    def _end_dismissals_in_its_place(self) -> None:
        """End the quiet of what was dismissed where this real fire is: it may be its beginning."""
        tx = self.tx
        for old in self._others_in_its_place():
            if (old.dismissed_until or tx.now) > tx.now and old.opened_at <= self.row.opened_at:
                row = old.copy()
                row.dismissed_until = tx.now
                self.steps.record(tx, row, "updated")
                self.steps.update_worker(tx, row)
