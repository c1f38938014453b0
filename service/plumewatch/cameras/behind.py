"""When a stream that falls behind is a fault, and when it is opened anew."""

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.cameras.streams import Packet

# The time before a reconnect, in multiples of the limit. A new connection is blind until its first
# keyframe, so late pictures are looked at first. It must itself last that long to end the fault.
_PATIENCE = 2.0
# A stream has caught up once it is less than this share of the limit behind.
_CAUGHT_UP = 0.25


class BehindCheck:
    """Sets `fault` and `wants_reconnect` from a camera's delay, across its connections."""

    def __init__(self, limit_s: float) -> None:
        self._limit_s = limit_s
        self._since_s: float | None = None
        """The stream's time when this connection began to count as behind."""
        self.fault: Fault | None = None
        self.wants_reconnect = False

    def observe(self, packet: Packet) -> None:
        patience_s = _PATIENCE * self._limit_s
        if packet.behind_s > self._limit_s:
            message = f"its video comes too slowly, and has fallen over {self._limit_s:g} s behind"
            self.fault = Fault(Reason.BEHIND, message)
        if packet.behind_s < _CAUGHT_UP * self._limit_s:
            self._since_s = None
            if packet.time_s >= patience_s:
                self.fault = None
        elif self.fault:
            self._since_s = self._since_s or packet.time_s
        self.wants_reconnect = packet.time_s - (self._since_s or packet.time_s) > patience_s
