"""What the hub does with each event of the fleet: workers' reports, and their coming and going."""

import time
from dataclasses import dataclass, field
from functools import partial

from plumewatch.fleet.events import (
    EventQueue,
    FleetStarted,
    FollowUp,
    Queued,
    WorkerChange,
    WorkerLost,
    WorkerMeasured,
    WorkerReady,
)
from plumewatch.fleet.fleet import Fleet
from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.held_back import HeldBackArchive, reason_of
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.cameras.drills import Drills
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.monitoring.health import Health
from plumewatch.hub.monitoring.metrics import Metrics
from plumewatch.hub.monitoring.stats import Meter
from plumewatch.hub.reconciling import Reconciler
from plumewatch.hub.writer import Task
from plumewatch.judgement.episodes import Change
from plumewatch.store.journal import Transaction
from plumewatch.worker.messages import AlertReport, ClipReport, HeldBackReport, ScoresReport

# A lookout takes minutes to show either a picture or a fault.
_LONGEST_RECOVERY_S = 20.0


@dataclass
class ReportHandler:
    """Hands each event to the part of the hub that it concerns, on the writer's thread."""

    fleet: Fleet
    events: EventQueue
    cameras: Cameras
    drills: Drills
    alerts: Alerts
    archive: Archive
    held_back: HeldBackArchive
    faults: Faults
    reconciler: Reconciler
    health: Health
    meter: Meter
    metrics: Metrics
    has_started: bool = False
    """Whether a first worker has had the time to watch each camera, or to say why not."""
    _recovered_by: float | None = None
    _follow_ups: set[Task] = field(default_factory=set)

    def handle(self, queued: Queued, tx: Transaction) -> None:
        assignments = self.cameras.assignments
        match event := queued.event:
            case AlertReport():
                self._record_alert(tx, event, queued.received_at)
            case ClipReport() | ScoresReport():
                if self.alerts.is_recent(event.alert_id):
                    self.archive.keep(event)
            case HeldBackReport():
                if camera := self.cameras.row(event.camera_id):
                    self.metrics.add_held_back(event.candidate.label, reason_of(event))
                    self.held_back.keep(event, camera.name, tx.now)
            case WorkerMeasured(worker, statistics):
                self.meter.add(statistics)
                self.metrics.add(statistics)
                self.health.add(worker, statistics)
                # Each in a transaction of its own, so that one that fails undoes no other.
                for repair in self.reconciler.compare(tx, statistics):
                    self._follow_up(repair)
            case FleetStarted() | WorkerReady() | WorkerLost():
                self._record_change(tx, event)
            case FollowUp(task):
                self._follow_ups.discard(task)
                task(tx)
            case _:
                if camera := assignments.reporter(tx, event):
                    assignments.apply(tx, camera, event)
                if self._recovered_by:
                    self._follow_up(self.check_recovery)

    def tick_placement(self, tx: Transaction) -> None:
        if self.cameras.assignments.place_waiting(tx):
            self._follow_up(self.tick_placement)
        else:
            self.cameras.assignments.tick(tx)

    def check_recovery(self, tx: Transaction) -> None:
        """End the fault of a lost worker once each camera is watched, or has a fault of its own."""
        by = self._recovered_by
        if by is None or self.fleet.unrecorded_changes:
            return
        if tx.monotonic_s <= by and self.cameras.assignments.any_undecided():
            return
        # In a cluster, one node's fault may stand for good while the others watch every camera.
        self.has_started |= not self.fleet.problem()
        if not self.fleet.worker_problem():
            self.faults.set_service(tx, "worker", None)
            self._recovered_by = None

    def _follow_up(self, task: Task) -> None:
        """Queue a task once, however often it is asked for, since alarms wait for each batch."""
        if task not in self._follow_ups:
            self._follow_ups.add(task)
            self.events.put(FollowUp(task))

    def _record_change(self, tx: Transaction, change: WorkerChange) -> None:
        self.fleet.confirm_change()
        self._recovered_by = tx.monotonic_s + _LONGEST_RECOVERY_S
        if isinstance(change, FleetStarted):
            self.cameras.assignments.place_all(tx, lambda _: True)
            return
        if isinstance(change, WorkerLost):
            self.health.forget(change.worker)
            if change.fault:
                self.faults.set_service(tx, "worker", change.fault, anew=change.is_new_fault)
        if change.culprit:
            self.cameras.assignments.blame(tx, change.culprit)
        self._follow_up(self.tick_placement)

    def _record_alert(self, tx: Transaction, report: AlertReport, received_at: float) -> None:
        self.reconciler.remember(report)
        camera = self.cameras.assignments.reporter(tx, report)
        if camera is None:
            self.drills.apply(tx, report)
            return
        self.alerts.apply(tx, camera, report.finding, report.snapshot)
        if tx.events and report.finding.change is Change.OPENED:
            tx.on_sent.append(partial(self._count_alert, report, received_at))

    def _count_alert(self, report: AlertReport, received_at: float) -> None:
        here_s = time.monotonic() - received_at
        self.meter.add_alert(report.frame_age_s + here_s, report.look_age_s + here_s)
        self.metrics.add_alert(report.finding.subject.label, report.frame_age_s + here_s)
