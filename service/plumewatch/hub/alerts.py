"""An alert's life: what the watch, an operator and the passing of time do to it."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import partial

from pydantic import TypeAdapter
from sqlalchemy import func, or_, select

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.hub.archive import Archive
from plumewatch.hub.camera_rows import stored_policy
from plumewatch.hub.muting import muting
from plumewatch.hub.records import Alert, AlertChange, AlertFilter, Page, Resolution
from plumewatch.hub.settings import AlertTimes
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.pages import read_page
from plumewatch.store.standing import UNRESOLVED
from plumewatch.store.tables import AlertRow, CameraRow, utc_now
from plumewatch.vision.boxes import Box, enclosing
from plumewatch.watch.baselines import Baseline
from plumewatch.watch.incidents import Change, Finding
from plumewatch.watch.judge import KnownAlert, Standing
from plumewatch.watch.subjects import Subject
from plumewatch.watch.tracks import same_place
from plumewatch.worker.messages import Snapshot

log = logging.getLogger(__name__)

_BASELINE = TypeAdapter(Baseline)
_DISMISSING_VERDICTS = ("false", "harmless")
# A resolved alert is remembered for this long, so that a late or repeated report finds it.
_LINGER = timedelta(minutes=10)
_JUDGED = 200


class Alerts:
    """Alerts that still matter are kept in memory too, so that no report depends on the disk."""

    def __init__(
        self,
        journal: Journal,
        archive: Archive,
        times: AlertTimes,
        tell_watch: Callable[[str, KnownAlert], object],
        node_of: Callable[[str], str | None] = lambda _: None,
        on_verdict: Callable[[Transaction, Alert, Box], None] = lambda *_: None,
    ) -> None:
        """`on_verdict` gets each alert whose verdict changes, and a box around all its places."""
        self._journal, self._archive, self._times = journal, archive, times
        self._tell_watch, self._node_of, self._on_verdict = tell_watch, node_of, on_verdict
        self._recent: dict[str, AlertRow] = {}
        self._remind_at: dict[str, float] = {}
        """For each unresolved alert, on the monotonic clock."""
        self._stamped: set[str] = set()
        """Those that this run has written. The others' times are from before any jump."""
        now = utc_now()
        matters = or_(UNRESOLVED, AlertRow.dismissed_until > now)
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
            tx.afterwards.append(partial(self._recent.update, {row.id: row}))

    def is_open(self, alert_id: str) -> bool:
        """Or acknowledged."""
        return alert_id in self._remind_at

    def is_recent(self, alert_id: str) -> bool:
        return alert_id in self._recent

    def change(self, alert_id: str, change: AlertChange, by: str) -> Alert:
        """An operator's decision. Saying what already holds changes nothing.

        It holds even while the store cannot be written, so that a siren can always be silenced.
        """
        with self._journal.write(urgent=True) as tx:
            row = self._require(alert_id).copy()
            dismisses = change.verdict in _DISMISSING_VERDICTS
            state = change.state or ("resolved" if dismisses else row.state)
            verdict = change.verdict if "verdict" in change.model_fields_set else row.verdict
            if (state, verdict) == (row.state, row.verdict):
                return Alert.model_validate(row)
            if row.state == "resolved" and state != "resolved":
                raise ConflictError("a resolved alert stays resolved; its fire would alert anew")
            is_new_verdict, row.verdict, row.changed_by = verdict != row.verdict, verdict, by
            tx.audit(by, "alert.changed", row.id, f"{state}, verdict {verdict}")
            if state == "resolved" and row.state != "resolved":
                self._resolve(tx, row, "operator")
            else:
                if state != row.state:
                    self._call_attention(tx, row, state)
                    known = _known(row, tx.now)
                    row.baseline = asdict(known.baseline.as_large_as(known.subject))
                self._dismiss_by_verdict(row)
                self._record(tx, row, "alert.updated")
            # A verdict on a drill must not quieten that place in the camera's own picture.
            if not row.drill:
                tx.afterwards.append(partial(self._tell_watch, row.camera_id, _known(row, tx.now)))
                if verdict == "real":
                    self._end_quiet_around(tx, row)
                if is_new_verdict:
                    self._on_verdict(tx, Alert.model_validate(row), _extent(row, tx.now))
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
        """A finding of the watch. A repeated opening, or news of a resolved alert, is dropped."""
        known = self._recent.get(finding.alert_id)
        if known is None and finding.change is Change.OPENED:
            row = AlertRow(
                id=finding.alert_id, camera_id=camera.id, camera_name=camera.name, opened_at=tx.now
            )
            row.drill, row.sirens, row.verified = drill, sirens, False
            row.muted, row.reminders = muting(camera, tx.now) is not None, 0
            row.announced, row.began_as_smoke = not row.muted, finding.subject.label == "smoke"
        elif known is None or known.state == "resolved" or finding.change is Change.OPENED:
            return
        else:
            row = known.copy()
        row.baseline, row.verified = asdict(finding.baseline), row.verified or finding.verified
        if finding.change is Change.ENDED:
            self._resolve(tx, row, "clear")
            tx.afterwards.append(partial(self._tell_watch, camera.id, _known(row, tx.now)))
            return
        subject, row.node = finding.subject, self._node_of(camera.id)
        row.label, row.score = subject.label, subject.score
        row.box, row.flames = subject.box, subject.flames
        if finding.change is not Change.UPDATED:
            # A verdict was given on what it was before, and must not silence what it has become.
            if row.verdict in _DISMISSING_VERDICTS:
                row.verdict = None
                self._on_verdict(tx, Alert.model_validate(row), _extent(row, tx.now))
            # An alert that is open keeps its timer, or a growing fire would be repeated later.
            if row.state != "open":
                self._call_attention(tx, row, "open")
        if snapshot:
            escalation = finding.change is Change.ESCALATED
            self._archive.keep_snapshot(row.id, escalation, snapshot, stored_policy(camera))
            if not row.drill:
                self._archive.keep_appearances(row.id, escalation, finding.appearances)
        self._record(tx, row, f"alert.{finding.change}")

    def remind(self, tx: Transaction) -> None:
        """Announce again each alert that nobody has attended to in time."""
        for alert_id, due_at in self._remind_at.items():
            if due_at <= time.monotonic():
                row = self._recent[alert_id].copy()
                row.reminders += not row.muted
                self._call_attention(tx, row, "open")
                self._record(tx, row, "alert.reminder")

    def follow_muting(self, tx: Transaction, camera: Callable[[str], CameraRow | None]) -> None:
        """Mute the alerts of muted cameras. One that outlasts the muting calls for attention."""
        for alert_id in self._remind_at:
            row = self._recent[alert_id]
            own = camera(row.camera_id)
            if own is None or row.muted == (muting(own, tx.now) is not None):
                continue
            row = row.copy()
            row.muted = not row.muted
            announces = not row.muted and row.state == "open"
            row.reminders += announces and row.announced
            row.announced |= not row.muted
            if announces:
                self._call_attention(tx, row, "open")
            self._record(tx, row, "alert.reminder" if announces else "alert.updated")

    def forget_old(self, tx: Transaction) -> None:
        """Leave to the database the alerts that no watch needs any more."""
        for row in list(self._recent.values()):
            if row.resolved_at and (row.dismissed_until or row.resolved_at) + _LINGER < tx.now:
                del self._recent[row.id]
                self._stamped.discard(row.id)

    def close_camera(self, tx: Transaction, camera_id: str) -> None:
        """Resolve the alerts of a camera that is being deleted."""
        for row in self._recent.values():
            if row.camera_id == camera_id and row.state != "resolved":
                self._resolve(tx, row.copy(), "camera_deleted")

    def close_drills(self, tx: Transaction, running: Collection[str | None]) -> None:
        """Resolve the alerts of drills, but for those with these ids."""
        for row in self._recent.values():
            if row.drill and row.state != "resolved" and row.id not in running:
                self._resolve(tx, row.copy(), "drill_over")

    def known_to_watch(self, tx: Transaction, camera_id: str) -> tuple[KnownAlert, ...]:
        """What a new watch of this camera must carry on with."""
        own = (row for row in self._recent.values() if row.camera_id == camera_id and not row.drill)
        return tuple(_known(row, tx.now) for row in own)

    def _require(self, alert_id: str) -> AlertRow:
        if row := self._recent.get(alert_id):
            return row
        with self._journal.read() as session:
            if row := session.scalar(select(AlertRow).where(AlertRow.id == alert_id)):
                return row
        raise NotFoundError("there is no such alert")

    def _call_attention(self, tx: Transaction, row: AlertRow, state: str) -> None:
        row.state, row.announced_at = state, tx.now
        seen = state == "acknowledged"
        row.acknowledged_at, row.acknowledged_by = (
            (tx.now, row.changed_by) if seen else (None, None)
        )
        tx.afterwards.append(partial(self._schedule, row))

    def _schedule(self, row: AlertRow, waited_s: float = 0.0) -> None:
        times = self._times
        wait_s = times.acknowledge_for_s if row.state == "acknowledged" else times.remind_after_s
        self._remind_at[row.id] = time.monotonic() + wait_s - waited_s

    def _resolve(self, tx: Transaction, row: AlertRow, resolution: Resolution) -> None:
        row.state, row.resolution, row.resolved_at = "resolved", resolution, tx.now
        self._dismiss_by_verdict(row)
        tx.afterwards.append(partial(self._remind_at.pop, row.id))
        self._record(tx, row, "alert.resolved")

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
                and same_place(_extent(old, tx.now), _extent(real, tx.now))
            ):
                row = old.copy()
                row.dismissed_until = tx.now
                self._record(tx, row, "alert.updated")
                tx.afterwards.append(partial(self._tell_watch, row.camera_id, _known(row, tx.now)))

    def _record(self, tx: Transaction, row: AlertRow, kind: str) -> None:
        row.updated_at = tx.now
        self._stamped.add(row.id)
        tx.put(row)
        tx.record(kind, row.id, Alert.model_validate(row).model_dump(mode="json"))
        tx.afterwards.append(partial(self._recent.update, {row.id: row}))
        if kind != "alert.updated":
            marks = " (drill)" * row.drill + " (muted)" * row.muted
            details = (kind + marks, row.camera_name, row.label, row.score, row.id)
            tx.afterwards.append(partial(log.info, "%s on %r: %s %.2f (%s)", *details))


def _extent(row: AlertRow, now: datetime) -> Box:
    known = _known(row, now)
    return enclosing([known.subject.box, known.baseline.box])


def _known(row: AlertRow, now: datetime) -> KnownAlert:
    alert = Alert.model_validate(row)
    left_s = max(0.0, ((alert.dismissed_until or now) - now).total_seconds())
    # A clock that is behind must not make it last longer than it was set to.
    left_s = (
        min(left_s, ((alert.dismissed_until or now) - (alert.resolved_at or now)).total_seconds())
        if left_s
        else 0.0
    )
    baseline = _BASELINE.validate_python(row.baseline)
    subject = Subject(alert.score, alert.box, alert.flames)
    return KnownAlert(alert.id, subject, baseline, Standing(alert.state), left_s)
