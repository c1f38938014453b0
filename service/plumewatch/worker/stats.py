"""Counts and timings, gathered from any of a worker's threads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from plumewatch.worker.messages import CallOutcome, CameraCounts, Statistics


class StatsCollector:
    """Gathers `Statistics` until the hub collects them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._statistics, self._cpu_s = Statistics(), time.process_time()

    def count(self, camera_id: str, **increments: int) -> None:
        """Add to fields of a camera's `CameraCounts`."""
        with self._lock:
            counts = self._statistics.cameras.setdefault(camera_id, CameraCounts())
            for name, increment in increments.items():
                setattr(counts, name, getattr(counts, name) + increment)

    def batch(self, size: int) -> None:
        with self._lock:
            self._statistics.batch_sizes.append(size)

    def verifier_call(self, outcome: CallOutcome) -> None:
        with self._lock:
            self._statistics.verifier_calls[outcome] += 1

    def verifier_batch(self, crops: int, duration_s: float) -> None:
        with self._lock:
            self._statistics.verifier_crops += crops
        self.took("verify", duration_s)

    def took(self, stage: str, duration_s: float) -> None:
        with self._lock:
            self._statistics.stage_times_s.setdefault(stage, []).append(duration_s)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        began_at = time.monotonic()
        yield
        self.took(stage, time.monotonic() - began_at)

    def collect(self) -> Statistics:
        """What has been gathered since the last call."""
        with self._lock:
            statistics, self._statistics = self._statistics, Statistics()
            before_s, self._cpu_s = self._cpu_s, time.process_time()
            statistics.cpu_s = self._cpu_s - before_s
        return statistics
