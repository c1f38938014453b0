"""How old a record is, whatever the clock read when it was stamped, and whatever it reads now."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from plumewatch.store.journal import Journal
from plumewatch.store.tables import MarkRow

log = logging.getLogger(__name__)

HOUR_S = 3600
_COUNTED = "retention:counted_s"
_CLOCK = "retention:clock_s"
_HOUR = "retention:hour:"
# A weekend. It is also the most by which a wrong clock can make a record go early.
_LONGEST_STOP = timedelta(days=3)
_STOP_SHARE = 0.1


class Ages:
    """Counts the time that the service has seen pass, and notes the count at each clock hour.

    A stamp is as old as the count has grown since the clock last showed that stamp's hour. One from
    an hour that was never noted is new when it is first met.
    """

    def __init__(self, journal: Journal, kept: timedelta) -> None:
        """Carry on the last run's count.

        The stop since then counts only if it is short beside `kept`, or it may be a wrong clock.
        """
        self._journal = journal
        self._longest_stop_s = min(_LONGEST_STOP, kept * _STOP_SHARE).total_seconds()
        with journal.read() as session:
            own = select(MarkRow).where(MarkRow.id.startswith("retention:"))
            marks = {row.id: row.value for row in session.scalars(own)}
        self._clock_s, self._monotonic_s = self._read_clocks()
        self.counted_s: float = marks.pop(_COUNTED, 0)
        stop_s = self._clock_s - marks.pop(_CLOCK, self._clock_s)
        if abs(stop_s) <= self._longest_stop_s:
            self.counted_s += stop_s
        else:
            log.warning(
                "The clock has moved by %.1f days since the last run. "
                "It may be wrong, so that makes no record older",
                stop_s / (24 * HOUR_S),
            )
        self._ends_s = {int(name.removeprefix(_HOUR)): value for name, value in marks.items()}
        """The count at the end of each hour, by its number since 1970."""
        self._unstored: set[int] = set()
        self.advance()

    def advance(self) -> None:
        """Count the time since the last call."""
        clock_s, monotonic_s = self._read_clocks()
        ran_s, shown_s = monotonic_s - self._monotonic_s, clock_s - self._clock_s
        # A clock that is set back may have been ahead at the start, and counted as a stop.
        is_set_back = 0 < ran_s - shown_s <= self._longest_stop_s
        self.counted_s += shown_s if is_set_back else ran_s
        self._clock_s, self._monotonic_s = clock_s, monotonic_s
        hour, end_s = int(clock_s // HOUR_S), round(self.counted_s + HOUR_S - clock_s % HOUR_S)
        if hour not in self._ends_s or end_s > self._ends_s[hour] + 1:
            self._note(hour, end_s)

    def meet(self, hours: Iterable[int]) -> None:
        """Begin to count for those of these hours that are new."""
        for hour in set(hours) - self._ends_s.keys():
            self._note(hour, round(self.counted_s))

    def is_older(self, stamp: datetime, age: timedelta) -> bool:
        self.meet([hour := int(stamp.timestamp() // HOUR_S)])
        return self.counted_s - self._ends_s[hour] > age.total_seconds()

    def spans_older(self, age: timedelta) -> list[tuple[datetime, datetime]]:
        """The spans of time whose stamps are older than this."""
        before_s = self.counted_s - age.total_seconds()
        old = {hour for hour, end_s in self._ends_s.items() if end_s < before_s}
        starts = sorted(hour for hour in old if hour - 1 not in old)
        ends = sorted(hour + 1 for hour in old if hour + 1 not in old)
        return [(_start_of(a), _start_of(b)) for a, b in zip(starts, ends, strict=True)]

    def forget(self, start: datetime, end: datetime) -> None:
        """Drop a span whose records have been deleted."""
        hours = range(int(start.timestamp() // HOUR_S), int(end.timestamp() // HOUR_S))
        with self._journal.write() as tx:
            for hour in hours:
                tx.remove(MarkRow(id=f"{_HOUR}{hour}"))
        for hour in hours:
            del self._ends_s[hour]
        self._unstored.difference_update(hours)

    def store(self) -> None:
        """Write the count, about once an hour. What is counted after that is taken for a stop."""
        if not self._unstored:
            return
        marks = {f"{_HOUR}{hour}": self._ends_s[hour] for hour in self._unstored}
        marks |= {_COUNTED: round(self.counted_s), _CLOCK: round(self._clock_s)}
        with self._journal.write() as tx:
            for name, value in marks.items():
                tx.put(MarkRow(id=name, value=value))
        self._unstored.clear()

    def _read_clocks(self) -> tuple[float, float]:
        return self._journal.clock.now().timestamp(), self._journal.clock.monotonic()

    def _note(self, hour: int, end_s: int) -> None:
        self._ends_s[hour] = end_s
        self._unstored.add(hour)


def _start_of(hour: int) -> datetime:
    return datetime.fromtimestamp(hour * HOUR_S, UTC)
