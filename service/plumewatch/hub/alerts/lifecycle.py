"""An alert's life: what the watch, an operator and the passing of time do to it."""

import logging
from collections.abc import Callable, Collection
from dataclasses import asdict
from datetime import timedelta
from functools import partial

from sqlalchemy import func, or_, select

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.rows import (
    event_type,
    extent,
    has_grown_unheard,
    known,
    note,
    timeline,
    unwatched_parts,
)
from plumewatch.hub.cameras.muting import muting
from plumewatch.hub.cameras.rows import stored_policy
from plumewatch.hub.schemas.records import (
    Alert,
    AlertChange,
    AlertFilter,
    Page,
    Resolution,
    TimelineEntry,
)
from plumewatch.hub.settings import AlertTimes
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.judge import KnownAlert
from plumewatch.judgement.policy import Policy, Sensitivity
from plumewatch.judgement.tracks import same_place
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.pages import read_page
from plumewatch.store.standing import UNRESOLVED
from plumewatch.store.tables import AlertRow, CameraRow
from plumewatch.vision.boxes import Box
from plumewatch.worker.messages import Snapshot

log = logging.getLogger(__name__)

_DISMISSING_VERDICTS = ("false", "harmless")
# For this long, taking back the verdict that ended an alert brings its alarm back. Later than
# that it corrects the history. So long, too, a resolved alert is remembered for late reports.
_UNDO = timedelta(hours=1)
_JUDGED = 200


