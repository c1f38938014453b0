"""A hub's workers, on one machine or in a cluster."""

import itertools
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from plumewatch.clock import Clock
from plumewatch.errors import UnavailableError
from plumewatch.fleet.backend import (
    RESTARTING,
    Arguments,
    Backend,
    BackendMessage,
    ClusterState,
    Result,
    SlotJoined,
    SlotLeft,
    Started,
    Superseded,
    refused,
)
from plumewatch.fleet.balancing import WorkerState
from plumewatch.fleet.events import (
    EventQueue,
    FleetStarted,
    WorkerChange,
    WorkerLost,
    WorkerMeasured,
    WorkerReady,
)
from plumewatch.fleet.placement import Placement
from plumewatch.fleet.supervisor import Supervisor, WorkerFailure
from plumewatch.vision.devices import Device
from plumewatch.worker.interface import SLOW_CALLS, WorkerCalls
from plumewatch.worker.messages import Engine, Report, Statistics

log = logging.getLogger(__name__)

STEP_INTERVAL_S = 0.05
_FIRST_NODE_TIMEOUT_S = 12.0
_NO_NODE = "no node of the cluster has a worker ready"


class Fleet:
    """Supervises a back end's slots, routes calls to their workers, and queues their events.

    It has no thread: after `start`, its owner calls `step` every `STEP_INTERVAL_S`.
    """

    def __init__(self, backend: Backend, events: EventQueue, clock: Clock) -> None:
        self._backend, self._events, self._clock = backend, events, clock
        self.most_cameras, self._is_cluster = backend.most_cameras, backend.is_cluster
        self.engine = Engine(Device.AUTO, "no worker is ready", backend.model_name)
        self.placement = Placement(backend, clock)
        self._workers, self._lock = self.placement.workers, self.placement.lock
        self._supervisors: dict[WorkerState, Supervisor] = {}
        self._numbers = itertools.count()
        self.unrecorded_changes = 0
        """How many `WorkerChange` events still wait for `confirm_change`."""
        self._ray_problem = "Ray has not answered yet" if self._is_cluster else None
        self._start_error: BaseException | None = None
        self._has_started = False
        self._last_lost_node: str | None = None

    def __len__(self) -> int:
        return len(self.placement.ready() if self._is_cluster else self._workers)

    @property
    def cores(self) -> int:
        if self._is_cluster:
            return max(sum(worker.slot.cores for worker in self.placement.ready()), 1)
        return max((worker.slot.cores for worker in self._all()), default=1)

    def start(self, interrupted: threading.Event) -> None:
        """Wait for all of one machine's workers, whose failure is raised, or for a cluster's first.

        A cluster that is not there yet is a fault, and no error: it may still be booting.
        """
        self._backend.start(self._on_message)
        deadline = self._clock.monotonic() + _FIRST_NODE_TIMEOUT_S
        self.step()
        while True:
            self.step()
            if self._start_error:
                raise self._start_error
            gives_up = interrupted.is_set() or self._clock.monotonic() > deadline
            if (len(self) or gives_up) if self._is_cluster else not self.problem():
                break
            if interrupted.is_set():
                raise UnavailableError("stopped before the worker was ready")
            # Not `interrupted.wait`: a signal handler that set it could meet its lock held.
            time.sleep(STEP_INTERVAL_S)
        with self._lock:
            self._has_started = True
            self._put_change(FleetStarted())

    def step(self) -> None:
        """Let each supervisor do what is due, and act on what it finds."""
        for worker, supervisor in self._supervisors.copy().items():
            with self._lock:
                match supervisor.step() if worker in self._supervisors else None:
                    case Statistics() as statistics:
                        self.placement.measure(worker, statistics)
                        self._events.put(WorkerMeasured(worker.number, statistics))
                    case Started() as started:
                        self._on_ready(worker, started)
                    case WorkerFailure() as failure:
                        self._on_lost(worker, failure)

    def stop(self) -> None:
        self._backend.stop()

    def problem(self) -> str | None:
        """Why `/readyz` must fail. In a cluster, one node that fails is not enough."""
        if self._is_cluster:
            return self._ray_problem or (None if len(self) else _NO_NODE)
        return next((w.problem or RESTARTING for w in self._all() if not w.is_ready), None)

    def worker_problem(self) -> str | None:
        """Why the fault of a lost worker must last, though its cameras may be watched again."""
        failed = next((w for w in self._all() if w.problem and not w.is_drained), None)
        return _fault_of(failed) if failed else self._ray_problem

    def cluster_problem(self) -> str | None:
        """Why Ray itself cannot be used."""
        return self.problem() if self._is_cluster and self._has_started else None

    def node_of(self, camera_id: str) -> str | None:
        home = self.placement.home_of(camera_id)
        return home.slot.node if home else None

    def confirm_change(self) -> None:
        """Note that the hub has reached a `WorkerChange`, and so every report before it."""
        with self._lock:
            self.unrecorded_changes -= 1

    def place_waiting(self) -> list[str]:
        """Give workers to some cameras that have none. The hub must then assign them anew."""
        with self._lock:
            # Only behind a lost worker's last reports, or a fire that it had seen would open twice.
            return [] if self.unrecorded_changes else self.placement.place_waiting()

    def call(
        self,
        method: Callable[[WorkerCalls, str, *Arguments], Result],
        camera_id: str,
        *arguments: *Arguments,
    ) -> Future[Result]:
        """Call a camera's worker. A change also goes to the one that is taking the camera over."""
        with self._lock:
            camera = self.placement.cameras.get(camera_id)
            if camera and camera.target and method.__name__ not in SLOW_CALLS:
                self._backend.call(camera.target.slot, method, camera_id, *arguments)
            if camera and camera.home:
                return self._backend.call(camera.home.slot, method, camera_id, *arguments)
        if self._is_cluster:
            return refused("no worker has this camera now")
        return refused(RESTARTING if camera else "the camera has no live picture now")

    def call_any(
        self,
        node_label: str | None,
        method: Callable[[WorkerCalls, *Arguments], Result],
        *arguments: *Arguments,
    ) -> Future[Result]:
        """Call the least loaded worker, which in a cluster must have the label."""
        if suited := [w for w in self.placement.ready() if w.suits(node_label)]:
            return self._backend.call(min(suited, key=lambda w: w.share).slot, method, *arguments)
        labelled = f" with {node_label}" if node_label else ""
        return refused(f"no node{labelled} is ready" if self._is_cluster else RESTARTING)

    def _all(self) -> list[WorkerState]:
        return list(self._workers.copy().values())

    def _put_change(self, change: WorkerChange) -> None:
        self.unrecorded_changes += 1
        self._events.put(change)

    def _on_message(self, message: BackendMessage) -> None:
        if isinstance(message, Report):
            self._events.put(message)
            return
        with self._lock:
            match message:
                case SlotJoined(slot):
                    worker = WorkerState(slot, next(self._numbers), self._clock.monotonic())
                    worker.is_drained = slot.node in self.placement.drains
                    self._workers[slot.id] = worker
                    self._supervisors[worker] = Supervisor(slot, self._backend, self._clock)
                case SlotLeft(slot_id):
                    self._remove(self._workers[slot_id], "it has left the cluster")
                case ClusterState(problem, is_lost, refusal):
                    self._ray_problem, self._start_error = problem, refusal
                    for worker in self._all() if is_lost else ():
                        self._remove(worker, "it cannot be reached without Ray")
                case Superseded():
                    self._events.leadership_lost.set()

    def _on_ready(self, worker: WorkerState, started: Started) -> None:
        engine = started.engine
        if self._is_cluster:
            log.info("Node %s runs %s on %s", worker.slot.node, engine.model, engine.device)
        elif not self._has_started:
            log.info("Running %(model)s on %(device)s (%(reason)s)", vars(engine))
        # On one machine, only the first worker chose its device, and can say why.
        if self._is_cluster or self.engine.device is Device.AUTO:
            self.engine = engine
        worker.is_ready, worker.problem, worker.measured_at = True, None, None
        if self._has_started:
            self._put_change(WorkerReady(started.culprit))

    def _on_lost(self, worker: WorkerState, failure: WorkerFailure) -> None:
        if failure.start_error and not (self._has_started or self._is_cluster):
            self._start_error = failure.start_error
            return
        # While one node's fault lasts, that of another is announced all the same.
        node = worker.slot.node
        if is_new := not (worker.problem or self._ray_problem or node == self._last_lost_node):
            self._last_lost_node = node
        if worker.is_ready:
            worker.lost_at = self._clock.monotonic()
        worker.is_ready, worker.problem = False, failure.message
        fault = _fault_of(worker) if worker.cameras or not worker.is_drained else None
        self.placement.vacate(worker)
        self._put_change(WorkerLost(worker.number, fault, is_new, failure.culprit))

    def _remove(self, worker: WorkerState, problem: str) -> None:
        if worker.is_ready:
            self._on_lost(worker, WorkerFailure(problem))
        del self._workers[worker.slot.id], self._supervisors[worker]


def _fault_of(worker: WorkerState) -> str | None:
    return f"node {worker.slot.node}: {worker.problem}" if worker.slot.node else worker.problem
