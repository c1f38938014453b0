"""A hub whose cluster is played by one process, which sends what real workers would."""

import heapq
import itertools
import math
import os
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from plumewatch.api.server import open_service
from plumewatch.cluster.connection import RayConnection
from plumewatch.cluster.fleet import RayFleet
from plumewatch.cluster.messages import Joined, Measured, RayState, Ready, Seat
from plumewatch.cluster.settings import ClusterSettings
from plumewatch.hub.settings import Settings
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.logs import configure_logging
from plumewatch.vision.devices import Device
from plumewatch.worker import messages
from plumewatch.worker.server import as_child
from plumewatch.worker.wire import Reply

CAMERAS_A_WORKER, FIRES_A_SECOND = 80, 5
_CORE_SHARE, _FPS, _OUTLINE_S, _BURNS_S = 0.027, 25, 600, 2.0
_STAGES = ("decode", "scale", "queue", "inference", "nms", "judge")
_SUBJECT = Subject(0.6, (0.4, 0.4, 0.6, 0.6), ())
_BASELINE = Baseline.of(_SUBJECT)
_SNAPSHOT = messages.Snapshot(bytes(200_000), bytes(200_000), ())


class _Cluster:
    def __init__(self, send: Callable[[object], None], workers: int) -> None:
        self._send, self._random = send, random.Random(0)
        self._seats: dict[str, dict[str, int]] = {str(number): {} for number in range(workers)}
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def run(self, pipe: Connection) -> None:
        for name in self._seats:
            self._send(Joined(Seat(name, f"node-{int(name) // 4}", frozenset(), 4, 0, 8e9)))
        for name in self._seats:
            self._send(Ready(name, messages.Engine(Device.CPU, "simulated", "none")))
            self._after(self._random.random(), partial(self._measure, name))
        self._send(RayState(None))
        self._after(1, self._ignite)
        while True:
            if self._due[0][0] <= time.monotonic():
                heapq.heappop(self._due)[2]()
            elif pipe.poll(self._due[0][0] - time.monotonic()):
                call = pipe.recv()
                self._send(Reply(call.number))
                if call.method == "set_camera":
                    seat, assignment = call.arguments
                    self._seats[seat][assignment.camera_id] = assignment.lease
                    self._send(messages.HealthReport(assignment.camera_id, assignment.lease, None))
                elif call.method == "remove_camera":
                    self._seats[call.arguments[0]].pop(call.arguments[1], None)

    def _after(self, delay_s: float, task: Callable[[], None]) -> None:
        heapq.heappush(self._due, (time.monotonic() + delay_s, next(self._order), task))

    def _measure(self, name: str) -> None:
        self._after(1, partial(self._measure, name))
        cameras = self._seats[name]
        counts = {
            key: messages.CameraCounts(_FPS, looks, decoding_us=30_000 * looks)
            for key in cameras
            for looks in [self._random.getrandbits(1)]
        }
        looks = sum(count.analysed for count in counts.values())
        stages = {stage: [0.01] * looks for stage in _STAGES}
        modes = {key: messages.Mode(False, "software") for key in cameras}
        cpu_s = _CORE_SHARE * len(cameras)
        self._send(
            Measured(name, messages.Statistics(counts, [1] * looks, stages, modes, 0, cpu_s))
        )
        for key, lease in cameras.items():
            if self._random.random() < 1 / _OUTLINE_S:
                self._send(messages.PictureReport(key, lease, None, bytes(2000)))

    def _ignite(self) -> None:
        """An alert's id is the moment of its report, on the clock that all processes share."""
        self._after(self._random.expovariate(FIRES_A_SECOND), self._ignite)
        if cameras := self._random.choice(list(self._seats.values())):
            report = partial(messages.AlertReport, *self._random.choice(list(cameras.items())))
            alert_id = f"{time.monotonic_ns():032x}"
            self._send(
                report(Finding(Change.OPENED, alert_id, _SUBJECT, _BASELINE), _SNAPSHOT, 0, 0)
            )
            ended = report(Finding(Change.ENDED, alert_id, _SUBJECT, _BASELINE), None, 0, 0)
            self._after(_BURNS_S, partial(self._send, ended))


def play(cameras: int, pipe: Connection, _: Connection) -> None:
    with as_child(pipe, "The simulation") as outbox:
        outbox.put(Reply(pipe.recv().number))
        _Cluster(outbox.put, math.ceil(cameras / CAMERAS_A_WORKER)).run(pipe)


def serve(cameras: int, folder: Path, port: int, database_url: str) -> None:
    configure_logging()
    connect = partial(RayConnection, main=partial(play, cameras))
    fleet = partial(RayFleet, ClusterSettings("simulated:0"), connect=connect)
    settings = Settings(port=port, data_dir=folder, database_url=database_url)
    with open_service(settings, fleet) as service:
        service.serve()
    os._exit(0)


if __name__ == "__main__":
    serve(int(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
