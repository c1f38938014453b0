"""Drills: a sample fire that is watched beside a camera's own stream, and alarms in its name."""

import uuid
from dataclasses import dataclass
from functools import partial

from plumewatch.assets import SAMPLE_FIRE
from plumewatch.cameras.address import Address
from plumewatch.cameras.source import Source
from plumewatch.errors import ConflictError
from plumewatch.fleet.fleet import Fleet
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.schemas.cameras import Drill, NewDrill
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.policy import Policy
from plumewatch.store.journal import Journal, Transaction
from plumewatch.worker.messages import AlertReport, Assignment, StreamRole, ViewState

# Each costs as much as a burning camera.
MAX_DRILLS = 2


@dataclass
class _Running:
    camera_id: str
    sirens: bool
    ends_at: float
    alert_id: str | None = None


class Drills:
    """The drills that are running. A worker knows each as one more camera, with its own id."""

    def __init__(self, journal: Journal, cameras: Cameras, alerts: Alerts, fleet: Fleet) -> None:
        self._journal, self._cameras, self._alerts, self._fleet = journal, cameras, alerts, fleet
        self._running: dict[str, _Running] = {}

    def all(self) -> list[Drill]:
        now = self._journal.clock.monotonic()
        return [_show(drill, now) for drill in self._running.copy().values()]

    def start(self, camera_id: str, new: NewDrill, by: str) -> Drill:
        with self._journal.write(urgent=True) as tx:
            camera = self._cameras.get(camera_id)
            # A drill that passed here would promise what a real fire would not get.
            if camera.state != "online":
                raise ConflictError("this camera is not being watched, so a fire would go unseen")
            if camera.muted:
                raise ConflictError(f"this camera is muted by its {camera.muted}, and calls nobody")
            if any(drill.camera_id == camera_id for drill in self._running.values()):
                raise ConflictError("a drill is running on this camera already")
            if len(self._running) >= MAX_DRILLS:
                raise ConflictError(f"{MAX_DRILLS} drills are running; wait for one to end")
            tx.audit(by, "camera.drilled", camera_id, "with sirens" if new.sirens else "")
            key = f"drill-{uuid.uuid4().hex}"
            self._running[key] = _Running(camera_id, new.sirens, tx.monotonic_s + new.duration_s)
            # The sample shows another scene, on which the camera's zones would mean nothing.
            policy = Policy(sensitivity=camera.sensitivity, labels=camera.labels)
            source = Source(Address(f"file://{SAMPLE_FIRE.name}"))
            streams, views = {StreamRole.MAIN: source}, (ViewState(policy=policy),)
            self._fleet.placement.set_drill(
                Assignment(key, 0, streams, views, drill=True), camera_id
            )
            return _show(self._running[key], tx.monotonic_s)

    def apply(self, tx: Transaction, report: AlertReport) -> None:
        """Record a drill's one alert. A report of a drill that has ended is dropped."""
        drill, finding = self._running.get(report.camera_id), report.finding
        camera = drill and self._cameras.row(drill.camera_id)
        if drill and camera and finding.change is not Change.ENDED:
            drill.alert_id = drill.alert_id or finding.alert_id
            if finding.alert_id == drill.alert_id:
                self._alerts.apply(
                    tx, camera, finding, report.snapshot, drill=True, sirens=drill.sirens
                )

    def tick(self, tx: Transaction) -> None:
        """End a drill when its time is up or its alert is resolved; and those of an earlier run."""
        for key, drill in list(self._running.items()):
            resolved = drill.alert_id and not self._alerts.is_open(drill.alert_id)
            if resolved or tx.monotonic_s >= drill.ends_at:
                del self._running[key]
                tx.on_commit.append(partial(self._fleet.placement.remove_camera, key))
        self._alerts.close_drills(tx, {drill.alert_id for drill in self._running.values()})


def _show(drill: _Running, now: float) -> Drill:
    return Drill(
        camera_id=drill.camera_id,
        sirens=drill.sirens,
        left_s=round(max(0.0, drill.ends_at - now)),
        alert_id=drill.alert_id,
    )
