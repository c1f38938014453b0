"""The events that one channel still owes, and the order in which it pays."""

from collections import OrderedDict, deque
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field

from plumewatch.delivery.events import Event, concerns
from plumewatch.delivery.settings import AppriseSettings, Filters
from plumewatch.store.unstored import MOST_EVENTS

FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 15.0
# Of one camera's faults and recoveries, a receiver that was away gets the latest so many.
_MOST_FAULTS = 100
# For all but the alarm of an alert that stands.
_MOST_REFUSALS = 3
_MUTINGS = ("camera.muted", "camera.unmuted")


@dataclass
class _Owed:
    event: Event
    refusals: int = 0
    due_at: float = 0.0


@dataclass
class _Thread:
    queue: deque[_Owed] = field(default_factory=deque)
    aside: list[_Owed] = field(default_factory=list)
    """Refused alarms, which are tried again and meanwhile let the queue pass."""
    failures: int = 0

    @property
    def is_burning(self) -> bool:
        """It holds an alarm, of a fire that was not over when last heard of."""
        queue = self.queue
        return any(o.event.is_alarm for o in queue) and queue[-1].event.kind != "alert.resolved"

    def __iter__(self) -> Iterator[_Owed]:
        return iter((*self.aside, *self.queue))

    def find(self, event: Event) -> _Owed | None:
        return next((owed for owed in self if owed.event.id == event.id), None)

    def remove(self, owed: _Owed) -> None:
        (self.aside if owed in self.aside else self.queue).remove(owed)


class PendingEvents:
    """Each alert's events keep their order, but for an alarm that the receiver has refused."""

    def __init__(self, channel_id: str, filters: Filters, cursor: int) -> None:
        self._channel_id, self._filters, self.read_seq = channel_id, filters, cursor
        self._threads: dict[str, _Thread] = {}
        self._ahead_of_store: OrderedDict[str, None] = OrderedDict()
        """The ids of events that came without a seq, and will come again with one."""

    def __len__(self) -> int:
        return sum(len(thread.queue) + len(thread.aside) for thread in self._threads.values())

    @property
    def cursor(self) -> int:
        """Nothing up to this seq is owed."""
        owed = (o.event.seq - 1 for thread in self._threads.values() for o in thread if o.event.seq)
        return min(owed, default=self.read_seq)

    @property
    def refused_alarms(self) -> list[Event]:
        return [owed.event for thread in self._threads.values() for owed in thread.aside]

    @property
    def refused_ids(self) -> set[str]:
        """Of all events that were refused and are still tried."""
        return {o.event.id for thread in self._threads.values() for o in thread if o.refusals}

    def add(self, event: Event) -> bool:
        """Take the log's next event. True if it is an alarm that is now owed."""
        self.read_seq = event.seq or self.read_seq
        if not self._wants(event):
            return False
        if event.id in self._ahead_of_store:
            if event.seq:
                del self._ahead_of_store[event.id]
                self._number(event)
            return False
        if event.seq is None:
            self._ahead_of_store[event.id] = None
            if len(self._ahead_of_store) > MOST_EVENTS:
                self._ahead_of_store.popitem(last=False)
        thread = self._threads.setdefault(event.thread, _Thread())
        queue = thread.queue
        # After an outage, one reminder says as much as a hundred in a row. So does one update.
        if len(queue) > 1 and queue[-1].event.kind == event.kind in (
            "alert.reminder",
            "alert.updated",
        ):
            queue.pop()
        queue.append(_Owed(event))
        if len(queue) > _MOST_FAULTS and not event.is_alert:
            queue.popleft()
        if event.is_alarm:
            thread.failures, queue[0].due_at = 0, 0.0
        return event.is_alarm

    def next(
        self, now: float, *, burning: bool, busy: Container[str] = (), untried: bool = False
    ) -> Event | None:
        """What is due first, of the alerts that still burn or else of the rest.

        A thread that keeps failing lets the others go first, in case the fault lies in it.
        """
        due = (
            (thread.failures, owed.event)
            for key, thread in self._threads.items()
            if key not in busy and not (untried and thread.failures)
            for owed in _heads(thread, burning=burning)
            if owed.due_at <= now
        )
        return min(due, key=lambda pair: pair[0], default=(0, None))[1]

    def failed(self, event: Event) -> None:
        if thread := self._threads.get(event.thread):
            thread.failures += 1

    def refused(self, event: Event, now: float, standing: Container[str]) -> None:
        """Put off an event that the receiver objects to, or give it up."""
        if not (owed := self._find(event)):
            return
        thread = self._threads[event.thread]
        owed.due_at = now + min(FIRST_RETRY_S * 2 ** min(owed.refusals, 4), LONGEST_RETRY_S)
        owed.refusals += 1
        if event.is_alarm and event.thread in standing:
            thread.remove(owed)
            # As in the queue, one escalation or reminder stands for the earlier ones.
            thread.aside = [*(o for o in thread.aside if o.event.kind != event.kind), owed]
        elif owed.refusals >= _MOST_REFUSALS or thread.is_burning:
            self._drop(event)

    def give_up_ended(self, standing: Collection[str]) -> None:
        """Stop trying the refused alarms of alerts that are over."""
        for event in self.refused_alarms:
            if event.thread not in standing:
                self._drop(event)

    def settle(self, event: Event) -> None:
        """The event was delivered. So the receiver is there."""
        self._drop(event)
        for thread in self._threads.values():
            thread.failures = 0

    def _find(self, event: Event) -> _Owed | None:
        return self._threads.get(event.thread, _Thread()).find(event)

    def _drop(self, event: Event) -> None:
        if owed := self._find(event):
            thread = self._threads[event.thread]
            thread.remove(owed)
            if not (thread.queue or thread.aside):
                del self._threads[event.thread]

    def _wants(self, event: Event) -> bool:
        data, filters = event.data, self._filters
        # Who was told of a fire hears of its end, though its camera has been muted since.
        if not data.get("announced", True) or (
            data.get("muted") and event.kind != "alert.resolved"
        ):
            return False
        # A downtime is over by the time that it is told, and people need to hear of it only once.
        if (event.type, data.get("reason")) == ("service.recovered", "downtime") and (
            isinstance(filters, AppriseSettings) and "service.fault" in filters.events
        ):
            return False
        # A camera that is muted calls nobody, just as one with a fault.
        asked = event.kind in filters.events or (
            event.type in _MUTINGS and "camera.fault" in filters.events
        )
        own_fault = data.get("channel_id") == self._channel_id
        return asked and concerns(filters, data) and not own_fault

    def _number(self, stored: Event) -> None:
        """If it is still owed, the cursor must wait for it now that it has a seq.

        If it has overtaken older events of its thread, it is owed after them, even a second time.
        """
        if not (thread := self._threads.get(stored.thread)):
            return
        owed = thread.find(stored)
        if owed:
            owed.event = stored
        if owed not in thread.aside and any(o.event.seq for o in thread.queue if o is not owed):
            if owed:
                thread.remove(owed)
            older = [index for index, o in enumerate(thread.queue) if o.event.seq]
            thread.queue.insert(older[-1] + 1, owed or _Owed(stored))


def _heads(thread: _Thread, *, burning: bool) -> list[_Owed]:
    """The thread's events that need wait for no other."""
    first = [thread.queue[0]] if thread.queue and thread.is_burning == burning else []
    return [*thread.aside, *first] if burning else first
