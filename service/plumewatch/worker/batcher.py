"""One queue to the device for all cameras."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from plumewatch.vision.boxes import Detection, Picture
from plumewatch.vision.detector import Detector
from plumewatch.vision.letterbox import Letterbox
from plumewatch.worker.messages import Batching
from plumewatch.worker.tally import Tally


@dataclass(frozen=True, eq=False)
class Job:
    """One picture to analyse. `done` is called on the batcher's thread, and must be quick."""

    canvas: Picture
    fit: Letterbox
    min_score: float | None
    done: Callable[[list[Detection]], None]
    replaceable: bool = True
    queued_at: float = field(default_factory=time.monotonic)


class Batcher:
    """Serves its senders in turn, so that none can starve another."""

    def __init__(self, detector: Detector, batching: Batching, tally: Tally) -> None:
        self.detector = detector
        self._batching, self._tally = batching, tally
        self._changed = threading.Condition()
        self._waiting: dict[str, list[Job]] = {}
        """By sender, in the order of their turns."""
        self._stopped = False
        self._running_since: float | None = None

    @property
    def running_s(self) -> float:
        """How long the present batch has been on the device."""
        since = self._running_since
        return 0.0 if since is None else time.monotonic() - since

    def submit(self, sender: str, jobs: Sequence[Job]) -> int:
        """Queue jobs in place of the sender's replaceable ones, and count those.

        The sender keeps its turn: a newer frame must not send a camera to the back.
        """
        with self._changed:
            before = self._waiting.get(sender, [])
            kept = [job for job in before if not job.replaceable]
            self._waiting[sender] = [*kept, *jobs]
            self._changed.notify()
        return len(before) - len(kept)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def run(self) -> None:
        """Analyse batches until stopped. A failure of the device is raised, never worked around."""
        while batch := self._next_batch():
            self._running_since = began_at = time.monotonic()
            with self._tally.timing("inference"):
                candidates = self.detector.infer([job.canvas for job in batch])
            self._running_since = None
            self._tally.batch(len(batch))
            for job, rows in zip(batch, candidates, strict=True):
                self._tally.took("queue", began_at - job.queued_at)
                with self._tally.timing("nms"):
                    detections = self.detector.select(rows, job.fit, job.min_score)
                job.done(detections)

    def _next_batch(self) -> list[Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopped)
            if self._stopped:
                return []
            # Fixed now, or a camera that keeps replacing its frame would put the deadline off.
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
