"""The registered cameras."""

import uuid
from datetime import timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import select

from plumewatch.cameras.address import Address
from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.fleet.fleet import Fleet
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.alerts.look_alikes import LookAlikes
from plumewatch.hub.cameras.assignments import Assignments
from plumewatch.hub.cameras.changes import (
    announce_deletion,
    announce_muting,
    changed_values,
    first_values,
)
from plumewatch.hub.cameras.muting import muting
from plumewatch.hub.cameras.rows import (
    changed_address,
    needs_restart,
    set_settings,
    shown_settings,
    source_of,
    stored_policy,
    stored_source,
)
from plumewatch.hub.cameras.signatures import SceneSignatures
from plumewatch.hub.cameras.suggestions import suggest_zones
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.pages import read_page
from plumewatch.hub.schemas.cameras import (
    MAX_SNOOZE_S,
    Camera,
    CameraChange,
    CameraState,
    NewCamera,
    SuggestedZone,
    Summary,
)
from plumewatch.hub.schemas.common import Page, StandingFault
from plumewatch.judgement.tamper import Memory
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import CameraRow


class Cameras:
    """The site's cameras. A change is stored before memory and the worker are given it."""

    def __init__(
        self,
        journal: Journal,
        alerts: Alerts,
        faults: Faults,
        fleet: Fleet,
        signatures: SceneSignatures,
        look_alikes: LookAlikes,
        media_dir: Path | None,
    ) -> None:
        self._journal, self._alerts, self._faults = journal, alerts, faults
        self._fleet, self._look_alikes, self._media_dir = fleet, look_alikes, media_dir
        self._signatures = signatures
        with journal.read() as session:
            rows = session.scalars(select(CameraRow).order_by(CameraRow.number))
            self._rows = {row.id: row for row in rows}
        signatures.load(self._rows)
        self.assignments = Assignments(self._rows, alerts, faults, fleet, signatures, look_alikes)
        self._inherited = {row.id: row.snoozed_until for row in self._rows.values()}
        """The snoozes from before this run, which a jump of its clock does not move."""

    def page(self, cursor: int | None, limit: int) -> Page[Camera]:
        return read_page(self._journal, CameraRow, self._show, cursor, limit)

    def __len__(self) -> int:
        return len(self._rows)

    def summaries(self, part: slice = slice(None)) -> list[Summary]:
        """The cameras' names and states, which cost far less than whole records."""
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
        """Register a camera. This never connects: a problem shows later, as a fault."""
        address = source_of(new).address
        self._check_file(address)
        with self._journal.write() as tx:
            if len(self._rows) >= self._fleet.most_cameras:
                raise ConflictError(f"a service takes {self._fleet.most_cameras} cameras at most")
            row = CameraRow(id=uuid.uuid4().hex, policy={}, created_at=tx.now)
            set_settings(row, new, address, tx.now)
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
            set_settings(row, change, changed_address(stored_source(old).address, change), tx.now)
            tx.audit(by, "camera.changed", row.id, changed_values(old, row))
            announce_muting(tx, old, row, by)
            self._put(tx, row)
            old_policy, policy = stored_policy(old), stored_policy(row)
            # Another stream or preset has another usual view.
            same_view = (row.url, policy.preset) == (old.url, old_policy.preset)
            # Sending the password again is the way to have it retried at once.
            retry = change.password is not None and not self.assignments.is_online(camera_id)
            restarts = needs_restart(old, row) or not same_view or retry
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
            tx.on_commit.append(partial(self._signatures.keep, row.id, accepted))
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
        judged = self._alerts.judged(camera_id)
        return suggest_zones(judged, stored_policy(self._require(camera_id)))

    def tick(self, tx: Transaction) -> None:
        """Do what time brings: snoozes end, schedules mute and unmute, and faults settle."""
        longest = timedelta(seconds=MAX_SNOOZE_S)
        for old in list(self._rows.values()):
            # Longer than any snooze is a clock that is behind. It must not outlast being set.
            if old.snoozed_until and not timedelta() < old.snoozed_until - tx.now <= longest:
                row = old.copy()
                row.snoozed_until = None
                announce_muting(tx, old, row, None)
                self._put(tx, row)
        self._alerts.follow_muting(tx, self._rows.get)
        self._faults.settle(tx, self._rows)

    def follow_clock(self, tx: Transaction, jump: timedelta) -> None:
        """Move the ends of snoozes along with the wall clock, so that they keep their length."""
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
        """Refuse a file outside `--media-dir`. It reads the disk, so call it before writing."""
        if address.is_file:
            address.file_in(self._media_dir)

    def _show(self, row: CameraRow) -> Camera:
        muted = muting(row, self._journal.clock.now())
        return Camera(
            **shown_settings(row),
            id=row.id,
            node=self._fleet.node_of(row.id),
            snoozed_until=row.snoozed_until if muted == "snooze" else None,
            muted=muted,
            state=self._state(row),
            faults=self._faults.of_camera(row.id),
            created_at=row.created_at,
        )

    def _state(self, row: CameraRow) -> CameraState:
        if row.paused:
            return "paused"
        if self._faults.has_any(row.id):
            return "fault"
        return "online" if self.assignments.is_online(row.id) else "connecting"
