"""The fleet's events, and the queue that carries them to the hub's writer."""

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
class FleetStarted:
    """The fleet is ready to be given the site's cameras."""


@dataclass(frozen=True)
class WorkerReady:
    """A new worker has its model, and no camera."""

    culprit: str | None
    """The camera that crashed the worker before it, if that is known only now."""


@dataclass(frozen=True)
class WorkerLost:
    """A worker has ended or failed to start. Its last reports are ahead of this event."""

    worker: int
    fault: str | None
    """The message of the service's fault, unless it was an empty worker on a drained node."""
    is_new_fault: bool
    """Whether to announce it even while another node's fault lasts."""
    culprit: str | None
    """The camera that crashed it or made it hang."""


@dataclass(frozen=True)
class FollowUp:
    """Work that the hub has put off, to do it behind the events that have come meanwhile."""

    task: Callable[..., None]


WorkerChange = FleetStarted | WorkerReady | WorkerLost
FleetEvent = Report | WorkerMeasured | WorkerChange | FollowUp


class Queued(NamedTuple):
    event: FleetEvent
    received_at: float
    """When it was put, on the machine's monotonic clock, since it measures a real delay."""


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
