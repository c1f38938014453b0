"""A real hub in the test's own process, whose worker is played by the test."""

import json
import threading
from concurrent.futures import Future
from contextlib import contextmanager

from plumewatch.fleet.backend import Workers
from plumewatch.hub.hub import Hub
from plumewatch.hub.schemas.records import NewCamera
from plumewatch.hub.settings import Settings
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import (
    AlertReport,
    CameraCounts,
    CameraStatus,
    Engine,
    HealthReport,
    Snapshot,
    Statistics,
)
from tests.support.network import eventually

FLAME = Subject(0.8, (0.4, 0.4, 0.6, 0.6), ((0.4, 0.4, 0.6, 0.6),))
SNAPSHOT = Snapshot(b"clean", b"annotated", ())


def fire(alert_id="a" * 32, change=Change.OPENED):
    return Finding(change, alert_id, FLAME, Baseline.of(FLAME))


class PlayedWorkers(Workers):
    most_cameras, cores, engine = 1000, 1, Engine(Device.CPU, "played")

    def __init__(self, _config, listener, _term):
        self.listener, self.assignments, self.calls = listener, {}, []

    def __len__(self):
        return 1

    def start(self, interrupted):
        self.listener.on_worker_ready(lambda _: True)

    def stop(self):
        pass

    def problem(self):
        return None

    def is_ready(self, camera_id):
        return True

    def set_camera(self, assignment, beside=None):
        self.assignments[assignment.camera_id] = assignment

    def remove_camera(self, camera_id):
        self.assignments.pop(camera_id, None)

    def strand(self):
        return ()

    def tell(self, camera_id, method, *arguments):
        self.calls.append((camera_id, method, *arguments))
        return Future()


class Site:
    def __init__(self, hub):
        self.hub, self.seen = hub, []
        self._place = hub.event_log.cursor_at(hub.stats().last_seq)

    def add(self, name="Yard"):
        return self.hub.cameras.add(NewCamera(name=name, url=f"rtsp://127.0.0.1:9/{name}"), "a").id

    def lease(self, camera_id):
        return eventually(lambda: self.hub.fleet.assignments.get(camera_id)).lease

    def report_health(self, camera_id, fault=None):
        self.hub.reports.on_report(HealthReport(camera_id, self.lease(camera_id), fault))

    def report_alert(self, camera_id, finding):
        report = AlertReport(camera_id, self.lease(camera_id), finding, SNAPSHOT, 0.0, 0.0)
        self.hub.reports.on_report(report)

    def report_statistics(self, camera_id, alerts=(), fault=None, trouble=None, analysed=1):
        status = CameraStatus(self.lease(camera_id), tuple(alerts), fault, trouble)
        counts = CameraCounts(analysed=analysed)
        self.hub.reports.on_statistics(
            0, Statistics({camera_id: counts}, statuses={camera_id: status})
        )

    def settle(self):
        """Wait until the hub has taken in all that was reported, and what follows from it."""
        for _ in range(3):
            done = threading.Event()
            self.hub.writer.submit(lambda _, done=done: done.set())
            assert done.wait(30)

    def read_from(self, seq):
        self._place, self.seen = self.hub.event_log.cursor_at(seq), []

    def events(self, kind, **data):
        while texts := self.hub.event_log.read(self._place):
            self.seen += map(json.loads, texts)
        return [e for e in self.seen if e["type"] == kind and data.items() <= e["data"].items()]

    def await_event(self, kind, **data):
        return eventually(lambda: self.events(kind, **data))[0]


@contextmanager
def site_in(folder, **settings):
    given = Settings(data_dir=folder, verifier=None, **settings)
    with Hub(given, "http://hub.test", threading.Event(), PlayedWorkers) as hub:
        yield Site(hub)
