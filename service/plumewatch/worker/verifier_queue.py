"""One queue to the verifier for all cameras. Whatever goes wrong, a caller has None in time."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from plumewatch.clock import Clock
from plumewatch.vision.boxes import Picture
from plumewatch.vision.opinions import Opinion
from plumewatch.vision.verifier import CROP_PX, Verifier
from plumewatch.worker.messages import CallOutcome
from plumewatch.worker.stats import StatsCollector
from plumewatch.worker.verifier_budget import Budget

log = logging.getLogger(__name__)

# At 30 ms a crop, a full batch leaves the next one most of its deadline.
_BATCH_CROPS = 8
# The verifier may use this share of each of the worker's cores, but it has only one thread.
_SHARE_OF_A_CORE = 0.25
_LARGEST_SHARE = 0.8
_UPLOAD_PATIENCE_S = 10.0
_UPLOAD_RETRY_S = 0.05
_OVER_BUDGET = "more cameras have candidates than it has time for"


@dataclass(frozen=True)
class Limits:
    """The times by which a verifier is given up, tried again and reported."""

    deadline_s: float = 1.0
    """The longest that a camera waits for an answer."""
    share: float = _SHARE_OF_A_CORE
    """The seconds of the device that the verifier may use in each second."""
    burst_s: float = 4.0
    """The seconds that it may use at once after a quiet time: over a hundred crops on a CPU."""
    first_pause_s: float = 1.0
    """The pause between a failure and its trial. Each further failure doubles it."""
    longest_pause_s: float = 16.0
    lasting_s: float = 10.0
    """How long failures must go on before they are reported."""
    calm_s: float = 5.0
    """How long there must be no failure before the report is withdrawn."""

    @classmethod
    def for_cores(cls, cores: int) -> "Limits":
        return cls(share=min(_SHARE_OF_A_CORE * cores, _LARGEST_SHARE))


@dataclass(frozen=True)
class _Call:
    crops: Sequence[Picture]
    answer: Future[list[Opinion] | None] = field(default_factory=Future)


class _FailureRun:
    """A run of failures with no calm between them."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._cause = limits, ""
        self._began_at = self._last_at = -math.inf

    def note(self, cause: str, now: float) -> None:
        if now - self._last_at > self._limits.calm_s:
            self._began_at = now
        self._cause, self._last_at = cause, now

    def lasting_cause(self, now: float) -> str | None:
        lasted = self._last_at - self._began_at >= self._limits.lasting_s
        return self._cause if lasted and now - self._last_at <= self._limits.calm_s else None


