"""One channel's way through the event log, which no damaged or slow disk may block."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from plumewatch.delivery.events import Event
from plumewatch.errors import UnavailableError
from plumewatch.store.event_log import Cursor, EventLog

log = logging.getLogger(__name__)

# No further page of old events is asked for after this, while a new event may be an alarm.
_CATCH_UP_S = 1.0
_MOST_EVENTS_AHEAD = 1000


class LogReader:
    """Gives a channel the events after its cursor.

    While the stored log fails, hangs or is slow, it gives the new events from memory, without a
    seq. So the cursor stays, and what lies between is still delivered if the log recovers.
    """

    def __init__(self, event_log: EventLog, seq: int) -> None:
        self._event_log, self._cursor = event_log, event_log.cursor_at(seq)
        self._ahead: Cursor | None = None
        """How far it has come in memory, while `_cursor` is behind."""
        self.failure: str | None = None
        """Why the log cannot be read, until it can again."""
        self.unreadable = 0
        """How many of the log's entries were no events."""

    def read(self) -> Iterator[Event]:
        """The events since the last call."""
        cursor, until = self._cursor, time.monotonic() + _CATCH_UP_S
        try:
            while (recent := self._event_log.read_recent(cursor)) is None:
                if time.monotonic() >= until:
                    break
                yield from self._parse(self._read_page())
            self.failure = None
        except Exception as error:
            recent, self.failure = None, f"the log cannot be read: {type(error).__name__}"
        if recent is None:
            yield from (replace(event, seq=None) for event in self._parse(self._read_ahead()))
        else:
            self._ahead = None
            yield from self._parse(recent)

    def _read_page(self) -> list[str]:
        """The next old events. The log waits for the database a second at most."""
        before = self._cursor.seq
        page = self._event_log.read_old(self._cursor)
        if self._cursor.seq == before:
            raise UnavailableError("the stored events cannot be read")
        return page

    def _read_ahead(self) -> list[str]:
        """The new events that are in memory, passing over all that is not."""
        ahead = self._ahead = self._ahead or self._event_log.cursor_at(self._cursor.seq)
        ahead.seq = max(ahead.seq, self._cursor.seq, ahead.ahead_seq - _MOST_EVENTS_AHEAD)
        while (recent := self._event_log.read_recent(ahead)) is None:
            ahead.seq += 1
        return recent

    def _parse(self, texts: Iterable[str]) -> Iterator[Event]:
        for text in texts:
            try:
                yield Event.parse(text)
            except (ValueError, LookupError, TypeError):
                self.unreadable += 1
                log.error("An entry of the log is no event, and is passed over")
