"""Buffered packets as an MP4 file, without encoding."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import av

from plumewatch.cameras.streams import Codec, Packet

_TICKS_A_SECOND = 90_000
# A frame is shown within this of its place in the stream. A timestamp that says more has jumped.
_REORDER_S = 1.0
# Timestamps within this factor of the stream's time run at the right rate.
_SAME_RATE = 1.25
_BROWSER_FORMATS = ("yuv420p", "yuvj420p")


@dataclass(frozen=True)
class Clip:
    """An alert's video, as an MP4 file."""

    mp4: bytes
    playable: bool
    """Whether every browser can play it as it is."""


def cut_clip(codec: Codec, packets: Sequence[Packet], image: av.VideoFrame) -> Clip:
    """A clip of consecutive packets from a keyframe on.

    `image`, one of their frames, gives its size.
    """
    if codec.template is None:
        raise ValueError(f"MP4 cannot hold {codec.name}")
    shown = _showing_times(packets)
    # Decoding must not come after showing, so it runs ahead by the longest wait of any frame.
    lead = max(due - time for due, time in zip(sorted(shown), shown, strict=True))
    buffer = io.BytesIO()
    with av.open(buffer, "w", "mp4") as output:
        track = output.add_stream_from_template(codec.template, opaque=True)
        # A camera that names no size until its first keyframe left the template without one.
        track.codec_context.width, track.codec_context.height = image.width, image.height
        if codec.pixel_aspect:
            # One that only the camera's container states would be lost.
            aspect = Fraction(codec.pixel_aspect).limit_denominator(1000)
            track.codec_context.sample_aspect_ratio = aspect
        track.time_base = tick_s = Fraction(1, _TICKS_A_SECOND)
        for packet, pts, dts in zip(packets, shown, sorted(shown), strict=True):
            # A copy, since the decoder may be reading the packet, and muxing changes it.
            data = av.Packet(bytes(packet.data))
            data.stream, data.time_base, data.is_keyframe = track, tick_s, packet.keyframe
            data.pts, data.dts = pts, dts - lead
            data.duration = max(1, max(shown) // len(shown))
            output.mux(data)
    # AVI and raw streams reorder frames without saying so. Decoding puts them right.
    misordered = codec.context.has_b_frames and not lead
    usual = codec.name == "h264" and image.format.name in _BROWSER_FORMATS
    return Clip(buffer.getvalue(), usual and not misordered)


def _showing_times(packets: Sequence[Packet]) -> list[int]:
    """When each packet is shown, as distinct ticks from 0.

    Keyframes are at their own times, and timestamps place the rest.
    """
    times: dict[int, None] = {}
    starts = [number for number, packet in enumerate(packets) if packet.keyframe or not number]
    for start, end in pairwise([*starts, len(packets)]):
        group = packets[start:end]
        for time_s in _group_times(group, packets[end] if end < len(packets) else None):
            tick = round(time_s * _TICKS_A_SECOND)
            while tick in times:
                tick += 1
            times[tick] = None
    first = min(times)
    return [tick - first for tick in times]


def _group_times(group: Sequence[Packet], next_key: Packet | None) -> list[float]:
    """When the frames from one keyframe to the next are shown, at any rate of their timestamps."""
    # FFmpeg gives the first packet of an RTSP stream no timestamp.
    anchor = next((packet for packet in group if _stamp_s(packet) is not None), None)
    if anchor is None:
        return [packet.time_s for packet in group]
    known_s = [stamp_s for stamp_s in map(_stamp_s, group) if stamp_s is not None]
    start_s = known_s[0] if anchor is group[0] else min(known_s)
    end_s = _stamp_s(next_key) if next_key else None
    if next_key and end_s is not None and _are_even([*known_s, end_s]) and end_s > start_s:
        scale = (next_key.time_s - anchor.time_s) / (end_s - start_s)
    elif _are_even(known_s) and max(known_s) > start_s:
        scale = (group[-1].time_s - anchor.time_s) / (max(known_s) - start_s)
        scale = 1.0 if 1 / _SAME_RATE < scale < _SAME_RATE else scale
    else:
        scale = None
    times_s = []
    for packet in group:
        time_s, stamp_s = packet.time_s, _stamp_s(packet)
        if stamp_s is not None:
            stamped_s = anchor.time_s + (stamp_s - start_s) * (scale or 1.0)
            time_s = stamped_s if scale or abs(stamped_s - time_s) < _REORDER_S else time_s
        times_s.append(time_s)
    return times_s


def _stamp_s(packet: Packet) -> float | None:
    data = packet.data
    return float(data.pts * data.time_base) if data.pts is not None and data.time_base else None


def _are_even(stamps_s: Sequence[float]) -> bool:
    """Whether no one jump makes up most of their span."""
    steps_s = [later - earlier for earlier, later in pairwise(sorted(stamps_s))]
    return 2 * max(steps_s, default=0) < sum(steps_s)
