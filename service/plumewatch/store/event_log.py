"""The event log as subscribers read it: each at a cursor, so none holds up another."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Reversible
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy.exc import SQLAlchemyError

from plumewatch.errors import UnavailableError
from plumewatch.store.damage import suppress_damage
from plumewatch.store.disk_queue import DiskQueue
from plumewatch.store.journal import Journal
from plumewatch.store.tables import EventRow
from plumewatch.store.unstored import MOST_EVENTS

_TAIL_EVENTS = 1000
_PAGE_EVENTS = 200
# A subscriber that is far behind waits this long for old events, since new ones may be alarms.
_READ_TIMEOUT_S = 1.0
_MOST_WAITING_READS = 600


def _encode(kind: str, time: datetime, data: Any, **more: Any) -> str:
    return json.dumps(to_jsonable_python({**more, "type": kind, "time": time, "data": data}))


def _encode_stored(event: EventRow) -> str:
    return _encode(event.type, event.time, event.data, seq=event.seq)


@dataclass
class Cursor:
    """The last stored event, and the last message without a seq, that a subscriber was given."""

    seq: int
    transient_number: int
    ahead_seq: int = 0
    """The seq after which events go out ahead of their turn, while older ones cannot be read."""


class EventLog:
    """The stored log's tail, and the messages that are not stored, as JSON text."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = threading.Lock()
        self._tail: deque[tuple[int, str]] = deque(maxlen=_TAIL_EVENTS)
        self._before_tail = journal.last_seq
        """The seq of the last event that only the database has."""
        self._unstored: deque[tuple[int, str]] = deque(maxlen=MOST_EVENTS)
        self._stats: list[tuple[int, str]] = []
        self._transient_count = 0
        """How many messages without a seq there have been, by which they are numbered."""
        self._reads = DiskQueue("old events")
        self._wakers: set[Callable[[], object]] = set()
        journal.subscriber = self

    @property
    def subscribers(self) -> int:
        return len(self._wakers)

    def add_stored(self, events: list[EventRow], still_unstored: int) -> None:
        """Take the log's next events, which replace all but the last so many unstored ones."""
        with self._changing():
            while len(self._unstored) > still_unstored:
                self._unstored.popleft()
            for event in events:
                if len(self._tail) == self._tail.maxlen:
                    self._before_tail = self._tail[0][0]
                self._tail.append((event.seq, _encode_stored(event)))

    def add_unstored(self, events: list[EventRow]) -> None:
        """Send events ahead of a store that cannot be written."""
        with self._changing():
            for event in events:
                self._transient_count += 1
                text = _encode(event.type, event.time, event.data, stored=False)
                self._unstored.append((self._transient_count, text))

    def set_stats(self, stats: Any) -> None:
        """Replace the `stats` message. A slow subscriber skips the earlier ones."""
        text = _encode("stats", self._journal.clock.now(), stats)
        with self._changing():
            self._transient_count += 1
            self._stats = [(self._transient_count, text)]

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """Call `wake`, from any thread, whenever there is news."""
        with self._lock:
            self._wakers.add(wake)
        try:
            yield
        finally:
            with self._lock:
                self._wakers.discard(wake)

    def cursor_at(self, seq: int) -> Cursor:
        """The cursor after a stored event, before all that has gone out unstored."""
        with self._lock:
            transient_number = self._unstored[0][0] - 1 if self._unstored else self._transient_count
            newest = self._tail[-1][0] if self._tail else self._before_tail
        return Cursor(seq, transient_number, newest)

    def open(self, since: int | None) -> tuple[Cursor, list[str]]:
        """A new subscriber's cursor, and its first messages."""
        cursor, pruned_seq = self.cursor_at(since or 0), self._journal.pruned_seq
        if since is not None and since <= cursor.ahead_seq:
            return cursor, [self._gap(since, pruned_seq)] if 0 < since < pruned_seq else []
        events, last_seq = self._journal.standing_events()
        messages = [_encode_stored(event) for event in events]
        if since is not None:
            # Its seq is from another database. Waiting for ours to reach it would hide alarms.
            messages.insert(0, self._gap(since, last_seq))
        return Cursor(last_seq, cursor.transient_number, last_seq), messages

    def read_recent(self, cursor: Cursor) -> list[str] | None:
        """What is new at a cursor, from memory; None if it is too far behind for that."""
        with self._lock:
            if cursor.seq < self._before_tail:
                return None
            stored = _after(self._tail, cursor.seq)
            transient = self._transient(cursor)
        cursor.seq = stored[-1][0] if stored else cursor.seq
        return [text for _, text in stored] + transient

    def read(self, cursor: Cursor) -> list[str]:
        """What is next at a cursor; nothing once it has caught up. It may read the database."""
        while (recent := self.read_recent(cursor)) is None:
            before = cursor.seq
            if (old := self.read_old(cursor)) or cursor.seq == before:
                return old
        return recent

    def read_old(self, cursor: Cursor) -> list[str]:
        """The next page at a cursor, from the database. While that gives none, what is new."""
        with suppress(UnavailableError):
            return self.read_page(cursor)
        # In the form of unstored events, so that a subscriber knows them again later.
        events = map(json.loads, self.read_ahead(cursor))
        return [_encode(e["type"], e["time"], e["data"], stored=False) for e in events]

    def read_page(self, cursor: Cursor) -> list[str]:
        """The next page at a cursor, or `UnavailableError` if the database gives none in time."""
        if self._reads.busy_s <= _READ_TIMEOUT_S and len(self._reads) <= _MOST_WAITING_READS:
            page = self._reads.submit(partial(self._page_after, cursor.seq))
            with suppress(TimeoutError, SQLAlchemyError):
                messages, cursor.seq = page.result(_READ_TIMEOUT_S)
                return messages
        raise UnavailableError("the stored events cannot be read")

    def read_ahead(self, cursor: Cursor) -> list[str]:
        """The new events in memory, ahead of their turn. The cursor's `seq` stays behind them."""
        with self._lock:
            stored = _after(self._tail, cursor.ahead_seq)
            transient = self._transient(cursor, with_stats=False)
        cursor.ahead_seq = stored[-1][0] if stored else cursor.ahead_seq
        return [text for _, text in stored] + transient

    def _page_after(self, seq: int) -> tuple[list[str], int]:
        """The messages after a seq, and the seq that they reach. A `gap` stands for lost ones."""
        before_tail = self._before_tail
        with suppress_damage():
            events = self._journal.events_after(seq, _PAGE_EVENTS)
            return [*map(_encode_stored, events)], events[-1].seq if events else before_tail
        seqs = range(seq + 1, min(seq + _PAGE_EVENTS, before_tail) + 1)
        events = self._journal.reader.readable_events(seqs)
        gap = self._gap(seq, seqs[-1])
        return [*map(_encode_stored, events), *[gap] * (len(events) < len(seqs))], seqs[-1]

    def _gap(self, since: int, last_seq: int) -> str:
        return _encode("gap", self._journal.clock.now(), {"since": since, "last_seq": last_seq})

    def _transient(self, cursor: Cursor, *, with_stats: bool = True) -> list[str]:
        """The new messages that have no seq. A `stats` says that all stored ones were given."""
        stats = _after(self._stats, cursor.transient_number) if with_stats else []
        transient = sorted(_after(self._unstored, cursor.transient_number) + stats)
        cursor.transient_number = transient[-1][0] if transient else cursor.transient_number
        return [text for _, text in transient]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            for wake in self._wakers:
                wake()


def _after(entries: Reversible[tuple[int, str]], number: int) -> list[tuple[int, str]]:
    return list(takewhile(lambda entry: entry[0] > number, reversed(entries)))[::-1]
