"""One worker for each GPU, or as many as were asked for, and which camera is on which."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from plumewatch.fleet.backend import Listener, Workers
from plumewatch.fleet.supervisor import Supervisor
from plumewatch.vision.devices import usable_cores
from plumewatch.worker.messages import Assignment, Engine, Report, Statistics, WorkerConfig

# After this, the others take its cameras until it is back.
_GIVE_UP_AFTER_S = 10.0


@dataclass
class _Post:
    """One worker's place, whichever process fills it."""

    listener: Listener
    number: int
    holds: Callable[[str], bool]
    problem: str | None = None
    lost_at: float | None = None

    @property
    def down_s(self) -> float:
        lost_at = self.lost_at
        return 0.0 if lost_at is None else time.monotonic() - lost_at

    def on_report(self, report: Report) -> None:
        self.listener.on_report(report)

    def on_statistics(self, statistics: Statistics) -> None:
        self.listener.on_statistics(self.number, statistics)

    def on_worker_ready(self) -> None:
        self.problem = self.lost_at = None
        self.listener.on_worker_ready(self.holds)

    def on_worker_lost(self, message: str, culprit: str | None) -> None:
        self.problem, self.lost_at = message, self.lost_at or time.monotonic()
        self.listener.on_worker_lost(message, culprit)


class Fleet(Workers):
    """A new camera goes to the worker that has the fewest, and stays while that works."""

    most_cameras = 1000

    def __init__(self, config: WorkerConfig, count: int | None, listener: Listener) -> None:
        self._config, self._count, self._listener = config, count, listener
        self._workers: list[Supervisor] = []
        self._posts: list[_Post] = []
        self._homes: dict[str, int] = {}
        self._origins: dict[str, int] = {}
        """The workers that cameras have had to leave."""
        self._lock = threading.Lock()

    @property
    def engine(self) -> Engine:
        return self._workers[0].engine

    @property
    def cores(self) -> int:
        return usable_cores()

    def __len__(self) -> int:
        return len(self._workers)

    def start(self, interrupted: threading.Event) -> None:
        """One after another, so that TensorRT's engine is built once."""
        self._add(replace(self._config, cores=max(1, usable_cores() // (self._count or 1))))
        self._workers[0].launch(interrupted)
        engine = self.engine
        count = self._count or max(engine.gpus, 1)
        others = replace(self._config, device=engine.device, cores=max(1, usable_cores() // count))
        for number in range(1, count):
            self._add(replace(others, gpu=number % max(engine.gpus, 1))).launch(interrupted)
        for worker in self._workers:
            worker.supervise()

    def stop(self) -> None:
        for worker in self._workers:
            worker.stop()

    def problem(self) -> str | None:
        down = (p for w, p in zip(self._workers, self._posts, strict=False) if not w.ready)
        return next((post.problem or "the worker is being restarted" for post in down), None)

    def is_ready(self, camera_id: str) -> bool:
        home = self._homes.get(camera_id)
        return home is not None and self._workers[home].ready

    def set_camera(self, assignment: Assignment, beside: str | None = None) -> None:
        if beside:
            home = self._home(beside)
            with self._lock:
                self._homes[assignment.camera_id] = home
        self._workers[self._home(assignment.camera_id)].call("set_camera", assignment)

    def remove_camera(self, camera_id: str) -> None:
        self.tell(camera_id, "remove_camera")
        with self._lock:
            self._homes.pop(camera_id, None)
            self._origins.pop(camera_id, None)

    def strand(self) -> Collection[str]:
        """Free the cameras of workers that have been down for long, and tell which those are.

        A worker that ended has been killed, so no camera can be watched twice.
        """
        lost = {p.number for p in self._posts if p.down_s > _GIVE_UP_AFTER_S}
        if not any(worker.ready for worker in self._workers):
            return ()
        with self._lock:
            keys = {key for key, home in self._homes.items() if home in lost}
            for key in keys:
                self._origins.setdefault(key, self._homes.pop(key))
        return keys

    def tell(self, camera_id: str, method: str, *arguments: Any) -> Future[Any]:
        return self._workers[self._homes.get(camera_id, 0)].call(method, camera_id, *arguments)

    def ask_any(self, method: str, *arguments: Any, node_label: str | None = None) -> Future[Any]:
        return max(self._workers, key=lambda worker: worker.ready).call(method, *arguments)

    def _add(self, config: WorkerConfig) -> Supervisor:
        number = len(self._workers)
        self._posts.append(_Post(self._listener, number, partial(self._claim, number)))
        self._workers.append(Supervisor(config, self._posts[-1]))
        return self._workers[-1]

    def _claim(self, number: int, camera_id: str) -> bool:
        """Whether a new worker gets this camera. It takes back those that had to leave."""
        if self._origins.get(camera_id) == number:
            self.remove_camera(camera_id)
            with self._lock:
                self._homes[camera_id] = number
        return self._home(camera_id) == number

    def _home(self, camera_id: str) -> int:
        with self._lock:
            if camera_id not in self._homes:
                loads = Counter(self._homes.values())
                self._homes[camera_id] = min(
                    range(len(self._workers)), key=lambda n: (not self._workers[n].ready, loads[n])
                )
            return self._homes[camera_id]
