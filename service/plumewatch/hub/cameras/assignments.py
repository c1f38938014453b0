"""Keeping the workers' cameras the same as the stored ones."""

from collections.abc import Callable, Mapping
from functools import partial

from plumewatch.fleet.fleet import Fleet
from plumewatch.fleet.leases import Describe, Leases
from plumewatch.fleet.quarantine import Quarantine
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.alerts.look_alikes import LookAlikes
from plumewatch.hub.cameras.rows import stored_policy, stored_source
from plumewatch.hub.cameras.signatures import SceneSignatures
from plumewatch.hub.faults.registry import Faults
from plumewatch.judgement.judge import KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.store.journal import Transaction
from plumewatch.store.tables import CameraRow
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import (
    AlertReport,
    Assignment,
    CameraReport,
    HealthReport,
    PictureReport,
    StreamRole,
    ViewState,
)


class Assignments:
    """Gives each camera to the fleet with what its worker must know, and takes its reports."""

    def __init__(
        self,
        rows: Mapping[str, CameraRow],
        alerts: Alerts,
        faults: Faults,
        fleet: Fleet,
        signatures: SceneSignatures,
        look_alikes: LookAlikes,
    ) -> None:
        self._rows, self._alerts, self._faults, self._fleet = rows, alerts, faults, fleet
        self._signatures, self._look_alikes = signatures, look_alikes
        self.leases, self._quarantine = Leases(fleet.placement), Quarantine()

    def is_online(self, camera_id: str) -> bool:
        return camera_id in self.leases.online and self._fleet.placement.is_ready(camera_id)

    def restart(self, tx: Transaction, row: CameraRow, *, keep_view: bool, retry: bool) -> None:
        """Start a camera anew after its settings have changed, even one that is in quarantine."""
        tx.on_commit.append(partial(self._quarantine.release, row.id))
        self.place(tx, row, keep_view=keep_view, retry=retry)

    def set_policy(self, tx: Transaction, camera_id: str, policy: Policy) -> None:
        tx.on_commit.append(lambda: self._fleet.call(WorkerCalls.set_policy, camera_id, policy))

    def remove(self, tx: Transaction, camera_id: str) -> None:
        steps = (self._signatures.forget, self._quarantine.release, self.leases.withdraw)
        tx.on_commit += [partial(step, camera_id) for step in steps]

    def blame(self, tx: Transaction, camera_id: str) -> None:
        """Count a crash against a camera. After too many, no worker gets it for a while."""
        row = self._rows.get(camera_id)
        if row and (fault := self._quarantine.strike(camera_id, tx.monotonic_s)):
            self._faults.expect_news(camera_id)
            self._faults.set_link(tx, row, fault)
            tx.on_commit.append(partial(self.leases.withdraw, camera_id))

    def place_all(self, tx: Transaction, is_wanted: Callable[[str], bool]) -> None:
        """Start the wanted cameras anew, unless they are paused."""
        for row in self._rows.values():
            if not row.paused and is_wanted(row.id):
                self.place(tx, row)

    def place_waiting(self, tx: Transaction) -> bool:
        """Find workers for some of the cameras that have none. True if there may be more."""
        placed = [self._rows[key] for key in self._fleet.place_waiting() if key in self._rows]
        for row in placed:
            self.place(tx, row)
        return bool(placed)

    def tick(self, tx: Transaction) -> None:
        """Report the cameras for which there is no room, and move those that should move."""
        for camera_id, fault in self._fleet.placement.left_over().items():
            tx.on_commit.append(partial(self.leases.online.discard, camera_id))
            self._faults.expect_news(camera_id)
            self._faults.set_link(tx, self._rows[camera_id], fault)
        self.leases.tick()
        self._catch_up(tx)
        tx.on_commit += [partial(self._begin_moves, tx), partial(self._end_isolations, tx)]

    def reporter(self, tx: Transaction, report: CameraReport) -> CameraRow | None:
        """The camera of a report, unless it has been changed, paused or deleted since."""
        counts = self.leases.counts(report)
        self._catch_up(tx)
        return self._rows[report.camera_id] if counts else None

    def apply(self, tx: Transaction, row: CameraRow, report: HealthReport | PictureReport) -> None:
        if isinstance(report, PictureReport):
            self._faults.set_picture(tx, row, report.tamper)
            if report.tamper_memory:
                tx.on_commit.append(partial(self._signatures.keep, row.id, report.tamper_memory))
            return
        mark = self.leases.online.discard if report.fault else self.leases.online.add
        tx.on_commit.append(partial(mark, row.id))
        self._faults.set_link(tx, row, report.fault)

    def any_undecided(self) -> bool:
        """Whether some camera is neither watched yet nor known to be blind."""
        return not all(map(self._faults.has_any, self.leases.unseen()))

    def any_sighted(self) -> bool:
        return not all(map(self._faults.picture_fault, self.leases.seen()))

    def _end_isolations(self, tx: Transaction) -> None:
        for camera_id in self._quarantine.due(tx.monotonic_s):
            self._assign(self._rows[camera_id], self._alerts.known_to_worker(tx, camera_id), False)

    def _begin_moves(self, tx: Transaction) -> None:
        for camera_id in self._fleet.placement.plan_moves(self.leases.online):
            alerts = self._alerts.known_to_worker(tx, camera_id)
            self.leases.move(self._describe(self._rows[camera_id], alerts, False))

    def _catch_up(self, tx: Transaction) -> None:
        for report in self.leases.take_deferred():
            row = self._rows[report.camera_id]
            if isinstance(report, AlertReport):
                self._alerts.apply(tx, row, report.finding, None)
                continue
            if isinstance(report, HealthReport):
                self._faults.expect_news(row.id)
            self.apply(tx, row, report)

    def place(
        self, tx: Transaction, row: CameraRow, *, keep_view: bool = True, retry: bool = False
    ) -> None:
        if not keep_view:
            self._faults.set_picture(tx, row, None)
            tx.on_commit.append(partial(self._signatures.forget, row.id))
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
        view = ViewState(
            policy=stored_policy(row),
            alerts=alerts,
            tamper_memory=self._signatures.of(row.id),
            tamper=self._faults.picture_fault(row.id),
            learnt=self._look_alikes.known_to_worker(row.id),
        )
        streams = {StreamRole.MAIN: stored_source(row)}
        return lambda lease: Assignment(
            row.id, lease, streams, (view,), retries_password=retry, node_label=row.node_label
        )
