"""What all the cameras of a worker have in common."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field

from plumewatch.cameras.retry import PasswordGate
from plumewatch.clock import Clock
from plumewatch.vision.changes import ChangeDetector
from plumewatch.worker.batcher import Batcher
from plumewatch.worker.messages import Report, WorkerConfig
from plumewatch.worker.stats import StatsCollector
from plumewatch.worker.verifier_queue import VerifierQueue


@dataclass(frozen=True)
class Shared:
    """The parts of a worker that each of its cameras is given."""

    config: WorkerConfig
    batcher: Batcher
    stats: StatsCollector
    gate: PasswordGate
    watch_budget: threading.Semaphore
    """Turns at decoding for a watched camera. A patrol needs none, so it goes on under any load."""
    clip_pool: Executor
    report: Callable[[Report], None]
    run_for_camera: Callable[[str, Callable[[], None]], None] = lambda _, work: work()
    """Runs work for the camera of this id, so that a crash in it is blamed on that camera."""
    verifier: VerifierQueue | None = None
    changes: ChangeDetector | None = None
    clock: Clock = field(default_factory=Clock)
