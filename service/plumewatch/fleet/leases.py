"""Which worker's word counts for each camera, and whether that worker sees it."""

import itertools
from collections.abc import Callable

from plumewatch.fleet.backend import Workers
from plumewatch.fleet.moves import Moves
from plumewatch.worker.messages import Assignment, CameraReport

Describe = Callable[[int], Assignment]
"""A camera as it stands, under a lease."""


class Leases:
    """Every assignment has a new number, so a report from before it can be told and ignored."""

    def __init__(self, workers: Workers) -> None:
        self._workers, self._numbers = workers, itertools.count(1)
        self._leases: dict[str, int] = {}
        self.online: set[str] = set()
        self._unheard: list[CameraReport] = []
        self.moves = Moves(workers, self._take_over)

    def assign(self, describe: Describe) -> None:
        assignment = describe(next(self._numbers))
        self.moves.cancel(assignment.camera_id)
        self._leases[assignment.camera_id] = assignment.lease
        self.online.discard(assignment.camera_id)
        self._workers.set_camera(assignment)

    def move(self, describe: Describe) -> None:
        """One that is blind has no watch to keep up, and is moved at once."""
        assignment = describe(next(self._numbers))
        if assignment.camera_id in self.online:
            self.moves.begin(assignment)
        else:
            self._workers.begin_move(assignment)
            if self._workers.end_move(assignment.camera_id, moved=True):
                self._leases[assignment.camera_id] = assignment.lease

    def withdraw(self, camera_id: str) -> None:
        self.moves.cancel(camera_id)
        self._leases.pop(camera_id, None)
        self.online.discard(camera_id)
        self._workers.remove_camera(camera_id)

    def lease_of(self, camera_id: str) -> int | None:
        return self._leases.get(camera_id)

    def all(self) -> dict[str, int]:
        """The lease of each camera that should be watched."""
        return self._leases.copy()

    def counts(self, report: CameraReport) -> bool:
        self.moves.hear(report, self._leases.get(report.camera_id))
        return self._leases.get(report.camera_id) == report.lease

    def seen(self) -> set[str]:
        return set(filter(self._workers.is_ready, self.online.copy()))

    def unseen(self) -> set[str]:
        """Those that should be watched, and are not yet or no longer."""
        return self._leases.keys() - self.seen()

    def take_unheard(self) -> list[CameraReport]:
        """What workers said of cameras that have since become theirs. It counts now."""
        unheard, self._unheard = self._unheard, []
        return unheard

    def _take_over(self, camera_id: str, lease: int, unheard: list[CameraReport]) -> None:
        self._leases[camera_id] = lease
        self._unheard += unheard
