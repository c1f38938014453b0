"""The event_log as dispatchers read it."""

from plumewatch.delivery.reading import Read
from plumewatch.errors import UnavailableError
from plumewatch.store.event_log import EventLog
from plumewatch.store.journal import Journal


class ChannelLog:
    def __init__(self, journal: Journal, event_log: EventLog) -> None:
        self._journal, self._event_log, self._first_seq = journal, event_log, journal.last_seq
        self.waking = event_log.waking

    def after(self, seq: int) -> Read:
        """It raises where the event_log gives nothing though the log goes on."""
        place = self._event_log.cursor_at(seq)

        def read() -> list[str]:
            if (recent := self._event_log.read_recent(place)) is not None:
                return recent
            before = place.seq
            if old := self._event_log.read_old(place):
                return old
            if place.seq == before:
                raise UnavailableError("the stored events cannot be read")
            return read()

        return read

    def recent(self, seq: int) -> Read:
        place = self._event_log.cursor_at(max(seq, self._first_seq))

        def read() -> list[str]:
            while (texts := self._event_log.read_recent(place)) is None:
                place.seq += 1
            return texts

        return read
