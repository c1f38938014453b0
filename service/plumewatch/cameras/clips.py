"""Buffered packets as an MP4 file, without encoding."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import av

from plumewatch.cameras.streams import Codec, Packet

_TICKS_A_SECOND = 90_000
# A frame is shown within this of its place in the stream. A timestamp that says more has jumped.
_REORDER_S = 1.0
_BROWSER_FORMATS = ("yuv420p", "yuvj420p")


@dataclass(frozen=True)
class Clip:
    mp4: bytes
    playable: bool
    """Whether every browser can play it as it is."""


def cut_clip(codec: Codec, packets: Sequence[Packet], image: av.VideoFrame) -> Clip:
    """Packets in a row from a keyframe on. `image` is one of their frames, for its size."""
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
    """Distinct ticks from 0. They follow the timestamps where those are sound."""
    times: dict[int, None] = {}
    key = packets[0]
    for packet in packets:
        key = packet if packet.keyframe else key
        time_s, own, keys = packet.time_s, packet.data, key.data
        if own.pts is not None and keys.pts is not None and own.time_base:
            stamped_s = key.time_s + float((own.pts - keys.pts) * own.time_base)
            time_s = stamped_s if abs(stamped_s - time_s) < _REORDER_S else time_s
        tick = round(time_s * _TICKS_A_SECOND)
        while tick in times:
            tick += 1
        times[tick] = None
    first = min(times)
    return [tick - first for tick in times]
