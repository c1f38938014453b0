"""The clock that the service is given, and a simulated one for tests."""

import time
from datetime import UTC, datetime, timedelta


class Clock:
    """The machine's wall clock and its monotonic clock."""

    def now(self) -> datetime:
        """The wall clock's time, to the millisecond. It may be wrong, and may be set."""
        now = datetime.fromtimestamp(time.time(), UTC)
        return now.replace(microsecond=now.microsecond // 1000 * 1000)

    def monotonic(self) -> float:
        """Seconds since some moment in the past. They never go back."""
        return time.monotonic()


class SimulatedClock(Clock):
    """A clock that moves only when it is told to."""

    def __init__(self, now: datetime = datetime(2027, 1, 4, 12, tzinfo=UTC)) -> None:
        self._now, self._monotonic_s = now, 1000.0

    def now(self) -> datetime:
        return self._now

    def monotonic(self) -> float:
        return self._monotonic_s

    def advance(self, duration_s: float) -> None:
        """Let time pass."""
        self._monotonic_s += duration_s
        self.set_forward(duration_s)

    def set_forward(self, duration_s: float) -> None:
        """Set the wall clock alone, as NTP or a person does."""
        self._now += timedelta(seconds=duration_s)
