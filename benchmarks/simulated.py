"""A hub whose cluster is played by one process, which sends what real workers would."""

import heapq
import itertools
import math
import os
import random
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from plumewatch.api.server import open_service
from plumewatch.cluster.backend import RayBackend
from plumewatch.cluster.settings import ClusterSettings
from plumewatch.fleet.backend import ClusterState, Ended, SlotJoined, Started, WorkerSlot
from plumewatch.hub.settings import Settings
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.logs import configure_logging
from plumewatch.vision.devices import Device
from plumewatch.worker import messages
from plumewatch.worker.server import as_child
from plumewatch.worker.wire import Call, Reply

CAMERAS_A_WORKER = 80
FIRES_A_SECOND = 5
_CORE_SHARE = 0.027
_FPS = 25
_SIGNATURE_INTERVAL_S = 600
_BURNS_S = 2.0
_STAGES = ("decode", "scale", "queue", "inference", "nms", "judge")
_SUBJECT = Subject(0.6, (0.4, 0.4, 0.6, 0.6), ())
_BASELINE = Baseline.of(_SUBJECT)
_SNAPSHOT = messages.Snapshot(bytes(200_000), bytes(200_000), ())


class _Cluster:
    def __init__(self, send: Callable[[object], None], workers: int) -> None:
        self._send, self._random = send, random.Random(0)
        self._slots: dict[str, dict[str, int]] = {str(number): {} for number in range(workers)}
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._burning: dict[str, tuple[Finding, ...]] = {}
        self._order = itertools.count()

    def run(self, pipe: Connection) -> None:
        for name in self._slots:
            node = f"node-{int(name) // 4}"
            self._send(SlotJoined(WorkerSlot(name, 4, node=node, most_cameras=190)))
        self._send(ClusterState(None))
        self._after(1, self._ignite)
        while True:
            if self._due[0][0] <= time.monotonic():
                heapq.heappop(self._due)[2]()
            elif pipe.poll(self._due[0][0] - time.monotonic()):
                call = pipe.recv()
                self._send(Reply(call.number, self._answer(call)))

    def _answer(self, call: Call) -> object:
        cameras, argument = self._slots[call.arguments[0]], call.arguments[-1]
        match call.method:
            case "launch":
                return Started(messages.Engine(Device.CPU, "simulated", "none"))
            case "kill":
                cameras.clear()
                return Ended()
            case "statistics":
                return self._measure(cameras)
            case "set_camera":
                cameras[argument.camera_id] = argument.lease
                self._send(messages.HealthReport(argument.camera_id, argument.lease, None))
            case "remove_camera":
                cameras.pop(argument, None)
        return None

    def _after(self, delay_s: float, task: Callable[[], None]) -> None:
        heapq.heappush(self._due, (time.monotonic() + delay_s, next(self._order), task))

    def _measure(self, cameras: dict[str, int]) -> messages.Statistics:
        counts = {
            key: messages.CameraCounts(_FPS, looks, decoding_us=30_000 * looks)
            for key in cameras
            for looks in [(hash(key) + int(time.monotonic())) % 2]
        }
        looks = sum(count.analysed for count in counts.values())
        stages = {stage: [0.01] * looks for stage in _STAGES}
        modes = {key: messages.Mode(False, "software") for key in cameras}
        cpu_s = _CORE_SHARE * len(cameras)
        for key, lease in cameras.items():
            if self._random.random() < 1 / _SIGNATURE_INTERVAL_S:
                self._send(messages.PictureReport(key, lease, None, bytes(2000)))
        statuses = {
            key: messages.CameraStatus(lease, self._burning.get(key, ()), None, None)
            for key, lease in cameras.items()
        }
        return messages.Statistics(counts, [1] * looks, stages, modes, 0, cpu_s, statuses=statuses)

    def _ignite(self) -> None:
        """An alert's id is the moment of its report, on the clock that all processes share."""
        self._after(self._random.expovariate(FIRES_A_SECOND), self._ignite)
        if cameras := self._random.choice(list(self._slots.values())):
            key, lease = self._random.choice(list(cameras.items()))
            finding = Finding(Change.OPENED, f"{time.monotonic_ns():032x}", _SUBJECT, _BASELINE)
            self._burning[key] = (*self._burning.get(key, ()), finding)
            self._send(messages.AlertReport(key, lease, finding, _SNAPSHOT, 0, 0))
            self._after(_BURNS_S, partial(self._end_oldest_fire, key, lease))

    def _end_oldest_fire(self, key: str, lease: int) -> None:
        ended, self._burning[key] = self._burning[key][0], self._burning[key][1:]
        self._send(
            messages.AlertReport(key, lease, replace(ended, change=Change.ENDED), None, 0, 0)
        )


def play(cameras: int, pipe: Connection, _: Connection) -> None:
    with as_child(pipe, "The simulation") as outbox:
        outbox.put(Reply(pipe.recv().number))
        _Cluster(outbox.put, math.ceil(cameras / CAMERAS_A_WORKER)).run(pipe)


def serve(cameras: int, folder: Path, port: int, database_url: str) -> None:
    configure_logging()
    backend = partial(RayBackend, ClusterSettings("simulated:0"), main=partial(play, cameras))
    settings = Settings(port=port, data_dir=folder, database_url=database_url)
    with open_service(settings, backend) as service:
        service.serve()
    os._exit(0)


if __name__ == "__main__":
    serve(int(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
