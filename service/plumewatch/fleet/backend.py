"""The seam between a hub and its workers, whether they are its own children or a cluster's."""

import threading
from collections.abc import Callable, Collection, Container, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

from plumewatch.cameras.faults import Fault
from plumewatch.fleet.events import (
    CameraCrashed,
    EventQueue,
    WorkerGone,
    WorkerLost,
    WorkerMeasured,
    WorkerReady,
)
from plumewatch.records import Record
from plumewatch.worker.messages import Assignment, Engine, Statistics, WorkerConfig


class Node(Record):
    name: str
    state: Literal["starting", "ready", "fault", "draining", "drained"]
    """One that is `drained` has no camera, and can be stopped."""
    problem: str | None = None
    labels: tuple[str, ...] = ()
    workers: int = 0
    cores: float = 0
    cores_used: float = 0
    """What its cameras cost while they are quiet, as measured."""
    cameras: int = 0


class Listener:
    """Puts what the workers say on the queue."""

    def __init__(self, events: EventQueue) -> None:
        self.on_report, self._put, self.step_down = (
            events.put,
            events.put,
            events.leadership_lost.set,
        )

    def on_statistics(self, worker: int, statistics: Statistics) -> None:
        self._put(WorkerMeasured(worker, statistics))

    def on_worker_ready(self, is_its: Callable[[str], bool]) -> None:
        self._put(WorkerReady(is_its))

    def on_worker_lost(self, message: str, culprit: str | None, *, anew: bool = False) -> None:
        self._put(WorkerLost(message, anew))
        if culprit:
            self.on_culprit(culprit)

    def on_culprit(self, camera_id: str) -> None:
        self._put(CameraCrashed(camera_id))

    def on_worker_gone(self, worker: int) -> None:
        self._put(WorkerGone(worker))


@dataclass(frozen=True)
class LeaderTerm:
    """Of hubs that share a database, the one with the highest `term` has the workers."""

    site: int
    term: int


class Workers:
    """The methods that have a body here concern a cluster alone."""

    most_cameras: int
    usual_cost: float | None = None
    """The cores that a camera is taken to need, until it has been measured."""

    @property
    def engine(self) -> Engine:
        raise NotImplementedError

    @property
    def cores(self) -> int:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def start(self, interrupted: threading.Event) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def problem(self) -> str | None:
        """Why `/readyz` must fail."""
        raise NotImplementedError

    def is_ready(self, camera_id: str) -> bool:
        raise NotImplementedError

    def set_camera(self, assignment: Assignment, beside: str | None = None) -> None:
        """With `beside`, on the same worker as that camera."""
        raise NotImplementedError

    def remove_camera(self, camera_id: str) -> None:
        raise NotImplementedError

    def strand(self) -> Collection[str]:
        """The cameras that have lost their worker, and should now be set again."""
        raise NotImplementedError

    def tell(self, camera_id: str, method: str, *arguments: Any) -> Future[Any]:
        """Call a method that takes a camera's id first."""
        raise NotImplementedError

    def ask_any(self, method: str, *arguments: Any, node_label: str | None = None) -> Future[Any]:
        raise NotImplementedError

    def worker_problem(self) -> str | None:
        """Why the fault of a lost worker must stand, though its cameras may be watched again."""
        return self.problem()

    def cluster_problem(self) -> str | None:
        """Why Ray itself cannot be used."""
        return None

    def left_over(self) -> Mapping[str, Fault]:
        """The cameras for which there has turned out to be no worker, since the last call."""
        return {}

    def node_of(self, camera_id: str) -> str | None:
        return None

    def nodes(self) -> list[Node]:
        return []

    def measured_cost(self) -> float | None:
        """The mean of the cameras that have been measured."""
        return None

    def set_drains(self, names: Collection[str]) -> None:
        """These nodes get no camera, and give up those that they have."""

    def plan_moves(self, seen: Container[str]) -> Collection[str]:
        """Cameras that another worker should take. Each needs a `begin_move` and an `end_move`.

        One that is not `seen` cannot be tried on the other, so it leaves only a drained node.
        """
        return ()

    def begin_move(self, assignment: Assignment) -> None:
        """Have the other worker watch it too."""

    def end_move(self, camera_id: str, *, moved: bool, failure: str | None = None) -> bool:
        """One of the two lets go; true if the new one has it. A `failure` is not soon repeated."""
        return False

    def is_moving(self, camera_id: str) -> bool:
        """It stops being so by itself when either worker is lost."""
        return False


MakeWorkers = Callable[[WorkerConfig, Listener, LeaderTerm], Workers]
