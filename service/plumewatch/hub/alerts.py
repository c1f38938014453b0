"""An alert's life: what the watch, an operator and the passing of time do to it."""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import or_, select

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.files import write_atomically
from plumewatch.hub.records import Alert, AlertChange, Page, Resolution
from plumewatch.hub.settings import AlertTimes
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import UNRESOLVED, Journal, Transaction
from plumewatch.store.pages import read_page
from plumewatch.store.tables import AlertRow, CameraRow
from plumewatch.vision.boxes import Detection
from plumewatch.watch.incidents import Change, Finding
from plumewatch.watch.judge import KnownAlert, Standing

log = logging.getLogger(__name__)

_DISMISSING_VERDICTS = ("false", "harmless")


class Alerts:
    """`tell_watch` passes an operator's decision on to the camera's watch."""

    def __init__(
        self,
        journal: Journal,
        folder: DataFolder,
        times: AlertTimes,
        tell_watch: Callable[[str, KnownAlert], object],
    ) -> None:
        self._journal, self._folder, self._times = journal, folder, times
        self._tell_watch = tell_watch
        self._remind_at: dict[str, float] = {}
        """For each unresolved alert, on the monotonic clock."""
        with journal.read() as session:
            for row in session.scalars(select(AlertRow).where(UNRESOLVED)):
                self._schedule(row, max(0.0, (session.now - row.announced_at).total_seconds()))

    @property
    def unresolved(self) -> int:
        return len(self._remind_at)

    def page(self, cursor: int | None, limit: int, **filters: str | None) -> Page[Alert]:
        """Newest first; `filters` are columns and the values that they must have."""
        wanted = [getattr(AlertRow, name) == value for name, value in filters.items() if value]
        with self._journal.read() as session:
            rows, following = read_page(
                session, AlertRow, *wanted, cursor=cursor, limit=limit, newest_first=True
            )
            return Page(items=[Alert.model_validate(row) for row in rows], next=following)

    def get(self, alert_id: str) -> Alert:
        with self._journal.read() as session:
            return Alert.model_validate(_require(session, alert_id))

    def snapshot(self, alert_id: str) -> bytes:
        try:
            return self._folder.snapshot_path(self.get(alert_id).id).read_bytes()
        except FileNotFoundError:
            raise NotFoundError("this alert's snapshot was not kept") from None

    def change(self, alert_id: str, change: AlertChange) -> Alert:
        """An operator's decision. Saying what already holds changes nothing."""
        with self._journal.write() as tx:
            row = _require(tx, alert_id)
            state = change.state or row.state
            verdict = change.verdict if "verdict" in change.model_fields_set else row.verdict
            if (state, verdict) == (row.state, row.verdict):
                return Alert.model_validate(row)
            if row.state == "resolved" != state:
                raise ConflictError("a resolved alert stays resolved; its fire would alert anew")
            row.verdict = verdict
            if state == "resolved" != row.state:
                self._resolve(tx, row, "operator")
            else:
                if state != row.state:
                    self._call_attention(tx, row, state)
                self._dismiss_by_verdict(tx, row)
                self._record(tx, row, "alert.updated")
            tx.afterwards.append(partial(self._tell_watch, row.camera_id, _known(row, tx.now)))
            return Alert.model_validate(row)

    def apply(
        self, tx: Transaction, camera: CameraRow, finding: Finding, jpeg: bytes | None
    ) -> None:
        """A finding of the watch. A repeated opening, or news of a resolved alert, is dropped."""
        row = _find(tx, finding.alert_id)
        if row is None and finding.change is Change.OPENED:
            row = AlertRow(
                id=finding.alert_id, camera_id=camera.id, camera_name=camera.name, opened_at=tx.now
            )
            tx.add(row)
        elif row is None or row.state == "resolved" or finding.change is Change.OPENED:
            return
        if finding.change is Change.ENDED:
            self._resolve(tx, row, "clear")
            tx.afterwards.append(partial(self._tell_watch, camera.id, _known(row, tx.now)))
            return
        subject = finding.subject
        row.label, row.score, row.box = subject.label, subject.score, list(subject.box)
        if finding.change is not Change.UPDATED:
            # A verdict was given on what it was before, and must not silence what it has become.
            row.verdict = None if row.verdict in _DISMISSING_VERDICTS else row.verdict
            self._call_attention(tx, row, "open")
        if jpeg:
            self._keep_snapshot(row.id, jpeg)
        self._record(tx, row, f"alert.{finding.change}")

    def due_reminders(self) -> list[str]:
        """The alerts to `remind` of now. Each is named once an interval."""
        with self._journal.lock:
            now = time.monotonic()
            due = [alert_id for alert_id, at in self._remind_at.items() if at <= now]
            self._remind_at.update(dict.fromkeys(due, now + self._times.remind_after_s))
        return due

    def remind(self, tx: Transaction, alert_id: str, due_at: datetime) -> None:
        """Announce an alert again, unless someone has attended to it since it fell due."""
        row = _require(tx, alert_id)
        if row.state != "resolved" and not due_at <= row.announced_at <= tx.now:
            self._call_attention(tx, row, "open")
            self._record(tx, row, "alert.reminder")

    def close_camera(self, tx: Transaction, camera_id: str) -> None:
        """Resolve the alerts of a camera that is being deleted."""
        for row in tx.scalars(select(AlertRow).where(AlertRow.camera_id == camera_id, UNRESOLVED)):
            self._resolve(tx, row, "camera_deleted")

    def known_to_watch(self, tx: Transaction, camera_id: str) -> tuple[KnownAlert, ...]:
        """What a new watch of this camera must carry on with."""
        matters = or_(UNRESOLVED, AlertRow.dismissed_until > tx.now)
        rows = tx.scalars(select(AlertRow).where(AlertRow.camera_id == camera_id, matters))
        return tuple(_known(row, tx.now) for row in rows)

    def _call_attention(self, tx: Transaction, row: AlertRow, state: str) -> None:
        row.state, row.announced_at = state, tx.now
        row.acknowledged_at = tx.now if state == "acknowledged" else None
        tx.afterwards.append(partial(self._schedule, row))

    def _schedule(self, row: AlertRow, waited_s: float = 0.0) -> None:
        times = self._times
        wait_s = times.acknowledge_for_s if row.state == "acknowledged" else times.remind_after_s
        self._remind_at[row.id] = time.monotonic() + wait_s - waited_s

    def _resolve(self, tx: Transaction, row: AlertRow, resolution: Resolution) -> None:
        row.state, row.resolution, row.resolved_at = "resolved", resolution, tx.now
        self._dismiss_by_verdict(tx, row)
        tx.afterwards.append(partial(self._remind_at.pop, row.id, None))
        self._record(tx, row, "alert.resolved")

    def _dismiss_by_verdict(self, tx: Transaction, row: AlertRow) -> None:
        # Counted from the resolution, so that judging last week's alerts silences nothing today.
        row.dismissed_until = None
        if row.resolved_at and row.verdict in _DISMISSING_VERDICTS:
            row.dismissed_until = row.resolved_at + timedelta(seconds=self._times.dismiss_for_s)

    def _keep_snapshot(self, alert_id: str, jpeg: bytes) -> None:
        try:
            write_atomically(self._folder.snapshot_path(alert_id), jpeg, 0o600)
        except OSError as error:
            log.error("Alert %s goes out without its snapshot: %s", alert_id, error.strerror)

    def _record(self, tx: Transaction, row: AlertRow, kind: str) -> None:
        row.updated_at = tx.now
        tx.record(kind, row.id, Alert.model_validate(row).model_dump(mode="json"))
        if kind != "alert.updated":
            details = (kind, row.camera_name, row.label, row.score, row.id)
            tx.afterwards.append(partial(log.info, "%s on %r: %s %.2f (%s)", *details))


def _find(tx: Transaction, alert_id: str) -> AlertRow | None:
    return tx.scalar(select(AlertRow).where(AlertRow.id == alert_id))


def _require(tx: Transaction, alert_id: str) -> AlertRow:
    if row := _find(tx, alert_id):
        return row
    raise NotFoundError("there is no such alert")


def _known(row: AlertRow, now: datetime) -> KnownAlert:
    x1, y1, x2, y2 = row.box
    subject = Detection(row.label, row.score, (x1, y1, x2, y2))
    left_s = max(0.0, ((row.dismissed_until or now) - now).total_seconds())
    return KnownAlert(row.id, subject, Standing(row.state), left_s)
