"""A real hub in the test's own process, with no threads, a simulated clock and a played worker."""

import json
import threading
from contextlib import ExitStack

from plumewatch.clock import SimulatedClock
from plumewatch.fleet.events import EventQueue, WorkerMeasured
from plumewatch.hub.hub import Hub
from plumewatch.hub.schemas.cameras import NewCamera
from plumewatch.hub.settings import Settings
from plumewatch.hub.startup import open_storage
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.store.damage import naming_damage
from plumewatch.worker.messages import (
    AlertReport,
    CameraCounts,
    CameraStatus,
    HealthReport,
    Snapshot,
    Statistics,
)
from tests.unit.fleet.played import played_fleet

FLAME = Subject(0.8, (0.4, 0.4, 0.6, 0.6), ((0.4, 0.4, 0.6, 0.6),))
SNAPSHOT = Snapshot(b"clean", b"annotated", ())
_PATIENCE_S = 30


def fire(alert_id="a" * 32, change=Change.OPENED):
    return Finding(change, alert_id, FLAME, Baseline.of(FLAME))


class Site:
    """Use it in a `with`. Each `report…` and `advance` returns once the hub has done its work.

    `worker.assignments` has each camera's latest assignment, and `worker.calls` the other calls.
    """

    def __init__(self, folder, verifier_sha256=None, **settings):
        self.settings = Settings(data_dir=folder, **settings)
        self.clock, self.verifier_sha256 = SimulatedClock(), verifier_sha256
        self._open = ExitStack()

    def __enter__(self):
        with ExitStack() as stack, naming_damage():
            storage = open_storage(self.settings, threading.Event(), lambda: None, self.clock)
            folder, journal, _ = stack.enter_context(storage)
            self.queue = EventQueue()
            fleet, self.worker = played_fleet(self.queue, self.clock)
            given = self.settings.media_dir, self.verifier_sha256
            self.hub = hub = Hub(
                self.settings, "http://hub.test", folder, journal, fleet, self.queue, *given
            )
            for part in (hub.archive, hub.held_back, hub.signatures):
                stack.callback(part.close)
            stack.callback(hub.channels.stop)
            self.read_from(journal.last_seq)
            fleet.start(threading.Event())
            self.step()
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, *, crash=False):
        if not crash:
            with self.hub.journal.write(urgent=True) as tx:
                self.hub.channels.tick(tx)
                self.hub.downtime.end(tx)
        self.hub.journal.retry(_PATIENCE_S)
        self._open.close()

    def restart(self, *, after_s=0, crash=False):
        """`seen` begins anew, with the events of the start."""
        self.stop(crash=crash)
        self.clock.advance(after_s)
        self.__enter__()

    def step(self):
        self.hub.step()
        self.hub.archive.await_snapshots(_PATIENCE_S)

    def advance(self, duration_s, step_s=1.0, *, silent=False):
        """Let time pass. Unless the worker is `silent`, it says that it analyses each camera."""
        while duration_s > 0:
            self.clock.advance(min(step_s, duration_s))
            duration_s -= step_s
            if not silent:
                self.queue.put(WorkerMeasured(0, self._agreeing_statistics()))
            self.step()

    def add(self, name="Yard", *, online=True, **fields):
        new = NewCamera(**{"name": name, "url": f"rtsp://127.0.0.1:9/{name}"} | fields)
        camera_id = self.hub.cameras.add(new, "admin").id
        self.step()
        if online and not new.paused:
            self.report_health(camera_id)
        return camera_id

    def lease(self, camera_id):
        return self.worker.assignments[camera_id].lease

    def report(self, *events):
        for event in events:
            self.queue.put(event)
        self.step()

    def report_health(self, camera_id, fault=None):
        self.report(HealthReport(camera_id, self.lease(camera_id), fault))

    def report_alert(self, camera_id, finding, snapshot=SNAPSHOT):
        self.report(AlertReport(camera_id, self.lease(camera_id), finding, snapshot, 0.0, 0.0))

    def report_statistics(self, camera_id, alerts=(), fault=None, tamper=None, analysed=1):
        status = CameraStatus(self.lease(camera_id), tuple(alerts), fault, tamper)
        counts = {camera_id: CameraCounts(analysed=analysed)}
        self.report(WorkerMeasured(0, Statistics(counts, statuses={camera_id: status})))

    def read_from(self, seq):
        self._cursor, self.seen = self.hub.event_log.cursor_at(seq), []

    def events(self, kind=None, **data):
        """The events of this run that have this type, and these values in their data."""
        while texts := self.hub.event_log.read(self._cursor):
            self.seen += map(json.loads, texts)
        return [
            e for e in self.seen if kind in (None, e["type"]) and data.items() <= e["data"].items()
        ]

    def _agreeing_statistics(self):
        statistics, faults = Statistics(), self.hub.faults
        for key, assignment in self.worker.assignments.items():
            fault = faults.reported_link(key)
            alerts = (a for a in self.hub.alerts.standing() if a.camera_id == key and not a.drill)
            findings = tuple(fire(alert.id, Change.UPDATED) for alert in alerts)
            is_online = self.hub.cameras.assignments.is_online(key)
            statistics.cameras[key] = CameraCounts(analysed=int(is_online))
            statistics.statuses[key] = CameraStatus(
                assignment.lease, findings, fault, faults.picture_fault(key)
            )
        return statistics
