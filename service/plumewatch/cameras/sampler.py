"""Patrol and watch: which frames of a stream are decoded, and which are looked at.

It reads stream time alone, so that `replay` and `serve` pick the same frames.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from plumewatch.cameras.buffer import PacketBuffer
from plumewatch.cameras.decoding import Decoder, Frame
from plumewatch.cameras.streams import READ_TIMEOUT_S, Codec, Packet

# Timestamps jitter: a frame that comes this share of an interval early is on time.
_EARLY = 0.05
_ROUNDING_S = 1e-3
_GO_ON_PACKETS = 16
# While the buffer may overflow the decoder stays this near the newest packet, looks or no looks.
_KEEP_UP_S = 3.0


@dataclass(frozen=True)
class Pace:
    """How often a camera is looked at."""

    patrol_s: float = 2.0
    watch_s: float | None = 0.25
    """The time between looks in the `watch` mode; None for a camera that is only patrolled."""
    frame_gap_s: float = READ_TIMEOUT_S
    """The time without a frame after which a stream has stalled."""

    @property
    def longest_patrol_s(self) -> float:
        """The longest that a patrol waits for a keyframe, rather than decode the frames between."""
        return 1.25 * self.patrol_s


@dataclass(frozen=True)
class Looks:
    """Frames to analyse, oldest first."""

    frames: Sequence[Frame] = ()
    catching_up: bool = False
    """Whether they were taken from the past on purpose, so that no newer frame replaces them."""
    skipped: int = 0
    """How many looks fell due earlier and gave way to these."""


class Sampler:
    """Samples one connection. The reader fills `buffer`; one other thread calls `take`."""

    def __init__(self, codec: Codec, pace: Pace, *, nvdec: bool = False) -> None:
        self.codec, self.pace = codec, pace
        self.buffer = PacketBuffer()
        self.decoder = Decoder(codec, nvdec=nvdec)
        self._looked_s = self._decoded_s = -math.inf
        self._was_watching = False
        self._next_index: int | None = None
        """The packet that the decoder can go on with."""
        self._tried_index = -1

    def may_be_due(self, watching: bool) -> bool:
        """Whether `take` is worth calling; cheap enough to ask for every packet."""
        newest = self.buffer.newest
        if newest is None:
            return False
        interval_s = (watching and self.pace.watch_s) or self.pace.patrol_s
        is_time = newest.time_s - self._looked_s >= interval_s * (1 - _EARLY)
        return newest.keyframe or is_time or self._must_keep_up(newest)

    def take(self, watching: bool, *, afford: bool = True) -> Looks:
        """Decode what is due. If the `watch` mode cannot be afforded now, it gets patrol looks."""
        packets = self.buffer.packets()
        if not packets:
            return Looks()
        before_s, watch_s = self._looked_s, self.pace.watch_s or 0.0
        watching = watching and watch_s > 0
        starts_watch = watching and afford and not self._was_watching
        self._was_watching = watching and (afford or self._was_watching)
        if starts_watch and before_s > -math.inf:
            looks = Looks(self._catch_up(packets, watch_s), catching_up=True)
        else:
            frame = self._watch(packets, watch_s) if watching and afford else self._patrol(packets)
            if frame is None:
                if self._must_keep_up(packets[-1]):
                    self._decode_up_to(packets[-1], packets)
                return Looks()
            interval_s = watch_s if watching else self.pace.longest_patrol_s
            due = _spaced(packets, before_s + interval_s, frame.time_s - interval_s, interval_s)
            # Packets that came in one burst were not missed for want of time.
            due = [p for p in due if packets[-1].arrived_at - p.arrived_at > interval_s]
            looks = Looks([frame], skipped=len(due) if before_s > -math.inf else 0)
        self._looked_s = max([before_s, *(frame.time_s for frame in looks.frames)])
        return looks

    def _must_keep_up(self, newest: Packet) -> bool:
        return self.buffer.may_overflow and newest.time_s - self._decoded_s >= _KEEP_UP_S

    def _patrol(self, packets: list[Packet]) -> Frame | None:
        newest, gap_s = packets[-1], self.buffer.keyframe_gap_s
        keyframe = next((packet for packet in reversed(packets) if packet.keyframe), None)
        if keyframe and keyframe.index > self._tried_index:
            waited_s = keyframe.time_s - self._looked_s
            on_time = waited_s >= self.pace.patrol_s * (1 - _EARLY)
            next_is_late = waited_s > 0 and waited_s + gap_s > self.pace.longest_patrol_s
            if on_time or next_is_late:
                self._tried_index = keyframe.index
                return self._decode_alone(keyframe)
        since_keyframe_s = newest.time_s - keyframe.time_s if keyframe else math.inf
        sparse = max(gap_s, since_keyframe_s) > self.pace.longest_patrol_s
        waited_s = newest.time_s - self._looked_s
        on_time = waited_s >= self.pace.patrol_s - _ROUNDING_S
        if on_time if sparse else waited_s > self.pace.longest_patrol_s:
            return self._decode_up_to(newest, packets)
        return None

    def _watch(self, packets: list[Packet], watch_s: float) -> Frame | None:
        if packets[-1].time_s - self._looked_s < watch_s * (1 - _EARLY):
            return None
        return self._decode_up_to(packets[-1], packets)

    def _catch_up(self, packets: list[Packet], watch_s: float) -> list[Frame]:
        """The frames that watching would have given since the look before the suspicious one."""
        earliest_s = self._looked_s - self.pace.longest_patrol_s
        # Looking back needs a keyframe near by; a distant one would cost more time than it saves.
        start_s = next(
            (p.time_s for p in packets if p.keyframe and earliest_s <= p.time_s <= self._looked_s),
            self._looked_s,
        )
        start_s = max(start_s, packets[-1].time_s - 2 * self.pace.longest_patrol_s)
        wanted = [
            packet
            for packet in _spaced(packets, start_s + watch_s, math.inf, watch_s)
            if abs(packet.time_s - self._looked_s) > watch_s / 2
        ]
        return [frame for packet in wanted if (frame := self._decode_up_to(packet, packets))]

    def _decode_alone(self, keyframe: Packet) -> Frame | None:
        self.decoder.reset()
        self._next_index = None
        frames = self.decoder.decode(keyframe) + self.decoder.drain(keyframe)
        return frames[-1] if frames else None

    def _decode_up_to(self, target: Packet, packets: list[Packet]) -> Frame | None:
        """Decode on from where the decoder is, or from a keyframe that is nearer."""
        first, self._decoded_s = packets[0].index, target.time_s
        run = packets[: target.index - first + 1]
        keyframe = next((packet.index for packet in reversed(run) if packet.keyframe), None)
        start = self._next_index
        # Going on across a keyframe costs a few packets; starting anew holds frames back.
        earliest = first if keyframe is None else max(first, keyframe - _GO_ON_PACKETS)
        if start is None or not earliest <= start <= target.index + 1:
            if keyframe is None:
                return None
            self.decoder.reset()
            start = keyframe
        self._next_index = target.index + 1
        latest = None
        for packet in run[start - first :]:
            latest = next(reversed(self.decoder.decode(packet)), latest)
        return latest


def _spaced(packets: list[Packet], from_s: float, to_s: float, interval_s: float) -> list[Packet]:
    """The packets between two times that looks at this interval would fall on."""
    chosen: list[Packet] = []
    while True:
        position = bisect_left(packets, from_s - interval_s * _EARLY, key=lambda p: p.time_s)
        if position == len(packets) or packets[position].time_s > to_s:
            return chosen
        chosen.append(packets[position])
        from_s = packets[position].time_s + interval_s
