"""One queue to the device for all cameras."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from plumewatch.clock import Clock
from plumewatch.vision.boxes import Detection, Picture
from plumewatch.vision.detector import Detector
from plumewatch.vision.letterbox import Letterbox
from plumewatch.worker.messages import Batching
from plumewatch.worker.stats import StatsCollector


@dataclass(frozen=True, eq=False)
class Job:
    """One picture to analyse. `done` is called in the order of the queue, and must be quick."""

    canvas: Picture
    fit: Letterbox
    min_score: float | None
    done: Callable[[list[Detection]], None]
    replaceable: bool = True
    """Whether its sender's next job takes its place, if it is still waiting then."""


class _Queued(NamedTuple):
    job: Job
    queued_at: float


class Batcher:
    """Gathers jobs into batches. It serves its senders in turn, so that none starves another."""

    def __init__(
        self,
        detector: Detector,
        batching: Batching,
        stats: StatsCollector,
        clock: Clock | None = None,
    ) -> None:
        self.detector, self._clock = detector, clock or Clock()
        self._batching, self._stats = batching, stats
        self._changed = threading.Condition()
        self._waiting: dict[str, list[_Queued]] = {}
        """The waiting jobs by sender, with the senders in the order of their turns."""
        self._gathering = threading.Lock()
        """Held by the lane that is filling its batch, or each would leave with a single frame."""
        self._last_done = threading.Event()
        self._last_done.set()
        self._running_since: dict[int, float] = {}

    @property
    def running_s(self) -> float:
        """How long the oldest batch has been on the device."""
        now = self._clock.monotonic()
        return now - min(self._running_since.copy().values(), default=now)

    @property
    def waiting_s(self) -> float:
        """How long the oldest job has waited for a batch."""
        with self._changed:
            now = self._clock.monotonic()
            return now - min((jobs[0].queued_at for jobs in self._waiting.values()), default=now)

    def submit(self, sender: str, jobs: Sequence[Job]) -> int:
        """Queue jobs in place of the sender's replaceable ones, and count those.

        The sender keeps its turn and its time of waiting: a newer frame must not send a camera to
        the back.
        """
        with self._changed:
            before, now = self._waiting.get(sender, []), self._clock.monotonic()
            kept = [queued for queued in before if not queued.job.replaceable]
            first, *rest = (*kept, *(_Queued(job, now) for job in jobs))
            since = before[0].queued_at if before else now
            self._waiting[sender] = [_Queued(first.job, since), *rest]
            self._changed.notify()
        return len(before) - len(kept)

    def run(self) -> None:
        """Analyse batches until the device fails. That is raised, never worked around."""
        failures: queue.SimpleQueue[Exception] = queue.SimpleQueue()

        def drive(lane: int) -> None:
            try:
                while True:
                    self.step(lane)
            except Exception as failure:
                failures.put(failure)

        for lane in range(len(self.detector.runtime.lanes)):
            threading.Thread(target=drive, args=(lane,), name="batch", daemon=True).start()
        raise failures.get()

    def step(self, lane: int = 0) -> None:
        """Wait for a batch and analyse it.

        An idle lane holds no jobs, which would keep their cameras alive.
        """
        with self._gathering:
            batch, earlier = self._next_batch(), self._last_done
            done = self._last_done = threading.Event()
        results = self._analyse(lane, batch)
        # A camera's looks, and the parts of one, must be judged in their order.
        earlier.wait()
        for (job, _), detections in zip(batch, results, strict=True):
            job.done(detections)
        done.set()

    def _analyse(self, lane: int, batch: list[_Queued]) -> list[list[Detection]]:
        self._running_since[lane] = began_at = self._clock.monotonic()
        with self._stats.timing("inference"):
            candidates = self.detector.infer([job.canvas for job, _ in batch])
        del self._running_since[lane]
        self._stats.batch(len(batch))
        results = []
        for (job, queued_at), rows in zip(batch, candidates, strict=True):
            self._stats.took("queue", began_at - queued_at)
            with self._stats.timing("nms"):
                results.append(self.detector.select(rows, job.fit, job.min_score))
        return results

    def _next_batch(self) -> list[_Queued]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            oldest_at = min(jobs[0].queued_at for jobs in self._waiting.values())
            self._changed.wait_for(
                lambda: len(self._choose()) == self._batching.size,
                oldest_at + self._batching.deadline_s - self._clock.monotonic(),
            )
            chosen = self._choose()
            for sender, _ in chosen:
                if rest := self._waiting.pop(sender)[1:]:
                    self._waiting[sender] = rest
            return [queued for _, queued in chosen]

    def _choose(self) -> list[tuple[str, _Queued]]:
        """Jobs of the shape whose turn it is: each sender's first, then each one's second."""
        shape = next(iter(self._waiting.values()))[0].job.fit.canvas
        ranked = [
            (depth, sender, queued)
            for sender, jobs in self._waiting.items()
            for depth, queued in enumerate(takewhile(lambda q: q.job.fit.canvas == shape, jobs))
        ]
        ranked.sort(key=lambda entry: entry[0])
        return [(sender, queued) for _, sender, queued in ranked[: self._batching.size]]
