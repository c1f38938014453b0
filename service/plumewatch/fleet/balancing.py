"""Which worker should have which camera, by what each is measured to cost. No I/O and no clock."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from plumewatch.fleet.backend import WorkerSlot
from plumewatch.worker.messages import Statistics

# The rest of a worker's cores is for the cameras that see something, which cost nine times as much.
FILL = 0.7
# Until the site's own cameras have been measured: what a 1080p one costs.
FIRST_GUESS = 0.03
_LEAST_COST = 0.002
# A move connects to the camera twice, so a smaller difference between two workers is left alone.
_WORTH_MOVING = 0.05
# The weight of one second's measurement, once there have been enough.
_SLOWEST_LEARNING = 1 / 120
# A camera's first measurements are ignored, since it connects and catches up then.
_UNSETTLED_SAMPLES = 3
# The CPU time that receiving a frame takes.
_PACKET_S = 0.0003


@dataclass(eq=False)
class WorkerState:
    """What the hub knows of one slot: whether a worker is ready in it, and its cameras."""

    slot: WorkerSlot
    number: int = 0
    joined_at: float = 0.0
    is_ready: bool = False
    is_drained: bool = False
    problem: str | None = None
    """Why its last worker was lost, until another is ready."""
    lost_at: float = 0.0
    measured_at: float | None = None
    cameras: set["CameraLoad"] = field(default_factory=set)
    """Its cameras, with those that are moving to it."""
    load: float = 0.0
    """The sum of its cameras' costs, in cores."""

    @property
    def is_open(self) -> bool:
        return self.is_ready and not self.is_drained

    @property
    def is_starting(self) -> bool:
        return not (self.is_ready or self.problem)

    @property
    def share(self) -> float:
        return self.load / self.slot.cores

    def suits(self, label: str | None) -> bool:
        """Whether it may have a camera with this node label, which one machine ignores."""
        return label is None or self.slot.node is None or label in self.slot.labels

    def has_room(self, cost: float) -> bool:
        """Whether a camera of this cost fits. However dear it is, it fits an empty worker."""
        if self.slot.most_cameras is None or not self.cameras:
            return True
        fits = self.load + cost <= FILL * self.slot.cores
        return fits and len(self.cameras) < self.slot.most_cameras


@dataclass(eq=False, slots=True)
class CameraLoad:
    """A camera's cost and its worker. While it moves, it counts in `home` and in `target`."""

    id: str
    label: str | None
    cost: float = FIRST_GUESS
    """The cores that it needs while it is quiet."""
    home: WorkerState | None = None
    target: WorkerState | None = None
    samples: int = 0
    is_watching: bool = False
    """Whether it is in the mode `watch`, in which only a drain moves it."""
    move_failure: str | None = None
    """Why its last move failed, until that is tried again."""
    retry_move_at: float = 0.0

    def settle(self, home: WorkerState | None, target: WorkerState | None = None) -> None:
        before, after = {self.home, self.target}, {home, target}
        for old in filter(None, before - after):
            old.cameras.remove(self)
            old.load -= self.cost
        for new in filter(None, after - before):
            new.cameras.add(self)
            new.load += self.cost
        self.home, self.target = home, target

    def learn(self, cost: float) -> None:
        """Add a measurement to the running mean, in which the guess weighs as ten samples."""
        self.samples += 1
        if self.samples > _UNSETTLED_SAMPLES:
            rate = max(1 / (self.samples + 10), _SLOWEST_LEARNING)
            change = max(self.cost + rate * (cost - self.cost), _LEAST_COST) - self.cost
            self.cost += change
            for worker in filter(None, (self.home, self.target)):
                worker.load += change


