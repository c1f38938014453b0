"""Registered cameras, and keeping the worker's cameras the same as the stored ones."""

import time
import uuid
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import select

from plumewatch.cameras.address import Address
from plumewatch.cameras.source import Transport
from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.fleet.backend import Workers
from plumewatch.fleet.leases import Describe, Leases
from plumewatch.fleet.quarantine import Quarantine
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.alerts.look_alikes import LookAlikes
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
from plumewatch.judgement.judge import KnownAlert
from plumewatch.judgement.tamper import Memory
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.pages import read_page
from plumewatch.store.tables import CameraRow, utc_now
from plumewatch.worker.messages import (
    AlertReport,
    Assignment,
    CameraReport,
    HealthReport,
    PictureReport,
)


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
        self._outlines, self._quarantine = outlines, Quarantine()
        self.leases = Leases(fleet)
        with journal.read() as session:
            rows = session.scalars(select(CameraRow).order_by(CameraRow.number))
            self._rows = {row.id: row for row in rows}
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
        now = utc_now()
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
            self._place(tx, row)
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
            retry = change.password is not None and camera_id not in self.leases.online
            before, now = (
                (stored_source(r), r.paused, stored_policy(r).preset, r.node_label)
                for r in (old, row)
            )
            restarts = now != before or retry
            if policy != old_policy and not restarts:
                tx.on_commit.append(partial(self._fleet.tell, row.id, "set_policy", policy))
            self._alerts.follow_muting(tx, {row.id: row}.get, by)
            if same_view:
                self._alerts.follow_policy(tx, row.id, old_policy, policy, by)
            else:
                self._alerts.follow_view(tx, row.id, by)
            if restarts:
                tx.on_commit.append(partial(self._quarantine.release, row.id))
                self._place(tx, row, keep_view=same_view, retry=retry)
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
            self._place(tx, row)
        return self._show(row)

    def delete(self, camera_id: str, by: str) -> None:
        with self._journal.write() as tx:
            row = self._require(camera_id)
            tx.audit(by, "camera.deleted", row.id, row.name)
            self._alerts.close_camera(tx, camera_id, by)
            self._faults.close_camera(tx, row)
            self._look_alikes.close_camera(tx, camera_id)
            announce_deletion(tx, row, by)
            tx.on_commit += [
                partial(forget, row.id)
                for forget in (self._outlines.forget, self._quarantine.release)
            ]
            tx.remove(row)
            tx.on_commit += [
                partial(self._rows.pop, row.id),
                partial(self.leases.withdraw, row.id),
            ]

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
        tx.on_commit.append(partial(self._end_isolations, tx))

    def follow_clock(self, tx: Transaction, jump: timedelta) -> None:
        """A snooze lasts as long as it was asked to, whatever the wall clock does."""
        for old in list(self._rows.values()):
            if old.snoozed_until and old.snoozed_until != self._inherited.get(old.id):
                row = old.copy()
                row.snoozed_until = old.snoozed_until + jump
                self._put(tx, row)

    def blame(self, tx: Transaction, camera_id: str) -> None:
        """The worker died of this camera. After too many times, no worker gets it for a while."""
        row = self._rows.get(camera_id)
        if row and (fault := self._quarantine.strike(camera_id, time.monotonic())):
            self._faults.expect_news(camera_id)
            self._faults.set_link(tx, row, fault)
            tx.on_commit.append(partial(self.leases.withdraw, camera_id))

    def place_all(self, tx: Transaction, is_its: Callable[[str], bool]) -> None:
        """Give a new worker its cameras."""
        for row in self._rows.values():
            if not row.paused and is_its(row.id):
                self._place(tx, row)

    def place_stranded(self, tx: Transaction) -> bool:
        """Find workers for some of the cameras that have none. True if there may be more."""
        stranded = [self._rows[key] for key in self._fleet.strand() if key in self._rows]
        for row in stranded:
            self._place(tx, row)
        return bool(stranded)

    def tick_placement(self, tx: Transaction) -> None:
        """Report the cameras for which there is no room, and move those that should move."""
        for camera_id, fault in self._fleet.left_over().items():
            tx.on_commit.append(partial(self.leases.online.discard, camera_id))
            self._faults.expect_news(camera_id)
            self._faults.set_link(tx, self._rows[camera_id], fault)
        self.leases.moves.tick()
        self._catch_up(tx)
        tx.on_commit.append(partial(self._begin_moves, tx))

    def reporter(self, tx: Transaction, report: CameraReport) -> CameraRow | None:
        """The camera of a report, unless it has been changed, paused or deleted since."""
        counts = self.leases.counts(report)
        self._catch_up(tx)
        return self._rows[report.camera_id] if counts else None

    def apply(self, tx: Transaction, row: CameraRow, report: HealthReport | PictureReport) -> None:
        if isinstance(report, PictureReport):
            self._faults.set_picture(tx, row, report.trouble)
            if report.outline:
                tx.on_commit.append(partial(self._outlines.keep, row.id, report.outline))
            return
        mark = self.leases.online.discard if report.fault else self.leases.online.add
        tx.on_commit.append(partial(mark, row.id))
        self._faults.set_link(tx, row, report.fault)

    def faults_of(self, camera_id: str) -> list[StandingFault]:
        return self._faults.of_camera(camera_id)

    def exists(self, camera_id: str) -> bool:
        return camera_id in self._rows

    def row(self, camera_id: str) -> CameraRow | None:
        return self._rows.get(camera_id)

    def ids_by_url(self) -> dict[str, str]:
        return {row.url: row.id for row in self._rows.copy().values()}

    def any_undecided(self) -> bool:
        """Whether one is neither watched yet nor known to be blind."""
        return not all(map(self._faults.has_any, self.leases.unseen()))

    def any_sighted(self) -> bool:
        return not all(map(self._faults.trouble, self.leases.seen()))

    def _end_isolations(self, tx: Transaction) -> None:
        for camera_id in self._quarantine.due(time.monotonic()):
            self._assign(self._rows[camera_id], self._alerts.known_to_worker(tx, camera_id), False)

    def _begin_moves(self, tx: Transaction) -> None:
        for camera_id in self._fleet.plan_moves(self.leases.online):
            alerts = self._alerts.known_to_worker(tx, camera_id)
            self.leases.move(self._describe(self._rows[camera_id], alerts, False))

    def _catch_up(self, tx: Transaction) -> None:
        for report in self.leases.take_unheard():
            row = self._rows[report.camera_id]
            if isinstance(report, AlertReport):
                self._alerts.apply(tx, row, report.finding, None)
                continue
            if isinstance(report, HealthReport):
                self._faults.expect_news(row.id)
            self.apply(tx, row, report)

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

    def _place(
        self, tx: Transaction, row: CameraRow, *, keep_view: bool = True, retry: bool = False
    ) -> None:
        if not keep_view:
            self._faults.set_picture(tx, row, None)
            tx.on_commit.append(partial(self._outlines.forget, row.id))
        tx.on_commit.append(
            partial(self._assign, row, self._alerts.known_to_worker(tx, row.id), retry)
        )

    def _assign(self, row: CameraRow, alerts: tuple[KnownAlert, ...], retry: bool) -> None:
        if row.paused or self._quarantine.holds(row.id):
            self.leases.withdraw(row.id)
        else:
            self._faults.expect_news(row.id)
            self.leases.assign(self._describe(row, alerts, retry))

    def _describe(self, row: CameraRow, alerts: tuple[KnownAlert, ...], retry: bool) -> Describe:
        view = self._outlines.of(row.id), self._faults.trouble(row.id)
        facts = stored_source(row), stored_policy(row), alerts, *view, retry
        learnt = self._look_alikes.known_to_worker(row.id)
        return lambda lease: Assignment(
            row.id, lease, *facts, node_label=row.node_label, learnt=learnt
        )

    def _show(self, row: CameraRow) -> Camera:
        faults, muted = self._faults.of_camera(row.id), muting(row, utc_now())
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
        return (
            "online"
            if row.id in self.leases.online and self._fleet.is_ready(row.id)
            else "connecting"
        )


def _set_address(row: CameraRow, address: Address) -> None:
    row.url, row.username, row.password = address.url, address.username, address.password
