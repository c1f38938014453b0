"""Reading the video packets of a camera or a recording with FFmpeg.

FFmpeg's exceptions quote the URL, so none leaves this module: each becomes a `StreamError`.
"""

import contextlib
import io
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import av
import av.error
from av.container import InputContainer

from plumewatch.cameras.faults import Reason, StreamError, stalled
from plumewatch.cameras.file_timeline import FileTimeline
from plumewatch.cameras.library import open_input
from plumewatch.cameras.live_timeline import LiveTimeline

READ_TIMEOUT_S = 8.0
MAX_STREAM_PIXELS = 36_000_000
"""The largest frame that is decoded. 8K fits."""
_MAX_BAD_PACKETS_IN_A_ROW = 100
_USUAL_FPS = 25
_MAX_REORDERED = 16
# Formats that cannot point at another file or a URL, as a playlist can.
SELF_CONTAINED_FORMATS = "mp4,matroska,avi,mpegts,mpeg,flv,asf,h264,hevc"


@dataclass(frozen=True, slots=True)
class Packet:
    """One encoded frame, numbered from 0 within its stream."""

    index: int
    time_s: float
    keyframe: bool
    data: "av.Packet[av.VideoStream]"
    arrived_at: float
    """When it came, on the monotonic clock, for measuring delay. Judgement uses `time_s` alone."""
    behind_s: float = 0.0
    """How far a live stream has fallen behind since it was opened."""


@dataclass(frozen=True)
class Codec:
    """A track's decoder, which PyAV lets outlive its container. Equal ones are exchangeable."""

    name: str
    extradata: bytes | None
    context: av.VideoCodecContext = field(compare=False)
    template: av.VideoStream | None = field(compare=False)
    """The track's parameters for an MP4, if that can hold it. It outlives the track too."""
    lossy: bool = False
    """Whether its packets come over UDP, which loses some."""
    pixel_aspect: float | None = None
    """A pixel's width over its height, if the container overrules what the video itself says."""


class Live(Protocol):
    """Any source of packets."""

    codec: Codec

    def packets(self) -> Iterator[Packet]: ...


class Stream:
    """The video track of an open container."""

    def __init__(self, container: InputContainer, max_gap_s: float, *, lossy: bool = False) -> None:
        track = container.streams.best("video")
        if not isinstance(track, av.VideoStream):
            raise StreamError(Reason.NO_VIDEO, "it has no video track")
        context = track.codec_context
        if context is None:
            raise StreamError(Reason.UNSUPPORTED_CODEC, "FFmpeg has no decoder for its video")
        if context.width * context.height > MAX_STREAM_PIXELS:
            size = f"{context.width} x {context.height}"
            raise StreamError(Reason.TOO_LARGE, f"{size} is over {MAX_STREAM_PIXELS:,} pixels")
        self._container, self._track = container, track
        stated = track.sample_aspect_ratio
        aspect = float(stated) if stated and stated != context.sample_aspect_ratio else None
        self.codec = Codec(
            context.name, context.extradata, context, _template(track), lossy, aspect
        )
        rate = float(track.guessed_rate or 0)
        self.frame_s = 1 / (rate if 0 < rate <= 240 else _USUAL_FPS)
        self.tick_s = float(track.time_base or 0)
        self._reordered = _MAX_REORDERED if context.has_b_frames else 0
        # Other containers guess their duration, or count the sound's.
        indexed = "mp4" in container.format.name
        self.stated_duration_s = (track.duration or 0) * self.tick_s if indexed else 0.0
        self._max_gap_s = max_gap_s
        # These have no timestamps, and FFmpeg makes some up from a rate that may be far off.
        self._is_untimed = container.format.name in ("mpjpeg", "h264", "hevc")
        stated_fps = float(context.framerate or 0)
        self._timeline = (
            LiveTimeline(stated_fps if 0 < stated_fps <= 240 else None)
            if math.isfinite(max_gap_s)
            else FileTimeline(self.frame_s)
        )

    def packets(self) -> Iterator[Packet]:
        """Each packet as it comes. A bad one is skipped."""
        index = bad_in_a_row = 0
        while True:
            try:
                asked_at = time.monotonic()
                for data in self._container.demux(self._track):
                    # At the deadline FFmpeg gives the frame that its parser held, and no error.
                    if time.monotonic() - asked_at >= self._max_gap_s:
                        raise stalled(self._max_gap_s)
                    if data.size:
                        yield self._timed(index, data)
                        index, bad_in_a_row = index + 1, 0
                        asked_at = time.monotonic()
                return
            except av.error.InvalidDataError:
                bad_in_a_row += 1
                if bad_in_a_row > _MAX_BAD_PACKETS_IN_A_ROW:
                    raise StreamError(Reason.UNDECODABLE, "its video is damaged") from None
            except (av.error.ExitError, av.error.TimeoutError):
                raise stalled(self._max_gap_s) from None
            except av.error.FFmpegError as error:
                raise StreamError(Reason.UNREACHABLE, f"reading failed: {error.strerror}") from None

    def _timed(self, index: int, data: "av.Packet[av.VideoStream]") -> Packet:
        timeline, now = self._timeline, time.monotonic()
        if isinstance(timeline, LiveTimeline):
            stamp_s = None if self._is_untimed or data.pts is None else data.pts * self.tick_s
            time_s = timeline.advance(stamp_s, now)
            return Packet(index, time_s, data.is_keyframe, data, now, timeline.behind_s)
        # Matroska's first packets have no dts, and their pts would run ahead.
        stamp = data.pts if data.dts is None and index >= self._reordered else data.dts
        time_s = timeline.advance(None if stamp is None else stamp * self.tick_s)
        return Packet(index, time_s, data.is_keyframe, data, now)


@contextlib.contextmanager
def open_file(path: Path, *, trusted: bool) -> Iterator[Stream]:
    """Open a recording. One that is not `trusted` cannot make FFmpeg open anything else."""
    options = {"protocol_whitelist": "file"}
    if not trusted:
        options["format_whitelist"] = SELF_CONTAINED_FORMATS
    try:
        container = open_input(f"file:{path}", None, options)
    except av.error.FFmpegError as error:
        if isinstance(error, OSError):
            raise StreamError(Reason.WRONG_PATH, str(error.strerror)) from None
        kind = "a video file" if trusted else f"a video file of these: {SELF_CONTAINED_FORMATS}"
        raise StreamError(Reason.UNDECODABLE, f"it is damaged, or not {kind}") from None
    with container:
        yield Stream(container, max_gap_s=math.inf)


def _template(track: av.VideoStream) -> av.VideoStream | None:
    """A copy of the track in a container that is never written."""
    with contextlib.suppress(ValueError):
        return av.open(io.BytesIO(), "w", "mp4").add_stream_from_template(track, opaque=True)
    return None
