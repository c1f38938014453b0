"""What a hub does with its workers' reports, and with the news of their coming and going."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

from plumewatch.fleet.backend import Workers
from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.held_back import HeldBackArchive, reason_of
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.cameras.drills import Drills
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.monitoring.health import Load
from plumewatch.hub.monitoring.metrics import Metrics
from plumewatch.hub.monitoring.stats import Meter
from plumewatch.hub.reconciling import Reconciler
from plumewatch.hub.writer import Writer
from plumewatch.judgement.episodes import Change
from plumewatch.store.journal import Transaction
from plumewatch.worker.messages import (
    AlertReport,
    CameraReport,
    ClipReport,
    HeldBackReport,
    Report,
    ScoresReport,
    Statistics,
)

# A lookout takes minutes to show either.
_LONGEST_RECOVERY_S = 20.0


class Parts(Protocol):
    alerts: Alerts
    archive: Archive
    cameras: Cameras
    writer: Writer
    drills: Drills
    faults: Faults
    fleet: Workers
    held_back: HeldBackArchive
    meter: Meter
    metrics: Metrics
    reconciler: Reconciler


class ReportHandler:
    """The workers' `Listener`. Called on their threads, it leaves the writing to the writer."""

    def __init__(self, hub: Parts) -> None:
        self._hub = hub
        self._loads: dict[int, Load] = {}
        self._verifier_problems: dict[int, str | None] = {}
        """Of each worker that has been heard from."""
        self._recovered_by: float | None = None
        self._has_started = False
        self.leadership_lost = threading.Event()
        """Another hub has taken over, so this one must end."""

    def on_report(self, report: Report) -> None:
        if not isinstance(report, HeldBackReport):
            entry = partial(self._record, report, time.monotonic())
            self._hub.writer.submit(entry, first=isinstance(report, AlertReport))
        elif camera := self._hub.cameras.row(report.camera_id):
            self._hub.metrics.add_held_back(report.candidate.label, reason_of(report))
            self._hub.held_back.keep(report, camera.name)

    def on_statistics(self, worker: int, statistics: Statistics) -> None:
        self._hub.meter.add(statistics)
        self._hub.metrics.add(statistics)
        self._loads.setdefault(worker, Load()).add(statistics, time.monotonic())
        self._verifier_problems[worker] = statistics.verifier_problem
        submit = self._hub.writer.submit
        submit(partial(self._hub.reconciler.compare, statistics, submit))

    def on_worker_ready(self, is_its: Callable[[str], bool]) -> None:
        # Behind the old worker's last reports, or a fire that it had just seen would open twice.
        self._hub.writer.submit(partial(self._take_in_worker, is_its))

    def on_worker_lost(self, message: str, culprit: str | None, *, anew: bool = False) -> None:
        self._hub.writer.submit(partial(self._record_lost_worker, message, anew))
        if culprit:
            self.on_culprit(culprit)

    def on_culprit(self, camera_id: str) -> None:
        self._hub.writer.submit(partial(self._hub.cameras.blame, camera_id=camera_id))

    def on_worker_gone(self, worker: int) -> None:
        self._loads.pop(worker, None)
        self._verifier_problems.pop(worker, None)

    def step_down(self) -> None:
        self.leadership_lost.set()

    def _take_in_worker(self, is_its: Callable[[str], bool], tx: Transaction) -> None:
        self._hub.cameras.place_all(tx, is_its)
        self._recovered_by = time.monotonic() + _LONGEST_RECOVERY_S

    def _record_lost_worker(self, message: str, anew: bool, tx: Transaction) -> None:
        self._hub.faults.set_service(tx, "worker", message, anew=anew)
        self._recovered_by = None

    def tick_placement(self, tx: Transaction) -> None:
        if self._hub.cameras.place_stranded(tx):
            # Behind the reports that have come meanwhile.
            self._hub.writer.submit(self.tick_placement)
        else:
            self._hub.cameras.tick_placement(tx)

    def check_recovery(self, tx: Transaction) -> None:
        """A new worker is no all-clear until each camera is watched, or has a fault of its own."""
        fleet, by = self._hub.fleet, self._recovered_by
        if by is None or (time.monotonic() <= by and self._hub.cameras.any_undecided()):
            return
        # In a cluster, one node's fault may stand for good while the others watch every camera.
        self._has_started |= not fleet.problem()
        if not fleet.worker_problem():
            self._hub.faults.set_service(tx, "worker", None)
            self._recovered_by = None

    def has_started(self) -> bool:
        """Whether a first worker has had the time to watch each camera, or to say why not."""
        return self._has_started

    def check_verifier(self, tx: Transaction) -> None:
        """Until a worker has been heard from, a fault from before a restart stays as it is."""
        if problems := self._verifier_problems.copy().values():
            self._hub.faults.set_service(tx, "verifier", next(filter(None, problems), None))

    def overload(self) -> str | None:
        return next(filter(None, (load.problem for load in self._loads.copy().values())), None)

    def _record(
        self, report: CameraReport | ClipReport | ScoresReport, received_at: float, tx: Transaction
    ) -> None:
        if isinstance(report, ClipReport | ScoresReport):
            if self._hub.alerts.is_recent(report.alert_id):
                self._hub.archive.keep(report)
            return
        if isinstance(report, AlertReport):
            self._hub.reconciler.remember(report)
        camera = self._hub.cameras.reporter(tx, report)
        if camera is None:
            if isinstance(report, AlertReport):
                self._hub.drills.apply(tx, report)
            return
        if not isinstance(report, AlertReport):
            self._hub.cameras.apply(tx, camera, report)
            return
        self._hub.alerts.apply(tx, camera, report.finding, report.snapshot)
        if tx.events and report.finding.change is Change.OPENED:
            # In the next batch, so that the delay includes the wait for the disk.
            count = partial(self._count_alert, report, received_at)
            tx.on_commit.append(partial(self._hub.writer.submit, count))

    def _count_alert(self, report: AlertReport, received_at: float, _: Transaction) -> None:
        here_s = time.monotonic() - received_at
        self._hub.meter.add_alert(report.frame_age_s + here_s, report.look_age_s + here_s)
        self._hub.metrics.add_alert(report.finding.subject.label, report.frame_age_s + here_s)
