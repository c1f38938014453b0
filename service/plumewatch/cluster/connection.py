"""Keeping a driver alive, and so the hub connected to Ray."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection
from typing import Any

from plumewatch.cluster import driver
from plumewatch.cluster.messages import Order
from plumewatch.errors import InputError, PlumewatchError
from plumewatch.fleet.link import WorkerLink

_CONNECT_TIMEOUT_S = 30.0
_RETRY_S = 2.0
# A driver speaks at least every 7 s, even without Ray's head.
SILENT_AFTER_S = 12.0


class RayConnection:
    """`on_message` gets `News` and reports in order, and `on_down` why all workers are gone."""

    def __init__(
        self,
        order: Order,
        on_message: Callable[[Any], None],
        on_down: Callable[[str], None],
        main: Callable[[Connection, Connection], None] = driver.main,
    ) -> None:
        self._order, self._on_message, self._on_down, self._main = order, on_message, on_down, main
        self._link: WorkerLink | None = None
        self._heard_at = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ray", daemon=True)
        self.refusal: InputError | None = None
        """What no further try will mend, such as a wrong token."""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Ray ends a driver's actors with it."""
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()

    def call(self, seat_id: str, method: str, *arguments: Any) -> Future[Any]:
        assert self._link is not None
        return self._link.call(method, seat_id, *arguments)

    def _run(self) -> None:
        while not self._stop.is_set():
            link = self._link = WorkerLink(self._hear, self._main)
            problem = self._follow(link)
            link.close()
            if not self._stop.is_set():
                self._on_down(problem)
                self._stop.wait(_RETRY_S)

    def _hear(self, message: Any) -> None:
        self._heard_at = time.monotonic()
        self._on_message(message)

    def _follow(self, link: WorkerLink) -> str:
        address, began_at = self._order.settings.address, time.monotonic()
        started = link.call("start", self._order)
        while not (started.done() or self._stop.wait(0.05)):
            if time.monotonic() - began_at > _CONNECT_TIMEOUT_S:
                return f"Ray does not answer at {address}"
        try:
            with contextlib.suppress(TimeoutError):
                started.result(0)
        except InputError as error:
            self.refusal = error
            return str(error)
        except PlumewatchError as error:
            return f"Ray cannot be joined at {address}: {error}"
        self._heard_at = time.monotonic()
        while not (link.has_ended or self._stop.wait(0.1)):
            if time.monotonic() - self._heard_at > SILENT_AFTER_S:
                return f"the connection to Ray at {address} hangs"
        return f"the connection to Ray at {address} was lost"
