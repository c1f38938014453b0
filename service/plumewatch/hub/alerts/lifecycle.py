"""An alert's life: what workers' findings, changes to its camera and passing time do to it."""

from collections.abc import Callable, Collection
from dataclasses import asdict
from functools import partial

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.decisions import Decision
from plumewatch.hub.alerts.history import UNKNOWN_ALERT, AlertHistory
from plumewatch.hub.alerts.recent import RecentAlerts
from plumewatch.hub.alerts.rows import (
    DISMISSING_VERDICTS,
    has_grown_while_muted,
    is_muted,
    is_out_of_sight,
    note,
    timeline,
    unwatched_parts,
)
from plumewatch.hub.alerts.transitions import Transitions
from plumewatch.hub.cameras.muting import muting
from plumewatch.hub.cameras.rows import stored_policy
from plumewatch.hub.schemas.alerts import Alert, AlertChange, TimelineEntry
from plumewatch.hub.settings import Settings
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.judge import KnownAlert
from plumewatch.judgement.policy import Policy, Sensitivity
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import AlertRow, CameraRow
from plumewatch.vision.boxes import Box
from plumewatch.worker.messages import Snapshot

FindCamera = Callable[[str], CameraRow | None]


class Alerts:
    """The site's alerts, as the rest of the hub reads and changes them."""

    def __init__(
        self,
        journal: Journal,
        archive: Archive,
        settings: Settings,
        tell_worker: Callable[[str, KnownAlert], object],
        node_of: Callable[[str], str | None] = lambda _: None,
        on_verdict: Callable[[Transaction, Alert, Box], None] = lambda *_: None,
    ) -> None:
        """`on_verdict` gets each alert whose verdict changes, and a box around all its places."""
        self._journal, self._archive, self._node_of = journal, archive, node_of
        self._history = history = AlertHistory(journal)
        self._recent = recent = RecentAlerts(journal, settings)
        self._steps = Transitions(recent, settings.dismiss_for_s, tell_worker, on_verdict)
        self.page, self.judged = history.page, history.judged
        self.standing, self.known_to_worker = recent.standing, recent.known_to_worker
        self.follow_clock, self.forget_old = recent.follow_clock, recent.forget_old

    @property
    def unresolved(self) -> int:
        return len(self._recent.remind_at_s)

    def cameras_with_unresolved(self) -> set[str]:
        """The ids of the cameras that have an unresolved alert. Call it inside a transaction."""
        return {row.camera_id for row in self._recent.unresolved()}

    def get(self, alert_id: str) -> Alert:
        return Alert.model_validate(self._require(alert_id))

    def timeline(self, alert_id: str) -> list[TimelineEntry]:
        """All that has happened to the alert, oldest first."""
        return timeline(self._require(alert_id))

    def is_open(self, alert_id: str) -> bool:
        """Whether the alert is unresolved, which an acknowledged one is too."""
        return alert_id in self._recent.remind_at_s

    def is_recent(self, alert_id: str) -> bool:
        return self._recent.get(alert_id) is not None

    def change(self, alert_id: str, change: AlertChange, by: str, camera_of: FindCamera) -> Alert:
        """Apply an operator's decision. Saying what already holds changes nothing.

        It holds even while the store cannot be written, so that a siren can always be silenced.
        """
        stored = self._require(alert_id)
        with self._journal.write(urgent=True) as tx:
            if alert_id in self._recent.deleted:
                raise NotFoundError(UNKNOWN_ALERT)
            row = (self._recent.get(alert_id) or stored).copy()
            Decision(tx, row, camera_of(row.camera_id), by, self._recent, self._steps).apply(change)
            return Alert.model_validate(row)

    def apply(
        self,
        tx: Transaction,
        camera: CameraRow,
        finding: Finding,
        snapshot: Snapshot | None,
        *,
        drill: bool = False,
        sirens: bool = True,
    ) -> None:
        """Apply a worker's finding. One that is repeated, or of a resolved alert, is dropped."""
        old, change, steps = self._recent.as_of(tx, finding.alert_id), finding.change, self._steps
        if old is None and change is Change.OPENED and finding.alert_id not in self._recent.deleted:
            row = AlertRow(
                id=finding.alert_id, camera_id=camera.id, camera_name=camera.name, opened_at=tx.now
            )
            row.drill, row.sirens, row.verified = drill, sirens, False
            row.muted, row.reminders = muting(camera, tx.now) is not None, 0
            row.announced, row.began_as_smoke = False, finding.subject.label == "smoke"
            row.peak_score, row.timeline = 0.0, []
        elif old is None or old.state == "resolved" or change is Change.OPENED:
            return
        else:
            row, escalations = old.copy(), old.baseline.get("escalations", 0)
            if change is Change.ESCALATED and finding.baseline.escalations == escalations > 0:
                return
            if change is Change.UPDATED and finding.baseline.escalations > escalations:
                # The report of the escalation itself was lost.
                change = Change.ESCALATED
        subject = finding.subject
        row.baseline, row.verified = asdict(finding.baseline), row.verified or finding.verified
        row.peak_score = max(row.peak_score, finding.peak_score, subject.score)
        row.camera_changed = finding.camera_changed
        if change is Change.ENDED:
            steps.resolve(tx, row, "camera_changed" if is_out_of_sight(row, camera) else "clear")
            steps.update_worker(tx, row)
            return
        row.label, row.score, row.node = subject.label, subject.score, self._node_of(camera.id)
        row.box, row.flames = subject.box, subject.flames
        if snapshot:
            escalation = change is Change.ESCALATED
            self._archive.keep_snapshot(row.id, escalation, snapshot, stored_policy(camera))
            if not row.drill:
                self._archive.keep_appearances(row.id, escalation, finding.appearances)
        if change is Change.UPDATED:
            if old is None or row.values() != old.values():
                steps.record(tx, row, "updated")
            return
        # A verdict was given on what it was before, and must not silence what it has become.
        if row.verdict in DISMISSING_VERDICTS:
            row.verdict = None
            steps.report_verdict(tx, row)
        # An alert that is open keeps its timer, or a growing fire would be repeated later.
        if row.state != "open":
            steps.set_state(tx, row, "open")
        note(row, "opened" if change is Change.OPENED else "escalated", tx.now)
        steps.announce(tx, row, change.value)

    def remind_of_open(self, tx: Transaction) -> None:
        """Have each open alert announced again at once.

        A crash may have lost the record of its end, after the channels were told of that. A new
        fire in its place would then join an alert which everybody believes to be over.
        """
        due_now = {row.id: 0.0 for row in self._recent.unresolved() if row.state == "open"}
        tx.on_commit.append(partial(self._recent.remind_at_s.update, due_now))

    def remind(self, tx: Transaction) -> None:
        """Announce again each alert that nobody has attended to in time."""
        recent = self._recent
        due = (row for row in recent.unresolved() if recent.remind_at_s[row.id] <= tx.monotonic_s)
        for row in recent.to_change(tx, due):
            was_open = row.state == "open"
            self._steps.set_state(tx, row, "open")
            if not row.muted:
                self._steps.announce(tx, row, "reminder")
            elif not was_open:
                self._steps.record(tx, row, "updated")

    def follow_muting(self, tx: Transaction, camera_of: FindCamera, by: str | None = None) -> None:
        """Mute the alerts of snoozed cameras. One that outlasts its muting calls for attention."""
        turning = (
            row
            for row in self._recent.unresolved()
            if (camera := camera_of(row.camera_id)) and row.muted != is_muted(row, camera, tx.now)
        )
        for row in self._recent.to_change(tx, turning):
            row.muted = not row.muted
            note(row, "muted" if row.muted else "unmuted", tx.now, by)
            if row.muted or row.state != "open":
                self._steps.record(tx, row, "muted" if row.muted else "updated")
            else:
                self._steps.set_state(tx, row, "open")
                news = "escalated" if has_grown_while_muted(row) else "reminder"
                self._steps.announce(tx, row, news)

    def follow_view(self, tx: Transaction, camera_id: str, by: str) -> None:
        """Mark the alerts of a camera that may now show another place, without their fires."""
        for row in self._recent.to_change(tx, self._recent.of_camera(camera_id)):
            self._mark_camera_changed(tx, row, by)

    def follow_policy(
        self, tx: Transaction, camera_id: str, old: Policy, new: Policy, by: str
    ) -> None:
        """Mark the alerts whose fires the camera's new settings may hide."""
        levels = list(Sensitivity)
        is_less_sensitive = levels.index(new.sensitivity) < levels.index(old.sensitivity)
        for row in self._recent.to_change(tx, self._recent.of_camera(camera_id)):
            if is_less_sensitive or unwatched_parts(row, new) - unwatched_parts(row, old):
                self._mark_camera_changed(tx, row, by)

    def forget(self, tx: Transaction, alert_id: str) -> None:
        """Drop an alert that is being deleted, and end the quiet that its verdict keeps."""
        if self.is_open(alert_id):
            raise ConflictError("this alert is not over; resolve it first")
        if (row := self._recent.get(alert_id)) and row.dismissed_until:
            row = row.copy()
            row.dismissed_until = None
            self._steps.update_worker(tx, row)
        tx.on_commit.append(partial(self._recent.drop, alert_id))
        tx.on_commit.append(partial(self._recent.deleted.add, alert_id))

    def close_camera(self, tx: Transaction, camera_id: str, by: str | None = None) -> None:
        """Resolve the alerts of a camera that is being deleted."""
        for row in self._recent.to_change(tx, self._recent.of_camera(camera_id)):
            self._steps.resolve(tx, row, "camera_deleted", by)

    def close_drills(self, tx: Transaction, running: Collection[str | None]) -> None:
        """Resolve the alerts of drills, but for those with these ids."""
        over = (row for row in self._recent.unresolved() if row.drill and row.id not in running)
        for row in self._recent.to_change(tx, over):
            self._steps.resolve(tx, row, "drill_over")

    def _require(self, alert_id: str) -> AlertRow:
        return self._recent.get(alert_id) or self._history.require(alert_id)

    def _mark_camera_changed(self, tx: Transaction, row: AlertRow, by: str) -> None:
        # A drill's sample fire does not depend on the camera's view or zones.
        if not row.drill:
            row.camera_changed = True
            note(row, "camera_changed", tx.now, by)
            self._steps.record(tx, row, "updated")
            self._steps.update_worker(tx, row)
