"""The back end for a Ray cluster, which it reaches through a driver process that it keeps alive."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from plumewatch.cluster import driver
from plumewatch.cluster.settings import ClusterSettings, device_in
from plumewatch.errors import InputError
from plumewatch.fleet.backend import (
    Backend,
    BackendMessage,
    ClusterState,
    Ended,
    LeaderTerm,
    Started,
    Wording,
    WorkerSlot,
)
from plumewatch.fleet.link import ChildLink, ChildMain
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import WorkerConfig

_CONNECT_TIMEOUT_S = 30.0
_RETRY_S = 2.0
# A driver speaks at least every 7 s, even without Ray's head.
_SILENT_AFTER_S = 12.0


class RayBackend(Backend):
    """Offers the slots of every node. When its driver is lost, so are all of them."""

    is_cluster = True
    most_cameras = 20_000
    wording = Wording(
        ended="its worker ended, or cannot be reached",
        silent="its worker did not answer for {:g} s",
        late="it was not ready in {:g} s; are its cores taken by other work on Ray?",
        not_started="its worker cannot start: {}",
    )

    def __init__(
        self,
        settings: ClusterSettings,
        config: WorkerConfig,
        term: LeaderTerm,
        main: ChildMain = driver.main,
        silent_after_s: float = _SILENT_AFTER_S,
    ) -> None:
        self._settings, self._config, self._term, self._main = settings, config, term, main
        self._silent_after_s, self.model_name = silent_after_s, config.model.name
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ray", daemon=True)

    def start(self, on_message: Callable[[BackendMessage], None]) -> None:
        self._on_message = on_message
        self._thread.start()

    def stop(self) -> None:
        """End the driver, with which Ray ends its actors."""
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()

    def device_of(self, slot: WorkerSlot) -> Device:
        return device_in(slot, self._config.device)

    def launch(self, slot: WorkerSlot) -> Future[Started]:
        return self.send(slot, "launch")

    def kill(self, slot: WorkerSlot) -> Future[Ended]:
        return self.send(slot, "kill")

    def send(self, slot: WorkerSlot, method: str, *arguments: object) -> Future[Any]:
        return self._link.call(method, slot.id, *arguments)

    def _run(self) -> None:
        while not self._stop.is_set():
            link = ChildLink(self._main, self._receive)
            link.start()
            self._link = link
            problem, refusal = self._follow_driver()
            self._link.close()
            if not self._stop.is_set():
                self._on_message(ClusterState(problem, is_lost=True, refusal=refusal))
                self._stop.wait(_RETRY_S)

    def _receive(self, message: BackendMessage) -> None:
        self._received_at = time.monotonic()
        self._on_message(message)

    def _follow_driver(self) -> tuple[str, InputError | None]:
        """Wait until the driver is of no more use, and say why."""
        address, began_at = self._settings.address, time.monotonic()
        started = self._link.call("start", self._settings, self._config, self._term)
        while not started.done():
            if self._stop.wait(0.05) or time.monotonic() - began_at > _CONNECT_TIMEOUT_S:
                return f"Ray does not answer at {address}", None
        if isinstance(error := started.exception(), InputError):
            return str(error), error
        if error:
            return f"Ray cannot be joined at {address}: {error}", None
        self._received_at = time.monotonic()
        while not (self._link.has_ended or self._stop.wait(0.1)):
            if time.monotonic() - self._received_at > self._silent_after_s:
                return f"the connection to Ray at {address} hangs", None
        return f"the connection to Ray at {address} was lost", None
