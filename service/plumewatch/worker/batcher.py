"""One queue to the device for all cameras."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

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
    queued_at: float = field(default_factory=time.monotonic)


class Batcher:
    """Serves its senders in turn, so that none can starve another."""

    def __init__(self, detector: Detector, batching: Batching, tally: StatsCollector) -> None:
        self.detector = detector
        self._batching, self._tally = batching, tally
        self._changed = threading.Condition()
        self._waiting: dict[str, list[Job]] = {}
        """By sender, in the order of their turns."""
        self._stopped = False
        self._gathering = threading.Lock()
        """One lane fills its batch at a time, or each would leave with a single frame."""
        self._last_done = threading.Event()
        self._last_done.set()
        self._running_since: dict[int, float] = {}

    @property
    def running_s(self) -> float:
        """How long the oldest batch has been on the device."""
        now = time.monotonic()
        return now - min(self._running_since.copy().values(), default=now)

    @property
    def waiting_s(self) -> float:
        """How long the oldest job has waited for a batch."""
        with self._changed:
            now = time.monotonic()
            return now - min((jobs[0].queued_at for jobs in self._waiting.values()), default=now)

    def submit(self, sender: str, jobs: Sequence[Job]) -> int:
        """Queue jobs in place of the sender's replaceable ones, and count those.

        The sender keeps its turn and its time of waiting: a newer frame must not send a camera to
        the back.
        """
        with self._changed:
            before = self._waiting.get(sender, [])
            kept = [job for job in before if not job.replaceable]
            first, *rest = (*kept, *jobs)
            since = before[0].queued_at if before else first.queued_at
            self._waiting[sender] = [replace(first, queued_at=since), *rest]
            self._changed.notify()
        return len(before) - len(kept)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def run(self) -> None:
        """Analyse batches until stopped. A failure of the device is raised, never worked around."""
        ends: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        lanes = range(len(self.detector.runtime.lanes))
        for lane in lanes:
            threading.Thread(
                target=self._drive, args=(lane, ends), name="batch", daemon=True
            ).start()
        for _ in lanes:
            if failure := ends.get():
                raise failure

    def _drive(self, lane: int, ends: queue.SimpleQueue[Exception | None]) -> None:
        try:
            while self._run_batch(lane):
                pass
            ends.put(None)
        except Exception as failure:
            ends.put(failure)

    def _run_batch(self, lane: int) -> bool:
        """False once stopped. An idle lane holds no jobs, which would keep their cameras alive."""
        with self._gathering:
            batch, earlier = self._next_batch(), self._last_done
            if not batch:
                return False
            done = self._last_done = threading.Event()
        results = self._analyse(lane, batch)
        # A camera's looks, and the parts of one, must be judged in their order.
        earlier.wait()
        for job, detections in zip(batch, results, strict=True):
            job.done(detections)
        done.set()
        return True

    def _analyse(self, lane: int, batch: list[Job]) -> list[list[Detection]]:
        self._running_since[lane] = began_at = time.monotonic()
        with self._tally.timing("inference"):
            candidates = self.detector.infer([job.canvas for job in batch])
        del self._running_since[lane]
        self._tally.batch(len(batch))
        results = []
        for job, rows in zip(batch, candidates, strict=True):
            self._tally.took("queue", began_at - job.queued_at)
            with self._tally.timing("nms"):
                results.append(self.detector.select(rows, job.fit, job.min_score))
        return results

    def _next_batch(self) -> list[Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopped)
            if self._stopped:
                return []
            oldest_at = min(jobs[0].queued_at for jobs in self._waiting.values())
            self._changed.wait_for(
                lambda: len(self._choose()) == self._batching.size,
                oldest_at + self._batching.deadline_s - time.monotonic(),
            )
            chosen = self._choose()
            for sender, _ in chosen:
                if rest := self._waiting.pop(sender)[1:]:
                    self._waiting[sender] = rest
            return [job for _, job in chosen]

    def _choose(self) -> list[tuple[str, Job]]:
        """Jobs of the shape whose turn it is: each sender's first, then each one's second."""
        shape = next(iter(self._waiting.values()))[0].fit.canvas
        ranked = [
            (depth, sender, job)
            for sender, jobs in self._waiting.items()
            for depth, job in enumerate(takewhile(lambda job: job.fit.canvas == shape, jobs))
        ]
        ranked.sort(key=lambda entry: entry[0])
        return [(sender, job) for _, sender, job in ranked[: self._batching.size]]
