"""The feed as couriers read it."""

from plumewatch.delivery.reading import Read
from plumewatch.errors import UnavailableError
from plumewatch.hub.feed import Feed
from plumewatch.store.journal import Journal


class ChannelLog:
    def __init__(self, journal: Journal, feed: Feed) -> None:
        self._journal, self._feed, self._first_seq = journal, feed, journal.last_seq
        self.waking = feed.waking

    def after(self, seq: int) -> Read:
        """It raises where the feed gives nothing though the log goes on."""
        place = self._feed.place_at(seq)

        def read() -> list[str]:
            if (recent := self._feed.read_recent(place)) is not None:
                return recent
            before = place.seq
            if old := self._feed.read_old(place):
                return old
            if place.seq == before:
                raise UnavailableError("the stored events cannot be read")
            return read()

        return read

    def recent(self, seq: int) -> Read:
        place = self._feed.place_at(max(seq, self._first_seq))

        def read() -> list[str]:
            while (texts := self._feed.read_recent(place)) is None:
                place.seq += 1
            return texts

        return read
