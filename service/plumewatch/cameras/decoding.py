"""Decoding packets into frames, and turning frames into RGB pictures."""

import logging
from dataclasses import dataclass

import av
import av.error
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import VideoReformatter

from plumewatch.cameras.streams import MAX_STREAM_PIXELS, Codec, Packet
from plumewatch.errors import DeviceError
from plumewatch.vision import cuda
from plumewatch.vision.boxes import Picture

log = logging.getLogger(__name__)

_JPEG_END = b"\xff\xd9"
# H.264's most oblong pixel is 32:11. A stream that claims much more is mistaken.
_MOST_STRETCH = 3.0


@dataclass(frozen=True)
class Frame:
    """A decoded frame, with the times of the packet that completed it."""

    image: av.VideoFrame
    time_s: float
    arrived_at: float
    pixel_aspect: float = 1.0
    """A pixel's width over its height."""

    @property
    def shape(self) -> tuple[int, int]:
        """The (height, width) when upright, in square pixels. The squeezed side is stretched."""
        height = round(self.image.height / min(self.pixel_aspect, 1.0))
        width = round(self.image.width * max(self.pixel_aspect, 1.0))
        return (width, height) if self._quarter_turns % 2 else (height, width)

    def picture(self) -> Picture:
        """The frame as upright RGB at full size."""
        return self.scaled(*self.shape, VideoReformatter())

    def within(self, longest_px: int, scaler: VideoReformatter | None = None) -> Picture:
        """The frame as upright RGB, shrunk if a side is longer than this."""
        scale = min(1.0, longest_px / max(self.shape))
        height, width = (max(2, round(side * scale)) for side in self.shape)
        return self.scaled(height, width, scaler or VideoReformatter())

    @property
    def _quarter_turns(self) -> int:
        return round(self.image.rotation / 90)

    def scaled(self, height: int, width: int, scaler: VideoReformatter) -> Picture:
        """The frame as upright RGB, scaled and converted in one step.

        A `scaler` serves one thread.
        """
        if self._quarter_turns % 2:
            height, width = width, height
        rgb = scaler.reformat(self.image, width, height, "rgb24", interpolation="AREA", threads=1)
        return np.rot90(rgb.to_ndarray(), self._quarter_turns)


class Decoder:
    """A stream's decoder, on one thread: cameras are many, and frame threads delay each picture."""

    def __init__(self, codec: Codec, *, nvdec: bool = False) -> None:
        """Open it on the GPU with `nvdec`, unless that cannot decode this stream."""
        self._software = codec.context
        # NVDEC does not report a damaged frame.
        self._context = (_on_gpu(codec) if nvdec and not codec.lossy else None) or self._software
        self._stated_aspect = codec.pixel_aspect
        for context in (self._software, self._context):
            context.thread_count = 1
            context.options = {"max_pixels": str(MAX_STREAM_PIXELS)}
        self._keyframe_is_damaged = False
        """Whether the last keyframe was damaged. Every frame up to the next is built on it."""
        self.intact = self.damaged = 0
        """Counts of the frames given out, and of those dropped: a grey smear is not smoke."""

    @property
    def name(self) -> str:
        return "software" if self._context is self._software else "nvdec"

    @property
    def _pixel_aspect(self) -> float:
        aspect = self._stated_aspect or float(self._context.sample_aspect_ratio or 1)
        return aspect if 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH else 1.0

    def decode(self, packet: Packet) -> list[Frame]:
        """The frames that this packet completes."""
        # The decoder fills in a JPEG that was cut short with green, and does not say so.
        data = packet.data
        if self._context.name == "mjpeg" and _JPEG_END not in bytes(data)[data.size // 2 :]:
            self.damaged += 1
            return []
        return self._frames(data, packet)

    def drain(self, last: Packet) -> list[Frame]:
        """The frames still held back for reordering. The next packet must be a keyframe."""
        frames = self._frames(None, last)
        self.reset()
        return frames

    def reset(self) -> None:
        """Forget all earlier packets."""
        self._keyframe_is_damaged = False
        if self._context.is_open:
            self._context.flush_buffers()

    def _frames(self, data: "av.Packet[av.VideoStream] | None", packet: Packet) -> list[Frame]:
        try:
            images = self._context.decode(data)
        except av.error.FFmpegError as error:
            if self._context is not self._software and not self.intact:
                log.info(
                    "NVDEC fails on a stream, which is decoded in software: %s", error.strerror
                )
                self._context = self._software
                return self._frames(data, packet)
            self.damaged += 1
            self._keyframe_is_damaged |= data is not None and packet.keyframe
            return []
        frames = []
        for image in images:
            damaged = image.is_corrupt or (self._context.name == "hevc" and _is_unfinished(image))
            if image.key_frame:
                self._keyframe_is_damaged = damaged
            if damaged or self._keyframe_is_damaged:
                self.damaged += 1
            else:
                frames.append(Frame(image, packet.time_s, packet.arrived_at, self._pixel_aspect))
        self.intact += len(frames)
        return frames


def _on_gpu(codec: Codec) -> av.VideoCodecContext | None:
    if codec.name not in ("h264", "hevc"):
        return None
    # PyAV's own fallback would be silent.
    nvdec = HWAccel("cuda", allow_software_fallback=False, options={"current_ctx": "1"})
    try:
        cuda.enter_context()
        context = av.CodecContext.create(codec.name, "r", hwaccel=nvdec)
    except (DeviceError, av.error.FFmpegError, ValueError) as error:
        log.info("NVDEC cannot be opened, so a stream is decoded in software: %s", error)
        return None
    assert isinstance(context, av.VideoCodecContext)
    context.extradata = codec.extradata
    return context if context.is_hwaccel else None


def _is_unfinished(image: av.VideoFrame) -> bool:
    """Whether the last row is as the decoder's buffer was: all 0 (green) or all 128 (grey).

    The H.265 decoder flags no picture that was cut short. FFmpeg's strict mode would catch more,
    but it also fails a picture for sloppy metadata, and would blind cameras that work.
    """
    if image.format.name not in ("yuv420p", "yuvj420p", "nv12"):
        return False
    rows = b"".join(
        memoryview(plane)[(plane.height - 1) * plane.line_size :][: plane.width]
        for plane in image.planes
    )
    return rows[0] in (0, 128) and rows.count(rows[0]) == len(rows)
