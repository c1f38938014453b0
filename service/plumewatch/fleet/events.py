"""What the fleet has to tell the hub, and the queue that carries it to the hub's writer."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from plumewatch.worker.messages import AlertReport, Report, Statistics

# An alarm waits while so many lesser events are recorded.
_LESSER_AT_ONCE = 100


@dataclass(frozen=True)
class WorkerMeasured:
    worker: int
    statistics: Statistics


@dataclass(frozen=True)
class WorkerReady:
    is_its: Callable[[str], bool]


@dataclass(frozen=True)
class WorkerLost:
    message: str
    anew: bool = False


@dataclass(frozen=True)
class WorkerGone:
    worker: int


@dataclass(frozen=True)
class CameraCrashed:
    camera_id: str


@dataclass(frozen=True)
class PlacementDue:
    """More cameras wait for a worker than were placed at once."""


FleetEvent = (
    Report | WorkerMeasured | WorkerReady | WorkerLost | WorkerGone | CameraCrashed | PlacementDue
)


class Queued(NamedTuple):
    event: FleetEvent
    received_at: float
    """On the machine's monotonic clock, since it measures a real delay."""


class EventQueue:
    """The fleet's events in their order, except that reports of alerts go ahead of all others."""

    def __init__(self) -> None:
        self._alerts, self._lesser = deque[Queued](), deque[Queued]()
        self._news = threading.Event()
        self.leadership_lost = threading.Event()
        """Set once another hub has taken over, so that this one must end."""

    def put(self, event: FleetEvent) -> None:
        queue = self._alerts if isinstance(event, AlertReport) else self._lesser
        queue.append(Queued(event, time.monotonic()))
        self.wake()

    def wake(self) -> None:
        self._news.set()

    def wait(self, timeout_s: float) -> None:
        """Block until an event comes or `wake` is called, for this long at most."""
        self._news.wait(timeout_s)
        self._news.clear()

    def take(self) -> list[Queued]:
        """The next batch: every report of an alert, and then some of the other events."""
        # Counted first, so that none overtakes an alert that was put before it.
        lesser_count = min(len(self._lesser), _LESSER_AT_ONCE)
        alerts = [self._alerts.popleft() for _ in range(len(self._alerts))]
        return alerts + [self._lesser.popleft() for _ in range(lesser_count)]
