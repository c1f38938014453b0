"""The registered cameras."""

import uuid
from datetime import timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import select

from plumewatch.cameras.address import Address
from plumewatch.cameras.source import Transport
from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.fleet.backend import Workers
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.alerts.look_alikes import LookAlikes
from plumewatch.hub.cameras.assignments import Assignments
from plumewatch.hub.cameras.changes import (
    announce_deletion,
    announce_muting,
    changed_values,
    first_values,
)
from plumewatch.hub.cameras.muting import Schedule, muting
from plumewatch.hub.cameras.rows import (
    changed_address,
    set_judgement,
    source_of,
    stored_policy,
    stored_source,
)
from plumewatch.hub.cameras.signatures import SceneSignatures
from plumewatch.hub.cameras.suggestions import suggest_zones
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.schemas.records import (
    MAX_SNOOZE_S,
    Camera,
    CameraChange,
    CameraState,
    NewCamera,
    Page,
    StandingFault,
    SuggestedZone,
    Summary,
)
from plumewatch.judgement.tamper import Memory
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.pages import read_page
from plumewatch.store.tables import CameraRow


class Cameras:
    """A change is stored first; only then do the copy in memory and the worker hear of it."""

    def __init__(
        self,
        journal: Journal,
        alerts: Alerts,
        faults: Faults,
        fleet: Workers,
        outlines: SceneSignatures,
        look_alikes: LookAlikes,
        media_dir: Path | None,
    ) -> None:
        self._journal, self._alerts, self._faults = journal, alerts, faults
        self._fleet, self._look_alikes, self._media_dir = fleet, look_alikes, media_dir
        self._outlines = outlines
        with journal.read() as session:
            rows = session.scalars(select(CameraRow).order_by(CameraRow.number))
            self._rows = {row.id: row for row in rows}
        outlines.load(self._rows)
        self.assignments = Assignments(self._rows, alerts, faults, fleet, outlines, look_alikes)
        alerts.camera_of = self.row
        self._inherited = {row.id: row.snoozed_until for row in self._rows.values()}
        """Snoozes from before this run, which a jump of its clock does not move."""

    def page(self, cursor: int | None, limit: int) -> Page[Camera]:
        with self._journal.read() as session:
            rows, following = read_page(
                session, CameraRow, cursor=cursor, limit=limit, newest_first=False
            )
        return Page(items=[self._show(row) for row in rows], next=following)

    def __len__(self) -> int:
        return len(self._rows)

    def summaries(self, part: slice = slice(None)) -> list[Summary]:
        """What is asked for every second, at a small share of the cost of whole records."""
        now = self._journal.clock.now()
        return [
            Summary(
                row.id, row.name, self._state(row), muting(row, now), self._fleet.node_of(row.id)
            )
            for row in list(self._rows.values())[part]
        ]

    def get(self, camera_id: str) -> Camera:
        return self._show(self._require(camera_id))

    def add(self, new: NewCamera, by: str) -> Camera:
        """Register a camera. This never connects: trouble shows later, as a fault."""
        address = source_of(new).address
        self._check_file(address)
        with self._journal.write() as tx:
            if len(self._rows) >= self._fleet.most_cameras:
                raise ConflictError(f"a service takes {self._fleet.most_cameras} cameras at most")
            row = CameraRow(id=uuid.uuid4().hex, name=new.name, created_at=tx.now)
            row.transport, row.paused = new.transport.value, new.paused
            row.policy, row.verify_tls, row.ca_certificate = {}, new.verify_tls, new.ca_certificate
            row.node_label = new.node_label
            set_judgement(row, new, tx.now)
            _set_address(row, address)
            tx.audit(by, "camera.added", row.id, first_values(row))
            self._put(tx, row)
            self.assignments.place(tx, row)
        return self._show(row)

    def change(self, camera_id: str, change: CameraChange, by: str) -> Camera:
        stored = stored_source(self._require(camera_id)).address
        if (address := changed_address(stored, change)).url != stored.url:
            self._check_file(address)
        with self._journal.write() as tx:
            old = self._require(camera_id)
            row = old.copy()
            row.name = change.name or row.name
            row.transport = (change.transport or Transport(row.transport)).value
            row.paused = row.paused if change.paused is None else change.paused
            row.verify_tls = row.verify_tls if change.verify_tls is None else change.verify_tls
            if "ca_certificate" in change.model_fields_set:
                row.ca_certificate = change.ca_certificate
            if "node_label" in change.model_fields_set:
                row.node_label = change.node_label
            set_judgement(row, change, tx.now)
            _set_address(row, changed_address(stored_source(row).address, change))
            tx.audit(by, "camera.changed", row.id, changed_values(old, row))
            announce_muting(tx, old, row, by)
            self._put(tx, row)
            old_policy, policy = stored_policy(old), stored_policy(row)
            # Another stream or preset has another usual view.
            same_view = (row.url, policy.preset) == (old.url, old_policy.preset)
            # Sending the password again is the way to have it retried at once.
            retry = change.password is not None and not self.assignments.is_online(camera_id)
            before, now = (
                (stored_source(r), r.paused, stored_policy(r).preset, r.node_label)
                for r in (old, row)
            )
            restarts = now != before or retry
            if policy != old_policy and not restarts:
                self.assignments.set_policy(tx, row.id, policy)
            self._alerts.follow_muting(tx, {row.id: row}.get, by)
            if same_view:
                self._alerts.follow_policy(tx, row.id, old_policy, policy, by)
            else:
                self._alerts.follow_view(tx, row.id, by)
            if restarts:
                self.assignments.restart(tx, row, keep_view=same_view, retry=retry)
        return self._show(row)

    def accept_view(self, camera_id: str, by: str) -> Camera:
        """Take what the camera shows from now on as its usual view."""
        with self._journal.write() as tx:
            row = self._require(camera_id)
            tx.audit(by, "camera.view_accepted", row.id)
            self._alerts.follow_view(tx, row.id, by)
            self._faults.set_picture(tx, row, None)
            accepted = Memory(is_accepted=True).to_bytes()
            tx.on_commit.append(partial(self._outlines.keep, row.id, accepted))
            self.assignments.place(tx, row)
        return self._show(row)

    def delete(self, camera_id: str, by: str) -> None:
        with self._journal.write() as tx:
            row = self._require(camera_id)
            tx.audit(by, "camera.deleted", row.id, row.name)
            self._alerts.close_camera(tx, camera_id, by)
            self._faults.close_camera(tx, row)
            self._look_alikes.close_camera(tx, camera_id)
            announce_deletion(tx, row, by)
            tx.remove(row)
            tx.on_commit.append(partial(self._rows.pop, row.id))
            self.assignments.remove(tx, row.id)

    def suggested_zones(self, camera_id: str) -> list[SuggestedZone]:
        return suggest_zones(
            self._alerts.judged(camera_id), stored_policy(self._require(camera_id))
        )

    def tick(self, tx: Transaction) -> None:
        """What happens by itself: snoozes and isolation end, schedules turn, faults settle."""
        for old in list(self._rows.values()):
            # Longer than any snooze is a clock that is behind. It must not outlast being set.
            if old.snoozed_until and not timedelta() < old.snoozed_until - tx.now <= timedelta(
                seconds=MAX_SNOOZE_S
            ):
                row = old.copy()
                row.snoozed_until = None
                announce_muting(tx, old, row, None)
                self._put(tx, row)
        self._alerts.follow_muting(tx, self._rows.get)
        self._faults.settle(tx, self._rows)

    def follow_clock(self, tx: Transaction, jump: timedelta) -> None:
        """A snooze lasts as long as it was asked to, whatever the wall clock does."""
        for old in list(self._rows.values()):
            if old.snoozed_until and old.snoozed_until != self._inherited.get(old.id):
                row = old.copy()
                row.snoozed_until = old.snoozed_until + jump
                self._put(tx, row)

    def faults_of(self, camera_id: str) -> list[StandingFault]:
        return self._faults.of_camera(camera_id)

    def exists(self, camera_id: str) -> bool:
        return camera_id in self._rows

    def row(self, camera_id: str) -> CameraRow | None:
        return self._rows.get(camera_id)

    def ids_by_url(self) -> dict[str, str]:
        return {row.url: row.id for row in self._rows.copy().values()}

    def _require(self, camera_id: str) -> CameraRow:
        if row := self._rows.get(camera_id):
            return row
        raise NotFoundError("there is no such camera")

    def _put(self, tx: Transaction, row: CameraRow) -> None:
        tx.put(row)
        tx.on_commit.append(partial(self._rows.update, {row.id: row}))

    def _check_file(self, address: Address) -> None:
        """It reads the disk, so call it before the journal is held."""
        if address.is_file:
            address.file_in(self._media_dir)

    def _show(self, row: CameraRow) -> Camera:
        faults, muted = self._faults.of_camera(row.id), muting(row, self._journal.clock.now())
        return Camera(
            **row.policy,
            schedule=Schedule.model_validate(row.schedule) if row.schedule else None,
            snoozed_until=row.snoozed_until if muted == "snooze" else None,
            muted=muted,
            id=row.id,
            name=row.name,
            url=stored_source(row).address.public_url,
            username=row.username,
            has_password=row.password is not None,
            transport=Transport(row.transport),
            verify_tls=row.verify_tls,
            ca_certificate=row.ca_certificate,
            paused=row.paused,
            node_label=row.node_label,
            node=self._fleet.node_of(row.id),
            state=self._state(row),
            faults=faults,
            created_at=row.created_at,
        )

    def _state(self, row: CameraRow) -> CameraState:
        if row.paused:
            return "paused"
        if self._faults.has_any(row.id):
            return "fault"
        return "online" if self.assignments.is_online(row.id) else "connecting"


def _set_address(row: CameraRow, address: Address) -> None:
    row.url, row.username, row.password = address.url, address.username, address.password
