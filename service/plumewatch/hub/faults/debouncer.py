"""Making one fault of a link that comes and goes. A new fault is never held back."""

import math

from plumewatch.cameras.faults import Fault

_FIRST_HOLD_S = 15.0
_LONGEST_HOLD_S = 120.0
# A fault this soon after a recovery is the same outage.
_RELAPSE_S = 600.0
# One outage passes through several reasons: the stream ends, then the path is gone, and so on.
_NEW_REASON_S = 20.0


class Debouncer:
    """Debounces the fault of one camera's link. Times are on the monotonic clock."""

    def __init__(self, told: Fault | None = None) -> None:
        self.told = self.reported = told
        """The fault that is announced, and the one that was last reported."""
        self._reported_at, self._recovered_at, self._hold_s = 0.0, -math.inf, _FIRST_HOLD_S
        self._expects_news = False

    @property
    def is_pending(self) -> bool:
        """Whether `settle` has anything to wait for."""
        return self.reported is not self.told and self.reported != self.told

    def expect_news(self) -> None:
        """Let the next report count at once, since the camera has been set up anew."""
        self._expects_news, self.reported = True, self.told

    def report(self, fault: Fault | None, now: float) -> None:
        if fault and self.reported is None:
            relapse = self.told or now - self._recovered_at < _RELAPSE_S
            self._hold_s = min(2 * self._hold_s, _LONGEST_HOLD_S) if relapse else _FIRST_HOLD_S
        if (fault and fault.reason) != (self.reported and self.reported.reason):
            self._reported_at = now
        self.reported = fault
        if self._expects_news or self.told is None or (fault and fault.reason == self.told.reason):
            self.told, self._expects_news = fault, False

    def settle(self, now: float) -> None:
        """Announce a recovery or a new reason, if it has lasted long enough."""
        hold_s = _NEW_REASON_S if self.reported else self._hold_s
        if self.reported != self.told and now - self._reported_at >= hold_s:
            self.told = self.reported
            self._recovered_at = self._recovered_at if self.told else now
