"""Which camera is on which worker, and the calls that make it so."""

import threading
from collections import Counter
from collections.abc import Container
from itertools import islice
from statistics import fmean

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.clock import Clock
from plumewatch.fleet import balancing
from plumewatch.fleet.backend import Backend
from plumewatch.fleet.balancing import FIRST_GUESS, CameraLoad, Chooser, WorkerState
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import Assignment, Statistics

# Workers that start together are waited for, or the first would get every camera.
_GATHERING_S = 6.0
# On one machine, cameras wait so long for their own worker before the others take them.
_RESERVED_S = 10.0
# A restarted worker is back sooner, and its cameras need no fault of their own.
_LEFT_OVER_AFTER_S = 8.0
# An alarm waits while the hub writes down so many cameras.
_PLACED_AT_ONCE = 200
_MOVED_AT_ONCE = 100
_FAULTS_AT_ONCE = 100
_MOVES_A_WORKER = 10
_MEASURED_AFTER_SAMPLES = 60
_MOVE_RETRY_S = 300.0


class Placement:
    """Puts each camera on the least loaded worker that has room, and keeps the rest waiting.

    A cluster measures its cameras and moves them with an overlap. One machine does neither, since
    an overlap takes a second connection: a camera leaves its worker only while that is down.
    """

    def __init__(self, backend: Backend, clock: Clock) -> None:
        self._backend, self.clock, self.lock = backend, clock, threading.RLock()
        self.is_cluster = backend.is_cluster
        self.workers: dict[str, WorkerState] = {}
        self.cameras: dict[str, CameraLoad] = {}
        self.drains: frozenset[str] = frozenset()
        self.usual_cost: float | None = None
        """The cores that a camera is taken to need, until it has been measured."""
        self._waiting: dict[CameraLoad, float | None] = {}
        """Since when each camera without a worker has waited; None once that is its fault."""
        self._origins: dict[CameraLoad, WorkerState] = {}
        """The lost worker of one machine to which each camera will return."""
        self._drills: dict[str, WorkerState] = {}

    def ready(self) -> list[WorkerState]:
        return [worker for worker in self.workers.copy().values() if worker.is_ready]

    def home_of(self, camera_id: str) -> WorkerState | None:
        camera = self.cameras.get(camera_id)
        return camera.home if camera else None

    def is_ready(self, camera_id: str) -> bool:
        return self.home_of(camera_id) is not None

    def set_camera(self, assignment: Assignment) -> None:
        key, label = assignment.camera_id, assignment.node_label
        with self.lock:
            cost = self.usual_cost or FIRST_GUESS
            camera = self.cameras.setdefault(key, CameraLoad(key, label, cost))
            if camera.home and not camera.home.suits(label):
                self._settle(camera, None)
            camera.label = label
            # Where room can run out, it goes first to the cameras that wait already.
            must_queue = self.is_cluster and (self._waiting or self._is_gathering())
            if not (camera.home or must_queue or camera in self._waiting):
                camera.settle(Chooser(self.workers.values()).choose(camera))
            if camera.home:
                self._backend.call(camera.home.slot, WorkerCalls.set_camera, assignment)
            else:
                self._waiting[camera] = self._waiting.get(camera) or self.clock.monotonic()

    def set_drill(self, assignment: Assignment, camera_id: str) -> None:
        """Run a drill on the worker of its camera. It ends with that worker."""
        with self.lock:
            if home := self.home_of(camera_id):
                self._drills[assignment.camera_id] = home
                self._backend.call(home.slot, WorkerCalls.set_camera, assignment)

    def remove_camera(self, camera_id: str) -> None:
        with self.lock:
            if home := self._drills.pop(camera_id, None):
                self._backend.call(home.slot, WorkerCalls.remove_camera, camera_id)
            if camera := self.cameras.pop(camera_id, None):
                self._settle(camera, None)
                self._waiting.pop(camera, None)
                self._origins.pop(camera, None)

    def vacate(self, worker: WorkerState) -> None:
        """Take its cameras from a worker that is lost, and end the moves to it and from it."""
        for camera in list(worker.cameras):
            self._settle(camera, None if camera.home is worker else camera.home)
            if not camera.home:
                self._waiting[camera] = self.clock.monotonic()
                if not self.is_cluster:
                    self._origins.setdefault(camera, worker)

    def place_waiting(self) -> list[str]:
        """Give workers to some of the cameras that wait, and list those."""
        placed = [camera for camera, origin in self._origins.items() if origin.is_ready]
        del placed[_PLACED_AT_ONCE:]
        for camera in placed:
            self._settle(camera, self._origins.pop(camera))
        if not (placed or self._is_gathering()):
            since = self.clock.monotonic() - _RESERVED_S
            reserved = {camera for camera, o in self._origins.items() if o.lost_at > since}
            free = (camera for camera in self._waiting if camera not in reserved)
            placed += islice(balancing.place(free, self.workers.values()), _PLACED_AT_ONCE)
        for camera in placed:
            self._waiting.pop(camera, None)
        return [camera.id for camera in placed]

    def left_over(self) -> dict[str, Fault]:
        """The cameras for which there has turned out to be no room, since the last call."""
        with self.lock:
            before, ready = self.clock.monotonic() - _LEFT_OVER_AFTER_S, self.ready()
            if not ready:
                # The service's one fault speaks for every camera.
                return {}
            chooser = Chooser(ready)
            due = (camera for camera, since in self._waiting.items() if since and since < before)
            cameras = [c for c in islice(due, _FAULTS_AT_ONCE) if not chooser.choose(c)]
            self._waiting |= dict.fromkeys(cameras)
            return {c.id: Fault(Reason.NO_WORKER, self.why_no_room(c, "node")) for c in cameras}

    def why_no_room(self, camera: CameraLoad, node: str) -> str:
        """Why no worker takes a camera, with `node` as the words for one that might."""
        node += f" with the label {camera.label}" if camera.label else ""
        exists = any(w.is_open and w.suits(camera.label) for w in self.workers.values())
        return f"every {node} is full" if exists else f"no {node} is ready"

    def measure(self, worker: WorkerState, statistics: Statistics) -> None:
        """Learn what quiet cameras cost, and drop the counts of those that are not the worker's."""
        if not self.is_cluster:
            return
        costs = balancing.measure_costs(worker, statistics, self.clock.monotonic())
        for key, cost in costs.items():
            camera, mode = self.cameras.get(key), statistics.modes.get(key)
            if not (camera and camera.home is worker):
                # On its way here, it is still counted where it comes from.
                statistics.cameras.pop(key, None)
                statistics.modes.pop(key, None)
            elif mode and (mode.watching or mode.decoder):
                camera.is_watching = mode.watching
                if not mode.watching:
                    camera.learn(cost)

    def measured_cost(self) -> float | None:
        """The mean cost of the cameras that have been measured."""
        costs = [
            c.cost for c in self.cameras.copy().values() if c.samples > _MEASURED_AFTER_SAMPLES
        ]
        return fmean(costs) if costs else None

    def set_drains(self, names: frozenset[str]) -> None:
        """Have these nodes take no camera, and give up those that they have."""
        with self.lock:
            self.drains = names
            for worker in self.workers.values():
                worker.is_drained = worker.slot.node in names
            for camera in self.cameras.values():
                camera.move_failure = None
                if camera.target and camera.target.is_drained:
                    self._settle(camera, camera.home)

    def plan_moves(self, online: Container[str]) -> list[str]:
        """The cameras that another worker should take. Each needs `begin_move` and `end_move`.

        One that is not `online` cannot be tried on the other, so it leaves only a drained node.
        """
        now, leaving = self.clock.monotonic(), Counter[WorkerState | None]()

        def may_move(camera: CameraLoad, must: bool) -> bool:
            if camera.home and camera.home not in leaving:
                leaving[camera.home] = sum(bool(other.target) for other in camera.home.cameras)
            if camera.move_failure and now >= camera.retry_move_at:
                camera.move_failure = None
            is_idle = must or (camera.id in online and not camera.is_watching)
            return is_idle and not camera.move_failure and leaving[camera.home] < _MOVES_A_WORKER

        planned = []
        with self.lock:
            workers = self.ready() if self.is_cluster else []
            moves = balancing.plan_moves(workers, self._waiting, may_move)
            for camera in islice(moves, _MOVED_AT_ONCE):
                leaving[camera.home] += 1
                planned.append(camera.id)
        return planned

    def begin_move(self, assignment: Assignment) -> None:
        """Have the other worker watch the camera too."""
        with self.lock:
            if target := self.cameras[assignment.camera_id].target:
                self._backend.call(target.slot, WorkerCalls.set_camera, assignment)

    def is_moving(self, camera_id: str) -> bool:
        """Whether a move is under way. One ends by itself when either worker is lost."""
        camera = self.cameras.get(camera_id)
        return bool(camera and camera.target)

    def end_move(self, camera_id: str, *, moved: bool, failure: str | None = None) -> bool:
        """Leave a camera with one of its two workers. True if that is the new one."""
        with self.lock:
            camera = self.cameras.get(camera_id)
            if not (camera and camera.target):
                return False
            self._settle(camera, camera.target if moved else camera.home)
            camera.move_failure = failure
            camera.retry_move_at = self.clock.monotonic() + _MOVE_RETRY_S
            return moved

    def _settle(self, camera: CameraLoad, home: WorkerState | None) -> None:
        """Leave a camera with this worker alone, and have any other stop watching it."""
        for worker in (camera.home, camera.target):
            if worker and worker is not home and worker.is_ready:
                self._backend.call(worker.slot, WorkerCalls.remove_camera, camera.id)
        camera.settle(home)

    def _is_gathering(self) -> bool:
        since = self.clock.monotonic() - _GATHERING_S
        if not any(w.is_starting and w.joined_at > since for w in self.workers.values()):
            return False
        return all(waited is not None and waited >= since for waited in self._waiting.values())
