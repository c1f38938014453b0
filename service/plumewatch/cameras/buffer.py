"""The last few seconds of a stream, still encoded."""

import threading
from collections import deque
from dataclasses import dataclass

from plumewatch.cameras.streams import Packet

PRE_ROLL_S = 10.0
"""The time that an alert's clip shows before it. A look back needs half of that."""
# 25 s at 20 Mb/s. Beyond it the oldest packets go, though later ones are built on them.
_MAX_BYTES = 64_000_000
_MAX_PACKETS = 10_000


@dataclass
class _Group:
    """A keyframe and the packets after it, whether or not they are still kept."""

    index: int
    time_s: float
    size_bytes: int = 0
    count: int = 0

    @property
    def is_large(self) -> bool:
        return self.size_bytes > _MAX_BYTES / 2 or self.count > _MAX_PACKETS / 2


class PacketBuffer:
    """A stream's latest packets, in whole groups of pictures as far as they fit.

    One thread adds while another reads.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._packets: deque[Packet] = deque()
        self._groups: deque[_Group] = deque()
        self._bytes = 0
        self.newest: Packet | None = None
        self.keyframe_gap_s = 0.0
        """The time between the last two keyframes; 0 until there have been two."""
        self.may_overflow = False
        """Whether a group is so large that its keyframe may have to go, or has gone."""

    def add(self, packet: Packet) -> None:
        """Keep a packet. Those before the first keyframe would decode grey, and are dropped."""
        if self.newest is None and not packet.keyframe:
            return
        groups = self._groups
        with self._lock:
            if packet.keyframe:
                if groups:
                    self.keyframe_gap_s = packet.time_s - groups[-1].time_s
                groups.append(_Group(packet.index, packet.time_s))
            groups[-1].size_bytes += packet.data.size
            groups[-1].count += 1
            self._packets.append(packet)
            self._bytes += packet.data.size
            self.newest = packet
            while len(groups) > 1 and (
                groups[1].time_s <= packet.time_s - PRE_ROLL_S
                or groups[1].index <= self._packets[0].index
            ):
                groups.popleft()
            while len(self._packets) > 1 and (
                self._packets[0].index < groups[0].index
                or self._bytes > _MAX_BYTES
                or len(self._packets) > _MAX_PACKETS
            ):
                self._bytes -= self._packets.popleft().data.size
            self.may_overflow = groups[0].is_large or groups[-1].is_large

    def packets(self) -> list[Packet]:
        """What is kept now, oldest first."""
        with self._lock:
            return list(self._packets)

    def keyframe_before(self, time_s: float) -> int | None:
        """The index of the last keyframe up to this time, unless that time is long past."""
        with self._lock:
            return next((g.index for g in reversed(self._groups) if g.time_s <= time_s), None)
