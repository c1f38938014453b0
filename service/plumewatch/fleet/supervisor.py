"""Keeping a worker alive in one slot, as a state machine that never blocks."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from plumewatch.clock import Clock
from plumewatch.errors import UnavailableError
from plumewatch.fleet.backend import Backend, Ended, Started, WorkerSlot
from plumewatch.vision.devices import Device
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import Statistics

POLL_INTERVAL_S = 1.0
HUNG_AFTER_S = 6.0
_CPU_START_TIMEOUT_S = 60.0
# A GPU is warmed for every shape first, and TensorRT may build an engine.
_GPU_START_TIMEOUT_S = 1200.0
_DELAY_PER_FAILED_START_S = 2.0
_LONGEST_RESTART_DELAY_S = 10.0
# Time in which the hub itself did not run is not held against a worker.
_LONGEST_STEP_S = 1.0


class WorkerFailure(NamedTuple):
    """Why a slot has no worker."""

    message: str
    culprit: str | None = None
    """The camera that is to blame."""
    start_error: BaseException | None = None


Outcome = Started | Statistics | WorkerFailure | None


def failure_in(statistics: Statistics) -> WorkerFailure | None:
    """Why a worker that still answers must be replaced."""
    if statistics.batch_running_s > HUNG_AFTER_S:
        return WorkerFailure(f"the device did not finish a batch in {HUNG_AFTER_S:g} s")
    stuck = statistics.stuck_camera
    return WorkerFailure("a decoder is stuck", stuck) if stuck else None


class Supervisor:
    """Starts a worker, polls it for statistics, and replaces it when it ends or hangs.

    Each state is a method, which runs at every step until it enters the next.
    """

    def __init__(self, slot: WorkerSlot, backend: Backend, clock: Clock) -> None:
        self._slot, self._backend, self._clock = slot, backend, clock
        self._stepped_at, self._failed_starts = clock.monotonic(), 0
        self._state: Callable[[], Outcome] = self._waiting_to_start
        self._in_state_s = 0.0

    def step(self) -> Outcome:
        """Do what is due, and give what has become of the worker, if anything has."""
        before, self._stepped_at = self._stepped_at, self._clock.monotonic()
        self._in_state_s += min(self._stepped_at - before, _LONGEST_STEP_S)
        return self._state()

    def _enter(self, state: Callable[[], Outcome]) -> None:
        self._state, self._in_state_s = state, 0.0

    def _waiting_to_start(self) -> Outcome:
        delay_s = min(_DELAY_PER_FAILED_START_S * self._failed_starts, _LONGEST_RESTART_DELAY_S)
        if self._in_state_s >= delay_s:
            on_cpu = self._backend.device_of(self._slot) is Device.CPU
            timeout_s = _CPU_START_TIMEOUT_S if on_cpu else _GPU_START_TIMEOUT_S
            try:
                self._enter(partial(self._starting, self._backend.launch(self._slot), timeout_s))
            except Exception as error:  # Whatever it was, giving up would leave cameras blind.
                self._fail_start(error)
        return None

    def _starting(self, started: Future[Started], timeout_s: float) -> Outcome:
        if not started.done():
            if self._in_state_s > timeout_s:
                self._fail_start(UnavailableError(self._backend.wording.late.format(timeout_s)))
        elif error := started.exception():
            self._fail_start(error)
        else:
            self._failed_starts = 0
            self._enter(self._running)
            return started.result()
        return None

    def _running(self) -> Outcome:
        if self._in_state_s >= POLL_INTERVAL_S:
            answer = self._backend.call(self._slot, WorkerCalls.statistics)
            self._enter(partial(self._polled, answer))
        return None

    def _polled(self, answer: Future[Statistics]) -> Outcome:
        if not answer.done():
            if self._in_state_s >= HUNG_AFTER_S:
                self._fail(WorkerFailure(self._backend.wording.silent.format(HUNG_AFTER_S)))
        elif answer.exception():
            self._fail(WorkerFailure(self._backend.wording.ended))
        elif failure := failure_in(answer.result()):
            self._fail(failure)
        else:
            # The interval runs on from the poll, so the time in this state is kept.
            self._state = self._running
            return answer.result()
        return None

    def _stopping(self, failure: WorkerFailure, killed: Future[Ended]) -> Outcome:
        if not killed.done():
            return None
        ended = Ended() if killed.exception() else killed.result()
        self._enter(self._waiting_to_start)
        message, culprit = failure.message + ended.detail, failure.culprit or ended.culprit
        return WorkerFailure(message, culprit, failure.start_error)

    def _fail_start(self, error: BaseException) -> None:
        self._failed_starts += 1
        self._fail(
            WorkerFailure(self._backend.wording.not_started.format(error), start_error=error)
        )

    def _fail(self, failure: WorkerFailure) -> None:
        self._enter(partial(self._stopping, failure, self._backend.kill(self._slot)))
