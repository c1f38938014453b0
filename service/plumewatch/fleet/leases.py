"""Which worker's reports count for each camera, and whether that worker sees it."""

import itertools
from collections.abc import Callable

from plumewatch.fleet.moves import Moves
from plumewatch.fleet.placement import Placement
from plumewatch.worker.messages import Assignment, CameraReport

Describe = Callable[[int], Assignment]
"""Makes a camera's assignment under the given lease."""


class Leases:
    """Gives every assignment a new number, so that a report from before it can be ignored."""

    def __init__(self, placement: Placement) -> None:
        self._placement, self._numbers = placement, itertools.count(1)
        self._leases: dict[str, int] = {}
        self.online: set[str] = set()
        self._deferred: list[CameraReport] = []
        self.moves = Moves(placement, self._take_over)

    def assign(self, describe: Describe) -> None:
        assignment = describe(next(self._numbers))
        self.moves.cancel(assignment.camera_id)
        self._leases[assignment.camera_id] = assignment.lease
        self.online.discard(assignment.camera_id)
        self._placement.set_camera(assignment)

    def move(self, describe: Describe) -> None:
        """Begin a planned move. A blind camera needs no overlap, and is moved at once."""
        assignment = describe(next(self._numbers))
        if assignment.camera_id in self.online:
            self.moves.begin(assignment)
        else:
            self._placement.begin_move(assignment)
            if self._placement.end_move(assignment.camera_id, moved=True):
                self._leases[assignment.camera_id] = assignment.lease

    def withdraw(self, camera_id: str) -> None:
        self.moves.cancel(camera_id)
        self._leases.pop(camera_id, None)
        self.online.discard(camera_id)
        self._placement.remove_camera(camera_id)

    def lease_of(self, camera_id: str) -> int | None:
        return self._leases.get(camera_id)

    def all(self) -> dict[str, int]:
        """The lease of each camera that should be watched."""
        return self._leases.copy()

    def counts(self, report: CameraReport) -> bool:
        self.moves.observe(report, self._leases.get(report.camera_id))
        return self._leases.get(report.camera_id) == report.lease

    def seen(self) -> set[str]:
        return set(filter(self._placement.is_ready, self.online.copy()))

    def unseen(self) -> set[str]:
        """The cameras that should be watched, and are not yet or no longer."""
        return self._leases.keys() - self.seen()

    def take_deferred(self) -> list[CameraReport]:
        """The reports that workers made during a move, of cameras that are now theirs."""
        deferred, self._deferred = self._deferred, []
        return deferred

    def _take_over(self, camera_id: str, lease: int, deferred: list[CameraReport]) -> None:
        self._leases[camera_id] = lease
        self._deferred += deferred
