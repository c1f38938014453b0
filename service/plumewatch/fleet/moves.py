"""Handing a camera from one worker to another with no gap, and no second alert.

Both watch it for a while, and only the old one counts. The first to raise or escalate an alert
keeps the camera, since the other has not heard of that alert and would raise it again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from plumewatch.fleet.placement import Placement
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
    deferred: dict[object, CameraReport] = field(default_factory=dict)
    """The new worker's latest report of each kind, which counts once it has the camera."""


class Moves:
    """The hand-overs that are under way."""

    def __init__(
        self, placement: Placement, on_moved: Callable[[str, int, list[CameraReport]], object]
    ) -> None:
        """`on_moved` gets the camera, the lease that now counts, and its deferred reports."""
        self._placement, self._clock, self._on_moved = placement, placement.clock, on_moved
        self._moves: dict[str, _Move] = {}

    def begin(self, assignment: Assignment) -> None:
        self._moves[assignment.camera_id] = _Move(assignment.lease, self._clock.monotonic())
        self._placement.begin_move(assignment)

    def cancel(self, camera_id: str, failure: str | None = None) -> None:
        if self._moves.pop(camera_id, None):
            self._placement.end_move(camera_id, moved=False, failure=failure)

    def observe(self, report: CameraReport, lease: int | None) -> None:
        """Let a report advance its camera's move, before it is checked against today's `lease`."""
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
            move.seeing_since, move.deferred[HealthReport] = self._clock.monotonic(), report
        elif not isinstance(report, AlertReport):
            move.deferred[type(report)] = report
        elif report.finding.change is Change.ENDED:
            move.deferred[report.finding.alert_id] = report

    def tick(self) -> None:
        now = self._clock.monotonic()
        for camera_id, move in list(self._moves.items()):
            if not self._placement.is_moving(camera_id):
                self.cancel(camera_id)
            elif move.seeing_since is None:
                if now - move.began_at > _PATIENCE_S:
                    self.cancel(camera_id, "no picture came")
            elif now - move.seeing_since >= OVERLAP_S:
                self._finish(camera_id)

    def _finish(self, camera_id: str) -> None:
        move = self._moves.pop(camera_id)
        if self._placement.end_move(camera_id, moved=True):
            self._on_moved(camera_id, move.lease, list(move.deferred.values()))
