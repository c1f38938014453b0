"""Trying a camera's URL once, to tell an installer what it gives and what that will cost."""

import math
import threading
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from plumewatch.cameras.decoding import Decoder, Frame
from plumewatch.cameras.faults import Fault, Reason, StreamError
from plumewatch.cameras.reader import connect
from plumewatch.cameras.sampler import Pace
from plumewatch.cameras.source import Source
from plumewatch.cameras.streams import Live, open_file
from plumewatch.vision.pictures import encode_jpeg

_LONGEST_S = 12.0
_PICTURE_PX = 1280
_SETTING = (
    "Set the camera's 'I-frame interval', also called 'GOP length' or 'keyframe interval', to "
    "{frames} frames, and switch off its smart codec (H.264+, H.265+, Smart Codec, Zipstream)."
)


@dataclass(frozen=True)
class ProbeResult:
    """What a probe measured of a camera's stream."""

    codec: str
    width: int
    height: int
    fps: float
    keyframe_gap_s: float | None
    """The time between two keyframes; None if no second one came while the probe waited."""
    patrol_core_share: float
    """The share of one core that decoding takes while the camera is quiet, as measured here."""
    watch_core_share: float
    """The share of one core that decoding takes in the `watch` mode."""
    advice: str | None
    jpeg: bytes = field(repr=False)


def probe(source: Source, media_dir: Path | None) -> ProbeResult | Fault:
    """Measure a camera from one keyframe to the next, waiting `_LONGEST_S` for each."""
    pace, address = Pace(), source.address
    opening: AbstractContextManager[Live] = (
        open_file(address.file_in(media_dir), trusted=False)
        if address.is_file
        else connect(source, pace, threading.Event())
    )
    try:
        with opening as stream:
            return _measure(stream, pace)
    except StreamError as error:
        return error.fault


def check_login(source: Source) -> Fault | None:
    """Log in to a live camera, and leave at once."""
    try:
        with connect(source, Pace(), threading.Event()):
            return None
    except StreamError as error:
        return error.fault


def _measure(stream: Live, pace: Pace) -> ProbeResult:
    decoder, began_at = Decoder(stream.codec), time.monotonic()
    frame: Frame | None = None
    times_s: list[float] = []
    costs_s: list[float] = []
    gap_s = None
    for packet in stream.packets():
        if packet.keyframe and times_s and packet.time_s > times_s[0]:
            gap_s = packet.time_s - times_s[0]
            frame = frame or next(iter(decoder.drain(packet)), None)
            break
        if times_s or packet.keyframe:
            before_s = time.thread_time()
            frame = next(iter(decoder.decode(packet)), frame)
            costs_s.append(time.thread_time() - before_s)
            times_s.append(packet.time_s)
        began_at = time.monotonic() if len(times_s) == 1 else began_at
        if max(time.monotonic() - began_at, packet.time_s - (times_s or [0])[0]) > _LONGEST_S:
            break
    if not times_s:
        advice = _SETTING.format(frames="twice its frame rate in")
        message = f"its {stream.codec.name} had no keyframe in {_LONGEST_S:g} s. {advice}"
        raise StreamError(Reason.STALLED, message)
    if frame is None:
        raise StreamError(Reason.UNDECODABLE, "its video holds no intact picture")

    span_s = gap_s or max(times_s[-1] - times_s[0], pace.patrol_s)
    fps, watch_share = len(times_s) / span_s, sum(costs_s) / span_s
    interval_s = span_s if pace.patrol_s < span_s <= pace.longest_patrol_s else pace.patrol_s
    keyframes_only = costs_s[0] / interval_s
    sparse, advice_text = (gap_s or math.inf) > pace.longest_patrol_s, None
    if sparse:
        advice_text = (
            f"Keyframes are over {pace.longest_patrol_s:g} s apart, so every frame is decoded: "
            f"{watch_share:.1%} of a core, where {keyframes_only:.1%} would do. "
        ) + _SETTING.format(frames=max(1, round(fps * pace.patrol_s)))
    height, width = frame.shape
    return ProbeResult(
        codec=stream.codec.name,
        width=width,
        height=height,
        fps=round(fps, 1),
        keyframe_gap_s=gap_s and round(gap_s, 2),
        patrol_core_share=round(watch_share if sparse else keyframes_only, 4),
        watch_core_share=round(watch_share, 4),
        advice=advice_text,
        jpeg=encode_jpeg(frame.within(_PICTURE_PX)),
    )
