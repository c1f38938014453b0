"""The events that one channel has yet to deliver, and the order in which it sends them."""

from collections import OrderedDict
from collections.abc import Container
from dataclasses import dataclass, field
from enum import IntEnum

from plumewatch.delivery.events import Event
from plumewatch.delivery.filters import Filters
from plumewatch.store.unstored import MOST_EVENTS

FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 15.0
# Of one camera's faults and recoveries, a receiver that was away gets the latest so many.
_MOST_FAULTS = 100
# A refused event is given up after this, unless it is an alarm of an unresolved alert.
_MOST_REFUSALS = 3
# After an outage, the last of these says as much as a hundred in a row.
_REPLACED_BY_THE_NEXT = ("alert.reminder", "alert.updated")


class Priority(IntEnum):
    """How soon an event is sent, which depends on all that is pending of its subject."""

    ALARM = 0
    """An alarm is pending, and its fire was not over when last heard of."""
    LATE_ALARM = 1
    """An alarm is pending, and so is the end of its alert. People may not know of that fire."""
    OTHER = 2


@dataclass(eq=False)
class _Entry:
    """A pending event, with the state of its retries after a refusal."""

    event: Event
    refusals: int = 0
    due_at: float = 0.0


@dataclass
class _Backlog:
    """The pending events of one subject."""

    queue: list[_Entry] = field(default_factory=list)
    refused_alarms: list[_Entry] = field(default_factory=list)
    """Alarms that are retried outside the queue, so that they hold up no later event."""
    failures: int = 0
    """How many attempts have failed since the receiver last took anything."""

    @property
    def entries(self) -> list[_Entry]:
        return self.refused_alarms + self.queue

    @property
    def priority(self) -> Priority:
        """The priority of the queue's first event."""
        if not any(entry.event.is_alarm for entry in self.queue):
            return Priority.OTHER
        is_over = self.queue[-1].event.kind == "alert.resolved"
        return Priority.LATE_ALARM if is_over else Priority.ALARM

    def heads(self) -> list[tuple[Priority, _Entry]]:
        """The entries that need wait for no earlier one."""
        first = [(self.priority, entry) for entry in self.queue[:1]]
        return [(Priority.ALARM, entry) for entry in self.refused_alarms] + first

    def find(self, event: Event) -> _Entry | None:
        return next((entry for entry in self.entries if entry.event.id == event.id), None)

    def remove(self, entry: _Entry) -> None:
        (self.queue if entry in self.queue else self.refused_alarms).remove(entry)

    def append(self, event: Event) -> None:
        queue = self.queue
        if len(queue) > 1 and queue[-1].event.kind == event.kind in _REPLACED_BY_THE_NEXT:
            queue.pop()
        queue.append(_Entry(event))
        if len(queue) > _MOST_FAULTS and not event.is_alert:
            del queue[0]
        if event.is_alarm:
            self.failures, queue[0].due_at = 0, 0.0

    def set_seq(self, stored: Event) -> None:
        """Give its seq to an event that came without one, so that the cursor waits for it."""
        if entry := self.find(stored):
            entry.event = stored


