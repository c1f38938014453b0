"""Which worker's reports count for each camera, and handing a camera over with no gap.

During a move both workers watch the camera, and only the old one counts. The first to raise or
escalate an alert keeps the camera, since the other does not know that alert and would repeat it.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from plumewatch.fleet.placement import Placement
from plumewatch.judgement.episodes import Change
from plumewatch.worker.messages import AlertReport, Assignment, CameraReport, HealthReport

# The new worker has a clip's lead-in by then, and the old has finished the clips that it began.
_OVERLAP_S = 11.0
# A lookout may give its first frame after minutes. A camera that fails says so long before.
_FIRST_FRAME_TIMEOUT_S = 300.0
_ALARMS = (Change.OPENED, Change.ESCALATED)

Describe = Callable[[int], Assignment]
"""Makes a camera's assignment under the given lease."""


@dataclass
class _Move:
    lease: int
    began_at: float
    seeing_since: float | None = None
    deferred: dict[object, CameraReport] = field(default_factory=dict)
    """The new worker's latest report of each kind, which counts once it has the camera."""


class Leases:
    """Gives every assignment a new number, so that a report from before it can be ignored."""

    def __init__(self, placement: Placement) -> None:
        self._placement, self._clock, self._numbers = placement, placement.clock, itertools.count(1)
        self._leases: dict[str, int] = {}
        self.online: set[str] = set()
        self._moves: dict[str, _Move] = {}
        self._deferred: list[CameraReport] = []

    def assign(self, describe: Describe) -> None:
        assignment = describe(next(self._numbers))
        self._cancel_move(assignment.camera_id)
        self._leases[assignment.camera_id] = assignment.lease
        self.online.discard(assignment.camera_id)
        self._placement.set_camera(assignment)

    def move(self, describe: Describe) -> None:
        """Begin a planned move. A blind camera needs no overlap, and is moved at once."""
        assignment = describe(next(self._numbers))
        self._moves[assignment.camera_id] = _Move(assignment.lease, self._clock.monotonic())
        self._placement.begin_move(assignment)
        if assignment.camera_id not in self.online:
            self._finish_move(assignment.camera_id)

    def withdraw(self, camera_id: str) -> None:
        self._cancel_move(camera_id)
        self._leases.pop(camera_id, None)
        self.online.discard(camera_id)
        self._placement.remove_camera(camera_id)

    def lease_of(self, camera_id: str) -> int | None:
        return self._leases.get(camera_id)

    def all(self) -> dict[str, int]:
        """The lease of each camera that should be watched."""
        return self._leases.copy()

    def counts(self, report: CameraReport) -> bool:
        """Whether a report is from the camera's worker, once it has advanced the camera's move."""
        if move := self._moves.get(report.camera_id):
            self._advance_move(move, report)
        return self._leases.get(report.camera_id) == report.lease

    def seen(self) -> set[str]:
        """The cameras whose frames are being analysed."""
        return set(filter(self._placement.is_ready, self.online.copy()))

    def unseen(self) -> set[str]:
        """The cameras that should be watched, and are not yet or no longer."""
        return self._leases.keys() - self.seen()

    def take_deferred(self) -> list[CameraReport]:
        """The reports that workers made during a move, of cameras that are now theirs."""
        deferred, self._deferred = self._deferred, []
        return deferred

    def tick(self) -> None:
        """End the moves whose overlap is over, and those that cannot succeed."""
        now = self._clock.monotonic()
        for camera_id, move in list(self._moves.items()):
            if not self._placement.is_moving(camera_id):
                self._cancel_move(camera_id)
            elif move.seeing_since is None:
                if now - move.began_at > _FIRST_FRAME_TIMEOUT_S:
                    self._cancel_move(camera_id, "no picture came")
            elif now - move.seeing_since >= _OVERLAP_S:
                self._finish_move(camera_id)

    def _advance_move(self, move: _Move, report: CameraReport) -> None:
        alarms = isinstance(report, AlertReport) and report.finding.change in _ALARMS
        if alarms and report.lease == self._leases.get(report.camera_id):
            self._cancel_move(report.camera_id)
        elif report.lease != move.lease:
            return
        elif alarms:
            self._finish_move(report.camera_id)
        elif isinstance(report, HealthReport) and report.fault:
            self._cancel_move(report.camera_id, report.fault.message)
        elif isinstance(report, HealthReport):
            move.seeing_since, move.deferred[HealthReport] = self._clock.monotonic(), report
        elif not isinstance(report, AlertReport):
            move.deferred[type(report)] = report
        elif report.finding.change is Change.ENDED:
            move.deferred[report.finding.alert_id] = report

    def _cancel_move(self, camera_id: str, failure: str | None = None) -> None:
        if self._moves.pop(camera_id, None):
            self._placement.end_move(camera_id, moved=False, failure=failure)

    def _finish_move(self, camera_id: str) -> None:
        move = self._moves.pop(camera_id)
        if self._placement.end_move(camera_id, moved=True):
            self._leases[camera_id] = move.lease
            self._deferred += move.deferred.values()