class Alerts:
    """Alerts that still matter are kept in memory too, so that no report depends on the disk."""

    def __init__(
        self,
        journal: Journal,
        archive: Archive,
        times: AlertTimes,
        tell_worker: Callable[[str, KnownAlert], object],
        node_of: Callable[[str], str | None] = lambda _: None,
        on_verdict: Callable[[Transaction, Alert, Box], None] = lambda *_: None,
    ) -> None:
        """`on_verdict` gets each alert whose verdict changes, and a box around all its places."""
        self._journal, self._archive, self._times = journal, archive, times
        self._tell_worker, self._node_of, self._on_verdict = tell_worker, node_of, on_verdict
        self.camera_of: Callable[[str], CameraRow | None] = lambda _: None
        """Set by the cameras, which are made after the alerts."""
        self._recent: dict[str, AlertRow] = {}
        self._remind_at: dict[str, float] = {}
        """For each unresolved alert, on the monotonic clock."""
        self._deleted: set[str] = set()
        """A decision or a report that was on its way must not store these again."""
        self._stamped: set[str] = set()
        """Those that this run has written. The others' times are from before any jump."""
        now = journal.clock.now()
        matters = or_(
            UNRESOLVED, AlertRow.dismissed_until > now, AlertRow.resolved_at > now - _UNDO
        )
        with journal.read() as session:
            for row in session.scalars(select(AlertRow).where(matters)):
                self._recent[row.id] = row
                if row.state != "resolved":
                    self._schedule(row, max(0.0, (now - row.announced_at).total_seconds()))

    @property
    def unresolved(self) -> int:
        return len(self._remind_at)

    def page(self, cursor: int | None, limit: int, only: AlertFilter) -> Page[Alert]:
        """The stored ones, newest first."""
        columns = {"camera_id", "state", "label", "verdict", "drill", "verified"}
        values = only.model_dump(include=columns, exclude_none=True)
        values |= {"verdict": None} if only.verdict == "none" else {}
        wanted = [getattr(AlertRow, name) == value for name, value in values.items()]
        times = [AlertRow.opened_at >= only.opened_from] if only.opened_from else []
        times += [AlertRow.opened_at < only.opened_before] if only.opened_before else []
        with self._journal.read() as session:
            if times:
                # From the index alone. SQLite would read every row, for the sake of their order.
                ends = select(func.min(AlertRow.number), func.max(AlertRow.number)).where(*times)
                wanted += [*times, AlertRow.number.between(*session.execute(ends).one())]
            rows, following = read_page(
                session, AlertRow, *wanted, cursor=cursor, limit=limit, newest_first=True
            )
        return Page(items=[Alert.model_validate(row) for row in rows], next=following)

    def get(self, alert_id: str) -> Alert:
        return Alert.model_validate(self._require(alert_id))

    def timeline(self, alert_id: str) -> list[TimelineEntry]:
        """Oldest first."""
        return timeline(self._require(alert_id))

    def judged(self, camera_id: str) -> list[Alert]:
        """The camera's newest alerts that have a verdict."""
        wanted = (AlertRow.camera_id == camera_id, AlertRow.verdict.is_not(None), ~AlertRow.drill)
        with self._journal.read() as session:
            rows, _ = read_page(
                session, AlertRow, *wanted, cursor=None, limit=_JUDGED, newest_first=True
            )
        return [Alert.model_validate(row) for row in rows]

    def standing(self) -> list[Alert]:
        rows = self._recent.copy().values()
        return [Alert.model_validate(row) for row in rows if row.state != "resolved"]

    def follow_clock(self, tx: Transaction, jump: timedelta) -> None:
        """Move what this run has timed by the wall clock along with it."""
        for old in [row for row in self._recent.values() if row.id in self._stamped]:
            row = old.copy()
            row.announced_at += jump
            if row.resolved_at:
                row.resolved_at += jump
            if row.dismissed_until:
                row.dismissed_until += jump
            tx.put(row)
            tx.on_commit.append(partial(self._recent.update, {row.id: row}))

    def is_open(self, alert_id: str) -> bool:
        """Or acknowledged."""
        return alert_id in self._remind_at

    def is_recent(self, alert_id: str) -> bool:
        return alert_id in self._recent

    def change(self, alert_id: str, change: AlertChange, by: str) -> Alert:
        """An operator's decision. Saying what already holds changes nothing.

        It holds even while the store cannot be written, so that a siren can always be silenced.
        """
        stored = self._require(alert_id)
        with self._journal.write(urgent=True) as tx:
            if alert_id in self._deleted:
                raise NotFoundError("there is no such alert")
            row = self._recent.get(alert_id, stored).copy()
            dismisses = change.verdict in _DISMISSING_VERDICTS
            verdict = change.verdict if "verdict" in change.model_fields_set else row.verdict
            undoes = change.state in (None, "open") and self._undoes_dismissal(tx, row, verdict)
            state = change.state or ("resolved" if dismisses else "open" if undoes else row.state)
            if (state, verdict) == (row.state, row.verdict):
                return Alert.model_validate(row)
            if row.state == "resolved" and state != "resolved" and not undoes:
                raise ConflictError("a resolved alert stays resolved; its fire would alert anew")
            was = f"{row.state}, verdict {row.verdict}"
            tx.audit(by, "alert.changed", row.id, f"{was} → {state}, verdict {verdict}")
            is_new_verdict, row.verdict, row.changed_by = verdict != row.verdict, verdict, by
            if is_new_verdict:
                note(row, "judged", tx.now, by)
            if undoes:
                self._reopen(tx, row, by)
            elif state == "resolved" and row.state != "resolved":
                self._resolve(tx, row, "operator", by)
            else:
                if state != row.state:
                    self._attend(tx, row, state, by)
                self._dismiss_by_verdict(row)
                self._record(tx, row, "updated")
            # A verdict on a drill must not quieten that place in the camera's own picture.
            if not row.drill:
                self._update_watch(tx, row)
                if verdict == "real":
                    self._end_quiet_around(tx, row)
                if is_new_verdict:
                    self._on_verdict(tx, Alert.model_validate(row), extent(row))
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
        """A finding of the watch. One that is repeated, or of a resolved alert, is dropped."""
        old, change = self._as_of(tx, finding.alert_id), finding.change
        if old is None and change is Change.OPENED and finding.alert_id not in self._deleted:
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
            self._resolve(tx, row, "camera_changed" if _is_out_of_sight(row, camera) else "clear")
            self._update_watch(tx, row)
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
                self._record(tx, row, "updated")
            return
        # A verdict was given on what it was before, and must not silence what it has become.
        if row.verdict in _DISMISSING_VERDICTS:
            row.verdict = None
            self._on_verdict(tx, Alert.model_validate(row), extent(row))
        # An alert that is open keeps its timer, or a growing fire would be repeated later.
        if row.state != "open":
            self._set_state(tx, row, "open")
        note(row, "opened" if change is Change.OPENED else "escalated", tx.now)
        self._call(tx, row, change.value)

    def remind_of_open(self, tx: Transaction) -> None:
        """Have each open alert announced again at once.

        A crash may have lost the record of its end, after the channels were told of that. A new
        fire in its place would then join an alert which everybody believes to be over.
        """
        unanswered = (key for key in self._remind_at if self._recent[key].state == "open")
        tx.on_commit.append(partial(self._remind_at.update, dict.fromkeys(unanswered, 0.0)))

    def remind(self, tx: Transaction) -> None:
        """Announce again each alert that nobody has attended to in time."""
        due = [
            key
            for key, due_at in self._remind_at.items()
            if due_at <= self._journal.clock.monotonic()
        ]
        for row in self._unresolved(tx, due):
            was_open = row.state == "open"
            self._set_state(tx, row, "open")
            if not row.muted:
                self._call(tx, row, "reminder")
            elif not was_open:
                self._record(tx, row, "updated")

    def follow_muting(
        self, tx: Transaction, camera: Callable[[str], CameraRow | None], by: str | None = None
    ) -> None:
        """Mute the alerts of snoozed cameras. One that outlasts its muting calls for attention."""
        turning = [
            row.id
            for row in map(self._recent.__getitem__, self._remind_at)
            if (own := camera(row.camera_id)) and row.muted != _is_muted(tx, row, own)
        ]
        for row in self._unresolved(tx, turning):
            row.muted = not row.muted
            note(row, "muted" if row.muted else "unmuted", tx.now, by)
            if row.muted or row.state != "open":
                self._record(tx, row, "muted" if row.muted else "updated")
            else:
                self._set_state(tx, row, "open")
                self._call(tx, row, "escalated" if has_grown_unheard(row) else "reminder")

    def follow_view(self, tx: Transaction, camera_id: str, by: str) -> None:
        """The camera may show another place from now on, where seeing nothing means nothing."""
        for row in self._of_camera(tx, camera_id):
            self._lose_sight(tx, row, by)

    def follow_policy(
        self, tx: Transaction, camera_id: str, old: Policy, new: Policy, by: str
    ) -> None:
        """Mark the alerts whose fires the camera's new settings may hide."""
        levels = list(Sensitivity)
        is_duller = levels.index(new.sensitivity) < levels.index(old.sensitivity)
        for row in self._of_camera(tx, camera_id):
            if is_duller or unwatched_parts(row, new) - unwatched_parts(row, old):
                self._lose_sight(tx, row, by)

    def forget(self, tx: Transaction, alert_id: str) -> None:
        """Let go of an alert that is being deleted, and end the quiet that its verdict keeps."""
        if self.is_open(alert_id):
            raise ConflictError("this alert is not over; resolve it first")
        if (row := self._recent.get(alert_id)) and row.dismissed_until:
            row = row.copy()
            row.dismissed_until = None
            self._update_watch(tx, row)
        tx.on_commit.append(partial(self._recent.pop, alert_id, None))
        tx.on_commit.append(partial(self._deleted.add, alert_id))

    def forget_old(self, tx: Transaction) -> None:
        """Leave to the database the alerts that no watch needs any more."""
        for row in self._recent.values():
            if row.resolved_at and (row.dismissed_until or row.resolved_at) + _UNDO < tx.now:
                tx.on_commit.append(partial(self._recent.pop, row.id))
                tx.on_commit.append(partial(self._stamped.discard, row.id))

    def close_camera(self, tx: Transaction, camera_id: str, by: str | None = None) -> None:
        """Resolve the alerts of a camera that is being deleted."""
        own = [key for key in self._remind_at if self._recent[key].camera_id == camera_id]
        for row in self._unresolved(tx, own):
            self._resolve(tx, row, "camera_deleted", by)

    def close_drills(self, tx: Transaction, running: Collection[str | None]) -> None:
        """Resolve the alerts of drills, but for those with these ids."""
        over = [key for key in self._remind_at if self._recent[key].drill and key not in running]
        for row in self._unresolved(tx, over):
            self._resolve(tx, row, "drill_over")

    def known_to_worker(self, tx: Transaction, camera_id: str) -> tuple[KnownAlert, ...]:
        """What a new watch of this camera must carry on with."""
        own = (row for row in self._recent.values() if row.camera_id == camera_id and not row.drill)
        return tuple(known(self._as_of(tx, row.id) or row, tx.now) for row in own)

    def _as_of(self, tx: Transaction, alert_id: str) -> AlertRow | None:
        """The alert with what this transaction has done to it, which memory does not have yet."""
        values = tx.rows.get((AlertRow, alert_id))
        return AlertRow(**values) if values else self._recent.get(alert_id)

    def _unresolved(self, tx: Transaction, alert_ids: list[str]) -> list[AlertRow]:
        """Copies to change."""
        rows = (self._as_of(tx, alert_id) for alert_id in alert_ids)
        return [row.copy() for row in rows if row and row.state != "resolved"]

    def _of_camera(self, tx: Transaction, camera_id: str) -> list[AlertRow]:
        own = [key for key in self._remind_at if self._recent[key].camera_id == camera_id]
        return [row for row in self._unresolved(tx, own) if not row.drill]

    def _require(self, alert_id: str) -> AlertRow:
        if row := self._recent.get(alert_id):
            return row
        with self._journal.read() as session:
            if row := session.scalar(select(AlertRow).where(AlertRow.id == alert_id)):
                return row
        raise NotFoundError("there is no such alert")

    def _undoes_dismissal(self, tx: Transaction, row: AlertRow, verdict: str | None) -> bool:
        """Whether this verdict takes back the one that has just ended the alert."""
        if row.verdict not in _DISMISSING_VERDICTS or verdict in _DISMISSING_VERDICTS:
            return False
        if row.resolution != "operator" or row.drill or not self.camera_of(row.camera_id):
            return False
        ending = [entry for entry in timeline(row) if entry.what == "resolved"][-1]
        resolved_at = row.resolved_at or ending.time
        # A later alert in its place has called people to the same fire, and knows it better.
        is_replaced = any(
            other.camera_id == row.camera_id
            and other.id != row.id
            and not other.drill
            and other.opened_at >= resolved_at
            and (other.announced or not row.announced)
            and same_place(extent(other), extent(row))
            for other in self._recent.values()
        )
        is_fresh = abs(tx.now - resolved_at) <= _UNDO
        return ending.verdict in _DISMISSING_VERDICTS and is_fresh and not is_replaced

    def _reopen(self, tx: Transaction, row: AlertRow, by: str) -> None:
        camera = self.camera_of(row.camera_id)
        row.resolution = row.resolved_at = row.dismissed_until = None
        row.muted = camera is not None and _is_muted(tx, row, camera)
        self._set_state(tx, row, "open")
        note(row, "reopened", tx.now, by)
        self._call(tx, row, "opened")

    def _attend(self, tx: Transaction, row: AlertRow, state: str, by: str) -> None:
        self._set_state(tx, row, state)
        if state == "acknowledged":
            row.acknowledged_at, row.acknowledged_by = tx.now, by
        note(row, "acknowledged" if state == "acknowledged" else "unacknowledged", tx.now, by)
        alert = known(row, tx.now)
        row.baseline = asdict(alert.baseline.as_large_as(alert.subject))

    def _lose_sight(self, tx: Transaction, row: AlertRow, by: str) -> None:
        row.camera_changed = True
        note(row, "camera_changed", tx.now, by)
        self._record(tx, row, "updated")
        self._update_watch(tx, row)

    def _call(self, tx: Transaction, row: AlertRow, news: str) -> None:
        """Call people, unless it is muted. The first that they hear of it is its opening."""
        if not (row.muted or row.announced):
            if news != "opened":
                note(row, "announced", tx.now)
            row.announced, news = True, "opened"
        elif news == "reminder":
            row.reminders += 1
            note(row, "reminded", tx.now)
        self._record(tx, row, news)

    def _set_state(self, tx: Transaction, row: AlertRow, state: str) -> None:
        """The wait for its next reminder begins anew."""
        row.state, row.announced_at = state, tx.now
        tx.on_commit.append(partial(self._schedule, row))

    def _schedule(self, row: AlertRow, waited_s: float = 0.0) -> None:
        times = self._times
        wait_s = times.acknowledge_for_s if row.state == "acknowledged" else times.remind_after_s
        self._remind_at[row.id] = self._journal.clock.monotonic() + wait_s - waited_s

    def _resolve(
        self, tx: Transaction, row: AlertRow, resolution: Resolution, by: str | None = None
    ) -> None:
        row.state, row.resolution, row.resolved_at = "resolved", resolution, tx.now
        # Whoever was called hears of the end, and the history shows that they were called.
        row.muted = row.muted and not row.announced
        self._dismiss_by_verdict(row)
        note(row, "resolved", tx.now, by)
        tx.on_commit.append(partial(self._remind_at.pop, row.id))
        self._record(tx, row, "resolved")

    def _dismiss_by_verdict(self, row: AlertRow) -> None:
        # Counted from the resolution, so that judging last week's alerts silences nothing today.
        row.dismissed_until = None
        if row.resolved_at and row.verdict in _DISMISSING_VERDICTS and not row.drill:
            row.dismissed_until = row.resolved_at + timedelta(seconds=self._times.dismiss_for_s)

    def _end_quiet_around(self, tx: Transaction, real: AlertRow) -> None:
        """What was dismissed in the place of a later, real fire may have been its beginning."""
        for old in self._recent.values():
            if (
                old.camera_id == real.camera_id
                and old.id != real.id
                and (old.dismissed_until or tx.now) > tx.now
                and old.opened_at <= real.opened_at
                and same_place(extent(old), extent(real))
            ):
                row = old.copy()
                row.dismissed_until = tx.now
                self._record(tx, row, "updated")
                self._update_watch(tx, row)

    def _update_watch(self, tx: Transaction, row: AlertRow) -> None:
        tx.on_commit.append(partial(self._tell_worker, row.camera_id, known(row, tx.now)))

    def _record(self, tx: Transaction, row: AlertRow, news: str) -> None:
        row.updated_at, kind = tx.now, event_type(row, news)
        tx.put(row)
        tx.record(kind, row.id, Alert.model_validate(row).model_dump(mode="json"))
        tx.on_commit.append(partial(self._stamped.add, row.id))
        tx.on_commit.append(partial(self._recent.update, {row.id: row}))
        if news != "updated":
            details = (kind + " (drill)" * row.drill, row.camera_name, row.label, row.score, row.id)
            tx.on_commit.append(partial(log.info, "%s on %r: %s %.2f (%s)", *details))


def _is_muted(tx: Transaction, row: AlertRow, camera: CameraRow) -> bool:
    """A snooze is a person's answer to an alarm. A schedule is none, and only keeps one muted."""
    reason = muting(camera, tx.now)
    return reason == "snooze" or (reason == "schedule" and row.muted)


def _is_out_of_sight(row: AlertRow, camera: CameraRow) -> bool:
    """Whether a change to its camera keeps all of the fire from the watch, or a part of it."""
    was_changed = any(entry.what == "camera_changed" for entry in timeline(row))
    return row.camera_changed or (was_changed and bool(unwatched_parts(row, stored_policy(camera))))
