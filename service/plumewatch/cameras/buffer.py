"""The last few seconds of a stream, still encoded."""

import threading
from collections import deque

from plumewatch.cameras.streams import Packet

PRE_ROLL_S = 10.0
"""What an alert's clip shows before it. A look back needs half of that."""
# Reached only when keyframes are minutes apart.
_MAX_BYTES = 64_000_000
_MAX_PACKETS = 10_000


class PacketBuffer:
    """Whole groups of pictures, from a keyframe on. One thread adds while another reads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._packets: deque[Packet] = deque()
        self._keyframes: deque[Packet] = deque()
        self._bytes = 0
        self.newest: Packet | None = None
        self.keyframe_gap_s = 0.0
        """Between the last two keyframes; 0 until there have been two."""

    def add(self, packet: Packet) -> None:
        """Keep a packet. Those before the first keyframe would decode grey, and are dropped."""
        if self.newest is None and not packet.keyframe:
            return
        with self._lock:
            if packet.keyframe:
                if self._keyframes:
                    self.keyframe_gap_s = packet.time_s - self._keyframes[-1].time_s
                self._keyframes.append(packet)
            self._packets.append(packet)
            self._bytes += packet.data.size
            self.newest = packet
            while (
                len(self._keyframes) > 1 and self._keyframes[1].time_s <= packet.time_s - PRE_ROLL_S
            ):
                self._keyframes.popleft()
            while len(self._packets) > 1 and (
                self._packets[0].index < self._keyframes[0].index
                or self._bytes > _MAX_BYTES
                or len(self._packets) > _MAX_PACKETS
            ):
                self._bytes -= self._packets.popleft().data.size

    def packets(self) -> list[Packet]:
        """What is kept now, oldest first."""
        with self._lock:
            return list(self._packets)