def measure_costs(worker: WorkerState, statistics: Statistics, now: float) -> dict[str, float]:
    """The worker's cores in use, shared among its cameras by their decoding and their looks."""
    before, worker.measured_at = worker.measured_at, now
    if before is None or now <= before:
        return {}
    inference_s = sum(statistics.stage_times_s.get("inference", ()))
    # A GPU that is busy all the time counts as all of the worker's cores.
    used_s = max(statistics.cpu_s, inference_s * worker.slot.cores * worker.slot.gpus)
    look_s = inference_s / max(sum(statistics.batch_sizes), 1)
    weights = dict.fromkeys(statistics.modes, 0.0) | {
        key: counts.decoding_us / 1e6 + counts.analysed * look_s + counts.received * _PACKET_S
        for key, counts in statistics.cameras.items()
    }
    scale = used_s / max(now - before, 1.0) / (sum(weights.values()) or 1)
    return {key: weight * scale for key, weight in weights.items()}


class Chooser:
    """Gives the emptiest suitable worker again and again, without looking at all each time."""

    def __init__(self, workers: Iterable[WorkerState]) -> None:
        self._workers = [worker for worker in workers if worker.is_open]
        self._heaps: dict[str | None, list[tuple[float, int]]] = {}

    def choose(self, camera: CameraLoad) -> WorkerState | None:
        if camera.label not in self._heaps:
            suited = [(w.share, n) for n, w in enumerate(self._workers) if w.suits(camera.label)]
            self._heaps[camera.label] = sorted(suited)
        heap, passed, chosen = self._heaps[camera.label], [], None
        while heap and not chosen:
            share, number = heapq.heappop(heap)
            worker = self._workers[number]
            if share != worker.share:
                heapq.heappush(heap, (worker.share, number))
            elif worker.has_room(_LEAST_COST):
                passed.append((share, number))
                if worker.has_room(camera.cost) and worker is not camera.home:
                    chosen = worker
        for entry in passed:
            heapq.heappush(heap, entry)
        return chosen


def place(waiting: Iterable[CameraLoad], workers: Iterable[WorkerState]) -> Iterator[CameraLoad]:
    """Give cameras homes, and yield those that got one. Those with a node label go first."""
    chooser, too_dear = Chooser(workers), dict[str | None, float]()
    for camera in sorted(waiting, key=lambda camera: camera.label is None):
        if camera.cost < too_dear.get(camera.label, math.inf):
            if home := chooser.choose(camera):
                camera.settle(home)
                yield camera
            else:
                too_dear[camera.label] = camera.cost


def plan_moves(
    workers: Collection[WorkerState],
    waiting: Iterable[CameraLoad],
    may_move: Callable[[CameraLoad, bool], bool],
) -> Iterator[CameraLoad]:
    """Give a target to each camera of these ready workers that should move, and yield it.

    Cameras move to finish a drain, to even out the load, or to make room for a labelled one.
    """
    wanted = Counter(camera.label for camera in waiting if camera.label)
    anywhere = Chooser(workers)
    # Room for which a labelled camera waits is given away only to finish a drain.
    unwanted = Chooser(worker for worker in workers if not wanted.keys() & worker.slot.labels)
    emptiest = min((worker.share for worker in workers if worker.is_open), default=math.inf)
    for worker in sorted(workers, key=lambda worker: (not worker.is_drained, -worker.share)):
        is_drained, needed = worker.is_drained, sum(wanted[label] for label in worker.slot.labels)
        if not (is_drained or needed or worker.share - emptiest > _WORTH_MOVING):
            continue
        leaving = [camera for camera in worker.cameras if camera.target and camera.home is worker]
        load, room = worker.load - sum(camera.cost for camera in leaving), len(leaving)
        for camera in sorted(worker.cameras, key=lambda c: (c.label is not None, c.id)):
            if camera.target or not may_move(camera, is_drained):
                continue
            if not (target := (anywhere if is_drained else unwanted).choose(camera)):
                continue
            makes_way = camera.label is None and needed > room
            gain = load / worker.slot.cores - (target.load + camera.cost) / target.slot.cores
            stays_fuller = (load - camera.cost) / worker.slot.cores >= target.share
            if is_drained or makes_way or (gain > _WORTH_MOVING / 2 and stays_fuller):
                camera.settle(worker, target)
                load, room = load - camera.cost, room + 1
                yield camera