class VerifierQueue:
    """Runs the verifier in batches, on a thread of its own that the detector never waits for.

    One that has failed or was late is called by nobody until it has passed a trial on blank crops.
    """

    def __init__(
        self,
        verifier: Verifier,
        stats: StatsCollector,
        limits: Limits,
        *,
        on_gpu: bool,
        clock: Clock | None = None,
    ) -> None:
        self._verifier, self._stats, self._limits = verifier, stats, limits
        self._now = (clock or Clock()).monotonic
        # On a CPU, the time that other threads take from it is not the verifier's to pay for.
        self._cost_clock = self._now if on_gpu else time.thread_time
        self._late = f"it gives no answer in {limits.deadline_s:g} s"
        self._changed = threading.Condition()
        self._budget = Budget(limits.share, limits.burst_s, self._now())
        self._failures = _FailureRun(limits)
        self._waiting: deque[_Call] = deque()
        self._running_since: float | None = None
        self._crop_s = 0.0
        """The time that a crop took in the last batch."""
        self._failure: str | None = None
        self._stopped = False

    def start(self) -> None:
        """Start the thread that runs the verifier."""
        threading.Thread(target=self._run, name="verifier", daemon=True).start()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def problem(self) -> str | None:
        """Why alerts have been going out unverified for some time. Ask it every second or so."""
        with self._changed:
            now = self._now()
            if cause := self._outage(now):
                self._failures.note(cause, now)
            return self._failures.lasting_cause(now)

    def judge(self, camera_id: str, crops: Sequence[Picture]) -> list[Opinion] | None:
        """An opinion of each of a camera's crops, or None; by the deadline at the latest."""
        if not crops:
            return []
        with self._changed:
            now = self._now()
            if self._outage(now):
                self._stats.verifier_call("unavailable")
                return None
            if self._is_crowded(crops) or not self._budget.admit_camera(camera_id, now):
                self._failures.note(_OVER_BUDGET, now)
                self._stats.verifier_call("over_budget")
                return None
            call = self._submit(crops)
        return self._wait(call)

    def judge_upload(self, crops: Sequence[Picture]) -> list[Opinion] | None:
        """An opinion of each crop of an upload, or None. It waits until the cameras leave time."""
        give_up_at = self._now() + _UPLOAD_PATIENCE_S
        while self._now() < give_up_at:
            with self._changed:
                now = self._now()
                if self._outage(now):
                    self._stats.verifier_call("unavailable")
                    return None
                is_its_turn = not self._waiting and self._budget.admit_upload(now)
                call = self._submit(crops) if is_its_turn else None
            if call:
                return self._wait(call)
            time.sleep(_UPLOAD_RETRY_S)
        self._stats.verifier_call("over_budget")
        return None

    def _outage(self, now: float) -> str | None:
        since = self._running_since
        is_overdue = since is not None and now - since > self._limits.deadline_s
        return self._failure or (self._late if is_overdue else None)

    def _is_crowded(self, crops: Sequence[Picture]) -> bool:
        """Whether the answer would be late, so that the wait for it would be in vain."""
        ahead = sum(len(call.crops) for call in self._waiting if not call.answer.cancelled())
        needed_s = (_BATCH_CROPS + ahead + len(crops)) * self._crop_s
        return ahead >= _BATCH_CROPS and needed_s > self._limits.deadline_s

    def _submit(self, crops: Sequence[Picture]) -> _Call:
        self._waiting.append(call := _Call(crops))
        self._changed.notify()
        return call

    def _wait(self, call: _Call) -> list[Opinion] | None:
        outcome: CallOutcome
        try:
            opinions = call.answer.result(self._limits.deadline_s)
            outcome = "failed" if opinions is None else "answered"
        except TimeoutError:
            opinions, outcome = None, "late"
            with self._changed:
                call.answer.cancel()
                self._failures.note(self._late, self._now())
                if self._running_since is not None and call.answer.running():
                    # Its batch may be a moment short of overdue, and the next look must not wait.
                    self._running_since = -math.inf
        self._stats.verifier_call(outcome)
        return opinions

    def _run(self) -> None:
        pause_s, recovered_at = 0.0, -math.inf
        while batch := self._next_batch():
            crops = [crop for call in batch for crop in call.crops]
            opinions = self._judge(crops)
            for call in batch:
                call.answer.set_result(opinions and opinions[: len(call.crops)])
                opinions = opinions and opinions[len(call.crops) :]
            if not self._failure:
                continue
            # One that passes its trials and fails on real crops is called ever more rarely.
            if self._now() - recovered_at > self._limits.longest_pause_s:
                pause_s = 0.0
            while self._failure and not self._stopped:
                pause_s = 2 * pause_s or self._limits.first_pause_s
                pause_s = min(pause_s, self._limits.longest_pause_s)
                with self._changed:
                    self._changed.wait_for(lambda: self._stopped, pause_s)
                self._judge([np.zeros((CROP_PX, CROP_PX, 3), np.uint8)] * len(batch[0].crops))
            recovered_at = self._now()

    def _next_batch(self) -> list[_Call]:
        """The calls that came while the last batch ran; none once it is stopped."""
        batch: list[_Call] = []
        with self._changed:
            while not batch:
                self._changed.wait_for(lambda: self._waiting or self._stopped)
                if self._stopped:
                    return []
                room = _BATCH_CROPS
                while self._waiting and (not batch or len(self._waiting[0].crops) <= room):
                    call = self._waiting.popleft()
                    if call.answer.set_running_or_notify_cancel():
                        batch.append(call)
                        room -= len(call.crops)
        return batch

    def _judge(self, crops: Sequence[Picture]) -> list[Opinion] | None:
        """Run one batch, pay for it, and note whether the verifier can be called."""
        began_at = self._running_since = self._now()
        cost_from_s, opinions, failure = self._cost_clock(), None, None
        try:
            opinions = self._verifier.judge(crops)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            failure = f"it fails ({' '.join(str(error).split())[:200] or type(error).__name__})"
        with self._changed:
            now = self._now()
            self._budget.spend(self._cost_clock() - cost_from_s, now)
            self._running_since, self._crop_s = None, (now - began_at) / len(crops)
            failure = failure or (self._late if now - began_at > self._limits.deadline_s else None)
            if failure and not self._failure:
                log.warning("The verifier is left out for now, since %s", failure)
            self._failure = failure
            while failure and self._waiting:
                if (call := self._waiting.popleft()).answer.set_running_or_notify_cancel():
                    call.answer.set_result(None)
        self._stats.verifier_batch(len(crops), now - began_at)
        return opinions
