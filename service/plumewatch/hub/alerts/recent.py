"""The alerts that are kept in memory, so that no report and no decision depends on the disk."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from sqlalchemy import or_, select

from plumewatch.hub.alerts.rows import known_alert
from plumewatch.hub.schemas.alerts import Alert
from plumewatch.hub.settings import Settings
from plumewatch.judgement.judge import KnownAlert
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.standing import UNRESOLVED
from plumewatch.store.tables import AlertRow

UNDO_WINDOW = timedelta(hours=1)
"""How long taking back the verdict that ended an alert brings its alarm back.

Later than that it only corrects the history. A resolved alert stays in memory as long, for late
reports.
"""


class RecentAlerts:
    """The unresolved, the dismissed and the newly resolved alerts, with their reminders' timers.

    It changes only as a transaction commits. Only `get` and `standing` need no transaction.
    """

    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._clock, self._settings = journal.clock, settings
        self._rows: dict[str, AlertRow] = {}
        self._by_camera: dict[str, dict[str, AlertRow]] = {}
        self._written: set[str] = set()
        """The ids that this run has written. The others' times are from before any clock jump."""
        self.remind_at_s: dict[str, float] = {}
        """The monotonic time of each unresolved alert's next reminder."""
        self.deleted: set[str] = set()
        """The ids that a decision or a report that was on its way must not store again."""
        now = journal.clock.now()
        is_recent = or_(
            UNRESOLVED, AlertRow.dismissed_until > now, AlertRow.resolved_at > now - UNDO_WINDOW
        )
        with journal.read() as session:
            for row in session.scalars(select(AlertRow).where(is_recent)):
                self._keep(row)
                if row.state != "resolved":
                    self.start_timer(row, max(0.0, (now - row.announced_at).total_seconds()))

    def get(self, alert_id: str) -> AlertRow | None:
        return self._rows.get(alert_id)

    def standing(self) -> list[Alert]:
        """The alerts that are open or acknowledged."""
        rows = self._rows.copy().values()
        return [Alert.model_validate(row) for row in rows if row.state != "resolved"]

    def unresolved(self) -> list[AlertRow]:
        return [self._rows[alert_id] for alert_id in self.remind_at_s]

    def of_camera(self, camera_id: str) -> list[AlertRow]:
        return list(self._by_camera.get(camera_id, {}).values())

    def known_to_worker(self, tx: Transaction, camera_id: str) -> tuple[KnownAlert, ...]:
        """The alerts that a worker must carry on with when it is given this camera."""
        own = (row for row in self.of_camera(camera_id) if not row.drill)
        return tuple(known_alert(self.as_of(tx, row.id) or row, tx.now) for row in own)

    def as_of(self, tx: Transaction, alert_id: str) -> AlertRow | None:
        """The alert with what this transaction has done to it, which memory does not have yet."""
        values = tx.rows.get((AlertRow, alert_id))
        return AlertRow(**values) if values else self._rows.get(alert_id)

    def to_change(self, tx: Transaction, rows: Iterable[AlertRow]) -> list[AlertRow]:
        """Copies of those of these alerts that are unresolved as of this transaction."""
        latest = (self.as_of(tx, row.id) or row for row in rows)
        return [row.copy() for row in latest if row.state != "resolved"]

    def put(self, tx: Transaction, row: AlertRow) -> None:
        tx.put(row)
        tx.on_commit += [partial(self._written.add, row.id), partial(self._keep, row)]

    def start_timer(self, row: AlertRow, waited_s: float = 0.0) -> None:
        settings = self._settings
        wait_s = (
            settings.acknowledge_for_s if row.state == "acknowledged" else settings.remind_after_s
        )
        self.remind_at_s[row.id] = self._clock.monotonic() + wait_s - waited_s

    def follow_clock(self, tx: Transaction, jump: timedelta) -> None:
        """Move the times that this run took from the wall clock along with that clock."""
        for row in [row.copy() for row in self._rows.values() if row.id in self._written]:
            row.announced_at += jump
            if row.resolved_at:
                row.resolved_at += jump
            if row.dismissed_until:
                row.dismissed_until += jump
            self.put(tx, row)

    def forget_old(self, tx: Transaction) -> None:
        """Leave to the database the alerts that no worker needs any more."""
        for row in self._rows.values():
            if row.resolved_at and (row.dismissed_until or row.resolved_at) + UNDO_WINDOW < tx.now:
                tx.on_commit.append(partial(self.drop, row.id))

    def drop(self, alert_id: str) -> None:
        self._written.discard(alert_id)
        if row := self._rows.pop(alert_id, None):
            del self._by_camera[row.camera_id][alert_id]
            if not self._by_camera[row.camera_id]:
                del self._by_camera[row.camera_id]

    def _keep(self, row: AlertRow) -> None:
        self._rows[row.id] = self._by_camera.setdefault(row.camera_id, {})[row.id] = row
