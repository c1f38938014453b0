"""A scripted scene whose alerts go through the hub's own records, as an operator meets them."""

from itertools import count

import numpy as np

from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.schemas.records import AlertChange
from plumewatch.hub.settings import AlertTimes
from plumewatch.judgement.judge import Judge
from plumewatch.judgement.policy import Policy
from plumewatch.store.database import open_database
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal
from plumewatch.store.tables import CameraRow, utc_now
from plumewatch.vision.pictures import encode_jpeg
from plumewatch.worker.messages import Snapshot
from tests.support.scene import RULES, Scene


class AttendedScene(Scene):
    def __init__(self, path, **policy):
        super().__init__(**policy)
        self.folder = DataFolder(path)
        self.journal = Journal(open_database(self.folder.database_url))
        self.archive = Archive(self.folder)
        self.alerts = Alerts(self.journal, self.archive, AlertTimes(), self._review)
        self.camera = CameraRow(
            id="c", name="Yard", url="file://a.mp4", transport="tcp", paused=False, policy=policy
        )
        self.camera.created_at, self.camera.verify_tls = utc_now(), True
        with self.journal.write() as tx:
            tx.put(self.camera)
        self.alerts.camera_of = {"c": self.camera}.get
        self.reports = True

    def look(self, time_s, *detections):
        findings = super().look(time_s, *detections)
        for finding in findings if self.reports else ():
            jpeg = encode_jpeg(np.full((100, 100, 3), 250, np.uint8))
            snapshot = Snapshot(jpeg, jpeg, detections) if finding.change == "opened" else None
            with self.journal.write() as tx:
                self.alerts.apply(tx, self.camera, finding, snapshot)
            self.archive.await_snapshots(30)
        return findings

    def decide(self, alert_id="1", **change):
        return self.alerts.change(alert_id, AlertChange(**change), "guard")

    def restart(self):
        """Its alerts are numbered from 100."""
        numbers, self.time_s = count(100), 0.0
        self.watch = Judge(
            RULES, Policy(**self.camera.policy), lambda: str(next(numbers)), self.clock
        )
        with self.journal.write() as tx:
            for alert in self.alerts.known_to_worker(tx, "c"):
                self.watch.restore(alert)

    def _review(self, _, alert):
        self.watch.review(alert)
