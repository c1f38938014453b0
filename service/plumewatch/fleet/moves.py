"""Handing a camera from one worker to another with no gap, and no second alert.

Both watch it for a while, and only the old one counts. The first to raise or escalate an alert
keeps the camera, since the other has not heard of that alert and would raise it again.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from plumewatch.fleet.backend import Workers
from plumewatch.judgement.episodes import Change
from plumewatch.worker.messages import AlertReport, Assignment, CameraReport, HealthReport

# The new worker has a clip's lead-in by then, and the old has finished the clips that it began.
OVERLAP_S = 11.0
# A lookout may give its first frame after minutes. A camera that fails says so long before.
_PATIENCE_S = 300.0


@dataclass
class _Move:
    lease: int
    began_at: float
    seeing_since: float | None = None
    unheard: dict[object, CameraReport] = field(default_factory=dict)
    """The latest of each kind that the new worker will not say again."""


class Moves:
    def __init__(
        self, workers: Workers, on_moved: Callable[[str, int, list[CameraReport]], object]
    ) -> None:
        """`on_moved` gets the camera, the lease that now counts, and its unheard reports."""
        self._workers, self._on_moved = workers, on_moved
        self._moves: dict[str, _Move] = {}

    def begin(self, assignment: Assignment) -> None:
        self._moves[assignment.camera_id] = _Move(assignment.lease, time.monotonic())
        self._workers.begin_move(assignment)

    def cancel(self, camera_id: str, failure: str | None = None) -> None:
        if self._moves.pop(camera_id, None):
            self._workers.end_move(camera_id, moved=False, failure=failure)

    def hear(self, report: CameraReport, lease: int | None) -> None:
        """Call it before the report's lease is checked against `lease`, the one that counts."""
        if not (move := self._moves.get(report.camera_id)):
            return
        alarms = isinstance(report, AlertReport) and report.finding.change in (
            Change.OPENED,
            Change.ESCALATED,
        )
        if alarms and report.lease == lease:
            self.cancel(report.camera_id)
        elif report.lease != move.lease:
            return
        elif alarms:
            self._finish(report.camera_id)
        elif isinstance(report, HealthReport) and report.fault:
            self.cancel(report.camera_id, report.fault.message)
        elif isinstance(report, HealthReport):
            move.seeing_since, move.unheard[HealthReport] = time.monotonic(), report
        elif not isinstance(report, AlertReport):
            move.unheard[type(report)] = report
        elif report.finding.change is Change.ENDED:
            move.unheard[report.finding.alert_id] = report

    def tick(self) -> None:
        now = time.monotonic()
        for camera_id, move in list(self._moves.items()):
            if not self._workers.is_moving(camera_id):
                self.cancel(camera_id)
            elif move.seeing_since is None:
                if now - move.began_at > _PATIENCE_S:
                    self.cancel(camera_id, "no picture came")
            elif now - move.seeing_since >= OVERLAP_S:
                self._finish(camera_id)

    def _finish(self, camera_id: str) -> None:
        move = self._moves.pop(camera_id)
        if self._workers.end_move(camera_id, moved=True):
            self._on_moved(camera_id, move.lease, list(move.unheard.values()))