class PendingEvents:
    """A channel's undelivered events. Each subject's keep their order, but for a refused alarm."""

    def __init__(self, channel_id: str, filters: Filters, cursor: int) -> None:
        self._channel_id, self._filters, self._read_seq = channel_id, filters, cursor
        self._backlogs: dict[str, _Backlog] = {}
        self._ahead_of_store: OrderedDict[str, str] = OrderedDict()
        """The ids of events that came without a seq, and will come again with one."""

    def __len__(self) -> int:
        return len(self._entries())

    @property
    def cursor(self) -> int:
        """The seq up to which no event is pending."""
        seqs = (entry.event.seq for entry in self._entries())
        return min((seq - 1 for seq in seqs if seq), default=self._read_seq)

    @property
    def refused_alarms(self) -> list[Event]:
        """The alarms that were refused, and are retried until their alert ends."""
        return [e.event for backlog in self._backlogs.values() for e in backlog.refused_alarms]

    @property
    def refused_ids(self) -> set[str]:
        """The ids of all events that were refused and are still retried."""
        return {entry.event.id for entry in self._entries() if entry.refusals}

    def add(self, event: Event) -> bool:
        """Take the log's next event. Returns whether it is an alarm that is newly pending."""
        self._read_seq = event.seq or self._read_seq
        is_own_fault = event.data.get("channel_id") == self._channel_id
        if is_own_fault or not self._filters.accepts(event):
            return False
        if event.id in self._ahead_of_store:
            if event.seq:
                del self._ahead_of_store[event.id]
                self._backlog_of(event).set_seq(event)
            return False
        if event.seq is None:
            self._ahead_of_store[event.id] = event.subject
            if len(self._ahead_of_store) > MOST_EVENTS:
                self._ahead_of_store.popitem(last=False)
        else:
            # Later events of its subject that overtook it are sent again, or it would have the
            # last word: a fire that opens after its end.
            for key in [
                k for k, subject in self._ahead_of_store.items() if subject == event.subject
            ]:
                del self._ahead_of_store[key]
        self._backlogs.setdefault(event.subject, _Backlog()).append(event)
        return event.is_alarm

    def next(
        self, now: float, *priorities: Priority, busy: Container[str] = (), untried: bool = False
    ) -> Event | None:
        """The first event of one of these priorities that is due.

        It passes over the subjects in `busy`, and with `untried` those that have failed.
        A subject that keeps failing lets the others go first, in case the fault lies in it.
        """
        due = (
            ((backlog.failures, priority), entry.event)
            for subject, backlog in self._backlogs.items()
            if subject not in busy and not (untried and backlog.failures)
            for priority, entry in backlog.heads()
            if priority in priorities and entry.due_at <= now
        )
        return min(due, key=lambda pair: pair[0], default=(None, None))[1]

    def delivered(self, event: Event) -> None:
        """Note that the receiver took an event, which shows that it is there for all subjects."""
        self._drop(event)
        for backlog in self._backlogs.values():
            backlog.failures = 0

    def failed(self, event: Event) -> None:
        """Note that an attempt failed. The event stays pending."""
        self._backlog_of(event).failures += 1

    def refused(self, event: Event, now: float, unresolved_ids: Container[str]) -> None:
        """Put off an event that the receiver objects to, or give it up."""
        backlog = self._backlog_of(event)
        if not (entry := backlog.find(event)):
            return
        entry.due_at = now + min(FIRST_RETRY_S * 2 ** min(entry.refusals, 4), LONGEST_RETRY_S)
        entry.refusals += 1
        if event.is_alarm and event.subject in unresolved_ids:
            backlog.remove(entry)
            # As in the queue, one escalation or reminder replaces the earlier ones.
            others = [e for e in backlog.refused_alarms if e.event.kind != event.kind]
            backlog.refused_alarms = [*others, entry]
        elif entry.refusals >= _MOST_REFUSALS or backlog.priority is Priority.ALARM:
            self._drop(event)

    def give_up_ended(self, unresolved_ids: Container[str]) -> None:
        """Stop retrying the refused alarms of alerts that are over."""
        for event in self.refused_alarms:
            if event.subject not in unresolved_ids:
                self._drop(event)

    def _entries(self) -> list[_Entry]:
        return [entry for backlog in self._backlogs.values() for entry in backlog.entries]

    def _backlog_of(self, event: Event) -> _Backlog:
        """The backlog of an event's subject, or an empty one that is not kept."""
        return self._backlogs.get(event.subject) or _Backlog()

    def _drop(self, event: Event) -> None:
        backlog = self._backlog_of(event)
        if entry := backlog.find(event):
            backlog.remove(entry)
            if not backlog.entries:
                del self._backlogs[event.subject]
