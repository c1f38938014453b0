"""Keeping one worker alive."""

import logging
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Protocol

from plumewatch.errors import PlumewatchError, UnavailableError
from plumewatch.fleet.link import WorkerLink, refused
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import Engine, Report, Statistics, WorkerConfig

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 1.0
HUNG_AFTER_S = 6.0
# A GPU is warmed for every shape first, and TensorRT may build an engine.
_START_TIMEOUT_S, _GPU_TIMEOUT_S = 60.0, 1200.0
_LONGEST_RESTART_DELAY_S = 10.0


def start_timeout_s(device: Device) -> float:
    return _START_TIMEOUT_S if device is Device.CPU else _GPU_TIMEOUT_S


def ailment(statistics: Statistics) -> tuple[str, str | None] | None:
    """Why a worker that still answers must be replaced, and the camera that is to blame."""
    if statistics.batch_running_s > HUNG_AFTER_S:
        return f"the device did not finish a batch in {HUNG_AFTER_S:g} s", None
    return ("a decoder is stuck", statistics.stuck_camera) if statistics.stuck_camera else None


class Listener(Protocol):
    def on_report(self, report: Report) -> None: ...
    def on_statistics(self, statistics: Statistics) -> None: ...
    def on_worker_ready(self) -> None: ...
    def on_worker_lost(self, message: str, culprit: str | None) -> None: ...


class Supervisor:
    """Polls the worker for statistics, and replaces it when it dies or stops answering."""

    def __init__(self, config: WorkerConfig, listener: Listener) -> None:
        self._config, self._listener = config, listener
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="supervisor", daemon=True)
        self._link: WorkerLink | None = None
        self.engine = Engine(Device.AUTO, "not started")
        self.ready = False
        self._stuck: str | None = None

    def launch(self, interrupted: threading.Event) -> None:
        """Start the first worker. A model or device that fails now is the caller's error."""
        self.engine = self._launch(interrupted)
        log.info("Running %(model)s on %(device)s (%(reason)s)", vars(self.engine))
        # A replacement gets the same device or none: never a silent change to the CPU.
        self._config = replace(self._config, device=self.engine.device)

    def supervise(self) -> None:
        """Give the first worker its cameras, and keep one running from now on."""
        self._listener.on_worker_ready()
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._link:
            self._link.kill()
        if self._thread.is_alive():
            self._thread.join()
        elif self._link:
            self._link.close()

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """Call the worker. Between workers this fails, and the next one is set up afresh."""
        if self._link and self.ready:
            return self._link.call(method, *arguments)
        return refused("the worker is being restarted")

    def _launch(self, give_up: threading.Event) -> Engine:
        self._link = WorkerLink(self._listener.on_report)
        started = self._link.call("start", self._config)
        timeout_s = start_timeout_s(self._config.device)
        deadline = time.monotonic() + timeout_s
        while not started.done():
            if give_up.is_set():
                raise UnavailableError("stopped before the worker was ready")
            if time.monotonic() > deadline:
                raise UnavailableError(f"the worker was not ready in {timeout_s:g} s")
            # Not `give_up.wait`: a signal handler that set it could meet its lock held.
            time.sleep(0.05)
        engine: Engine = started.result()
        self.ready = True
        return engine

    def _run(self) -> None:
        failed_starts = 0
        problem = self._poll_until_trouble()
        while True:
            assert self._link is not None
            self.ready = False
            exit_code = self._link.close()
            if self._stop.is_set():
                return
            culprit, self._stuck = self._stuck or self._link.crash_log.culprit(), None
            message = f"{problem} (exit code {exit_code}); starting another"
            self._listener.on_worker_lost(message, culprit)
            if self._stop.wait(min(2.0 * failed_starts, _LONGEST_RESTART_DELAY_S)):
                return
            try:
                self._launch(self._stop)
                failed_starts = 0
                self._listener.on_worker_ready()
                problem = self._poll_until_trouble()
            except Exception as error:  # Whatever it was, giving up would leave all cameras blind.
                problem, failed_starts = f"a new worker failed to start: {error}", failed_starts + 1

    def _poll_until_trouble(self) -> str:
        while not self._stop.wait(POLL_INTERVAL_S):
            try:
                statistics: Statistics = self.call("statistics").result(HUNG_AFTER_S)
            except TimeoutError:
                return f"the worker did not answer for {HUNG_AFTER_S:g} s"
            except PlumewatchError:
                return "the worker ended"
            if found := ailment(statistics):
                problem, self._stuck = found
                return problem
            self._listener.on_statistics(statistics)
        return "the service is stopping"
