"""The events that one channel still owes, and the order in which it pays."""

from collections import deque
from dataclasses import dataclass, field

from plumewatch.delivery.events import ALARMS, Event, concerns
from plumewatch.delivery.settings import Filters

_REMEMBERED = 1000
# Of one camera's faults and recoveries, a receiver that was away gets the latest so many.
_MOST_FAULTS = 100


@dataclass
class _Thread:
    events: deque[Event] = field(default_factory=deque)
    failures: int = 0

    @property
    def is_burning(self) -> bool:
        """It holds an alarm, of a fire that was not over when last heard of."""
        return self.events[-1].type != "alert.resolved" and any(
            e.type in ALARMS for e in self.events
        )


class Backlog:
    """Each alert's events keep their order. Alerts that still burn go before all else."""

    def __init__(self, channel_id: str, filters: Filters, cursor: int) -> None:
        self._channel_id, self._filters, self._read_seq = channel_id, filters, cursor
        self._threads: dict[str, _Thread] = {}
        self._ahead_of_store: deque[str] = deque(maxlen=_REMEMBERED)
        """The ids of events that came unstored, and will come again with a seq."""

    def __len__(self) -> int:
        return sum(len(thread.events) for thread in self._threads.copy().values())

    @property
    def cursor(self) -> int:
        """Nothing up to this seq is owed."""
        owed = (e.seq - 1 for thread in self._threads.values() for e in thread.events if e.seq)
        return min(owed, default=self._read_seq)

    def add(self, event: Event) -> bool:
        """Take the log's next event. True if it is an alarm that is now owed."""
        self._read_seq = event.seq or self._read_seq
        if not self._wants(event):
            return False
        if event.seq is None:
            self._ahead_of_store.append(event.id)
        elif self._ahead_of_store and event.id in self._ahead_of_store:
            self._number(event)
            return False
        events = self._threads.setdefault(event.thread, _Thread()).events
        # After an outage, one reminder says as much as a hundred in a row. So does one update.
        if len(events) > 1 and events[-1].kind == event.kind in ("alert.reminder", "alert.updated"):
            events.pop()
        events.append(event)
        if len(events) > _MOST_FAULTS and not event.is_alert:
            events.popleft()
        return event.type in ALARMS

    def next(self) -> Event | None:
        """A thread that keeps failing lets the others go first, in case the fault lies in it."""
        best = min(
            self._threads.values(), key=lambda t: (t.failures // 2, not t.is_burning), default=None
        )
        return best.events[0] if best else None

    def failed(self, event: Event) -> None:
        self._threads[event.thread].failures += 1

    def settle(self, event: Event) -> None:
        """The event that `next` gave was delivered or parked. So the receiver is there."""
        events = self._threads[event.thread].events
        events.popleft()
        if not events:
            del self._threads[event.thread]
        for thread in self._threads.values():
            thread.failures = 0

    def _wants(self, event: Event) -> bool:
        data, filters = event.data, self._filters
        # Who was told of a fire hears of its end, though its camera has been muted since.
        if data.get("muted") and not (event.type == "alert.resolved" and data.get("announced")):
            return False
        own_fault = data.get("channel_id") == self._channel_id
        return event.kind in filters.events and concerns(filters, data) and not own_fault

    def _number(self, stored: Event) -> None:
        """If it is still owed, the cursor must wait for it now that it has a seq."""
        events = self._threads.get(stored.thread, _Thread()).events
        for index, event in enumerate(events):
            if event.seq is None and event.id == stored.id:
                events[index] = stored
