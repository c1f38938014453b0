"""The back end for one machine, whose workers are the hub's child processes."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from plumewatch.fleet.backend import (
    RESTARTING,
    Backend,
    BackendMessage,
    Ended,
    SlotJoined,
    Started,
    Wording,
    WorkerSlot,
    refused,
)
from plumewatch.fleet.link import ChildLink, in_background
from plumewatch.vision.devices import Device, usable_cores
from plumewatch.worker import server
from plumewatch.worker.messages import Engine, WorkerConfig


class LocalBackend(Backend):
    """Offers `count` slots, or else one for each GPU that the first worker finds."""

    is_cluster = False
    most_cameras = 1000
    wording = Wording(
        ended="the worker ended",
        silent="the worker did not answer for {:g} s",
        late="the worker was not ready in {:g} s",
        not_started="a new worker failed to start: {}",
    )

    def __init__(self, config: WorkerConfig, count: int | None) -> None:
        self._config, self._count, self.model_name = config, count, config.model.name
        self._gpus = 1
        self._configs: dict[WorkerSlot, WorkerConfig] = {}
        self._links: dict[WorkerSlot, ChildLink] = {}

    def start(self, on_message: Callable[[BackendMessage], None]) -> None:
        self._on_message = on_message
        self._offer(self._count or 1, gpu=0)

    def stop(self) -> None:
        for ended in [self.kill(slot) for slot in self._links.copy()]:
            ended.exception()

    def device_of(self, slot: WorkerSlot) -> Device:
        return self._config.device

    def launch(self, slot: WorkerSlot) -> Future[Started]:
        link = ChildLink(server.main, self._on_message)
        link.start()
        self._links[slot] = link
        started = link.call("start", replace(self._configs[slot], device=self._config.device))
        return in_background(lambda: self._on_started(started.result()))

    def kill(self, slot: WorkerSlot) -> Future[Ended]:
        return in_background(partial(_close, self._links.pop(slot, None)))

    def send(self, slot: WorkerSlot, method: str, *arguments: object) -> Future[Any]:
        link = self._links.get(slot)
        return link.call(method, *arguments) if link else refused(RESTARTING)

    def _on_started(self, engine: Engine) -> Started:
        # Every later worker gets the same device or none: never a silent change to the CPU.
        self._config = replace(self._config, device=engine.device)
        # Only the first worker sees every GPU.
        self._gpus, offered = max(self._gpus, engine.gpus), len(self._configs)
        # One after another, so that TensorRT's engine is built once.
        if offered < (count := self._count or self._gpus):
            self._offer(count, gpu=offered % self._gpus)
        return Started(engine)

    def _offer(self, count: int, gpu: int) -> None:
        # The workers share all cores, so they are alike to the placement.
        slot = WorkerSlot(str(len(self._configs)), usable_cores())
        self._configs[slot] = replace(self._config, cores=max(1, slot.cores // count), gpu=gpu)
        self._on_message(SlotJoined(slot))


def _close(link: ChildLink | None) -> Ended:
    exit_code = link.close() if link else None
    return Ended(f" (exit code {exit_code}); starting another", link.culprit() if link else None)
