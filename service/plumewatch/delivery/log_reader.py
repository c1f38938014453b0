"""One channel's way through the event log, which no damaged or slow disk may block."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from plumewatch.delivery.events import Event
from plumewatch.store.event_log import EventLog

log = logging.getLogger(__name__)

# No further page of old events is asked for after this, while a new event may be an alarm.
_CATCH_UP_S = 1.0


class LogReader:
    """Gives a channel the events after its cursor.

    While the stored log fails, hangs or is slow, it gives the new events from memory, without a
    seq. So the cursor stays, and what lies between is still delivered if the log recovers.
    """

    def __init__(self, event_log: EventLog, seq: int) -> None:
        self._event_log, self._cursor = event_log, event_log.cursor_at(seq)
        # What came before this reader began may hold an alarm too.
        self._cursor.ahead_seq = seq
        self.failure: str | None = None
        """Why the log cannot be read, until it can again."""
        self.unreadable = 0
        """How many of the log's entries were no events."""

    def read(self) -> Iterator[Event]:
        """The events since the last call."""
        event_log, cursor, until = self._event_log, self._cursor, time.monotonic() + _CATCH_UP_S
        try:
            while (recent := event_log.read_recent(cursor)) is None and time.monotonic() < until:
                yield from self._parse(event_log.read_page(cursor))
            self.failure = None
        except Exception as error:
            recent, self.failure = None, f"the log cannot be read: {type(error).__name__}"
        if recent is None:
            ahead = self._parse(event_log.read_ahead(cursor))
            # A log that is only slow keeps its order for all else.
            yield from (replace(e, seq=None) for e in ahead if self.failure or e.is_alarm)
        else:
            yield from self._parse(recent)

    def _parse(self, texts: Iterable[str]) -> Iterator[Event]:
        for text in texts:
            try:
                yield Event.parse(text)
            except (ValueError, LookupError, TypeError):
                self.unreadable += 1
                log.error("An entry of the log is no event, and is passed over")
