"""A scripted scene in front of a real judge, which plays the worker of an in-process hub."""

import time
from itertools import count

from plumewatch.hub.schemas.alerts import AlertChange
from plumewatch.hub.schemas.cameras import CameraChange
from plumewatch.judgement.judge import Judge
from tests.support.scene import RULES, Scene
from tests.unit.hub.played import Site

_PATIENCE_S = 30


class ManagedScene(Scene):
    """Each assignment gives it a new judge, as a worker would. Only `wait` moves the clock."""

    def __init__(self, site: Site, **settings):
        self.site, self._numbers, self._seq = site, count(1), 0
        super().__init__()
        self.reports, self.marks = True, {}
        self._assignment = self._begin = None
        self.camera_id = site.add(url="rtsp://127.0.0.1/a", **settings)
        self._follow_hub()

    @property
    def alerts(self):
        return self.site.hub.alerts

    @property
    def cameras(self):
        return self.site.hub.cameras

    @property
    def journal(self):
        return self.site.hub.journal

    def clock(self):
        return self.site.clock.monotonic()

    def show(self, duration_s, *detections):
        self._follow_hub()
        # One commit for all of its looks.
        with self.journal.batch(time.monotonic()) as self._begin:
            changes = super().show(duration_s, *detections)
        self._begin = None
        self.journal.retry(_PATIENCE_S)
        return changes

    def look(self, time_s, *detections):
        findings = super().look(time_s, *detections)
        for finding in findings if self.reports else ():
            self.report(finding, self.snapshot(finding, detections))
        return findings

    def snapshot(self, finding, detections):
        return None

    def report(self, finding, snapshot=None):
        with (self._begin or self.journal.write)() as tx:
            self.alerts.apply(tx, self.cameras.row(self.camera_id), finding, snapshot, **self.marks)
        self._pass_calls_on()

    def wait(self, duration_s):
        """Let this time pass with no look, and then have the hub do its periodic tasks."""
        self.site.advance(duration_s, duration_s)
        self._follow_hub()

    def restart(self):
        self.site.restart()
        self._follow_hub()

    def set(self, **change):
        self.cameras.change(self.camera_id, CameraChange(**change), "admin")
        self._follow_hub()

    def decide(self, alert_id="1", by="guard", **change):
        alert = self.site.hub.change_alert(alert_id, AlertChange(**change), by)
        self.journal.retry(_PATIENCE_S)
        self._follow_hub()
        return alert

    def events(self):
        """The events about the camera and its alerts since the last call."""
        events = self.journal.events_after(self._seq, 1000)
        self._seq = events[-1].seq if events else self._seq
        return [event for event in events if not event.type.startswith("service.")]

    def heard(self):
        return [event.type for event in self.events() if event.type != "alert.updated"]

    def story(self, alert_id="1"):
        return [entry.what for entry in self.alerts.timeline(alert_id)]

    def _follow_hub(self):
        assignment = self.site.worker.assignments.get(self.camera_id)
        if assignment and assignment is not self._assignment:
            self._assignment, (view,), self.time_s = assignment, assignment.views, 0.0
            self.site.worker.calls.clear()
            self.judge = Judge(RULES, view.policy, lambda: str(next(self._numbers)), self.clock)
            for alert in view.alerts:
                self.judge.review(alert)
            self.site.report_health(self.camera_id)
        self._pass_calls_on()

    def _pass_calls_on(self):
        calls = self.site.worker.calls
        while calls:
            _, method, argument = calls.pop(0)
            getattr(self.judge, "review" if method == "review_alert" else method)(argument)
