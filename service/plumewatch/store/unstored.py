"""The changes that are in force, and not yet in the database."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

from plumewatch.store.commits import Rows
from plumewatch.store.tables import EventRow

# Days of an outage. Beyond it the oldest events go; the alerts themselves are still kept.
MOST_EVENTS = 100_000
_EVENTS_IN_A_COMMIT = 1000


class Unstored:
    """Rows and events that wait for a commit. The journal's lock guards it."""

    def __init__(self) -> None:
        self.rows: Rows = {}
        self.events: deque[EventRow] = deque(maxlen=MOST_EVENTS)
        self.sent_count = 0
        """How many of the first events have gone out to subscribers already."""

    def __bool__(self) -> bool:
        return bool(self.rows or self.events)

    def add(self, rows: Rows, events: Sequence[EventRow]) -> None:
        dropped = max(0, len(self.events) + len(events) - MOST_EVENTS)
        self.sent_count = max(0, self.sent_count - dropped)
        self.rows |= rows
        self.events += events

    def next_part(self) -> tuple[Rows, list[EventRow], bool]:
        """What the next commit stores, and whether that is all. Rows go with the last part."""
        is_all = len(self.events) <= _EVENTS_IN_A_COMMIT
        events = list(islice(self.events, _EVENTS_IN_A_COMMIT))
        return dict(self.rows) if is_all else {}, events, is_all

    def remove(self, rows: Rows, events: Sequence[EventRow]) -> None:
        """Take out what a commit has stored, and keep what has changed again meanwhile."""
        for key, values in rows.items():
            if self.rows.get(key, ()) is values:
                del self.rows[key]
        stored = set(events)
        while self.events and self.events[0] in stored:
            self.events.popleft()
            self.sent_count = max(0, self.sent_count - 1)

    def take_unsent(self) -> list[EventRow]:
        """The events that have not gone out yet. They count as sent from now on."""
        count, self.sent_count = len(self.events) - self.sent_count, len(self.events)
        return list(islice(reversed(self.events), count))[::-1]
