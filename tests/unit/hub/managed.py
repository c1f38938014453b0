"""A scripted scene behind the hub's own cameras and alerts, on a clock that the test moves."""

from datetime import UTC, datetime, timedelta
from itertools import count

from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.alerts.look_alikes import LookAlikes
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.cameras.signatures import SceneSignatures
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.schemas.records import AlertChange, CameraChange, NewCamera
from plumewatch.hub.settings import AlertTimes
from plumewatch.judgement.judge import Judge
from plumewatch.store.database import open_database
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal
from tests.support.scene import RULES, Scene


class ManagedScene(Scene):
    """It stands in for the workers: each assignment gives it a new watch."""

    most_cameras = 1

    def __init__(self, path, monkeypatch):
        super().__init__()
        self.now, self._numbers, self._seq = datetime(2027, 1, 4, 12, tzinfo=UTC), count(1), 0
        monkeypatch.setattr("plumewatch.clock.Clock.monotonic", lambda _: self.clock())
        monkeypatch.setattr("plumewatch.clock.Clock.now", lambda _: self.now)
        self._folder = DataFolder(path)
        self.journal = Journal(open_database(self._folder.database_url))
        self.reports, self.marks = True, {}
        self.restart()
        self.camera_id = self.cameras.add(NewCamera(name="Yard", url="rtsp://127.0.0.1/a"), "a").id

    def restart(self):
        journal, folder = self.journal, self._folder
        self.alerts = Alerts(
            journal, Archive(folder), AlertTimes(), lambda _, alert: self.watch.review(alert)
        )
        faults, look_alikes = Faults(journal, self.node_of), LookAlikes(journal, None, print)
        self.cameras = Cameras(
            journal, self.alerts, faults, self, SceneSignatures(folder), look_alikes, None
        )
        with journal.write() as tx:
            self.cameras.assignments.place_all(tx, lambda _: True)

    def clock(self):
        """Only `wait` moves it."""
        return self.now.timestamp()

    def look(self, time_s, *detections):
        findings = super().look(time_s, *detections)
        for finding in findings if self.reports else ():
            self.report(finding)
        return findings

    def report(self, finding):
        with self.journal.write() as tx:
            self.alerts.apply(tx, self.cameras.row(self.camera_id), finding, None, **self.marks)

    def wait(self, duration_s):
        """Let this time pass with no look, and then do the hub's tasks."""
        self.now += timedelta(seconds=duration_s)
        for task in (self.cameras.tick, self.alerts.remind, self.alerts.forget_old):
            with self.journal.write() as tx:
                task(tx)

    def set(self, **change):
        self.cameras.change(self.camera_id, CameraChange(**change), "admin")

    def decide(self, alert_id="1", by="guard", **change):
        return self.alerts.change(alert_id, AlertChange(**change), by)

    def events(self):
        """Those since the last call."""
        events = self.journal.events_after(self._seq, 1000)
        self._seq = events[-1].seq if events else self._seq
        return events

    def heard(self):
        return [event.type for event in self.events() if event.type != "alert.updated"]

    def story(self, alert_id="1"):
        return [entry.what for entry in self.alerts.timeline(alert_id)]

    def set_camera(self, assignment):
        self.time_s = 0.0
        self.watch = Judge(RULES, assignment.policy, lambda: str(next(self._numbers)), self.clock)
        for alert in assignment.alerts:
            self.watch.restore(alert)

    def tell(self, _, method, *arguments):
        getattr(self.watch, method)(*arguments)

    def node_of(self, _):
        return None

    remove_camera = is_ready = node_of
