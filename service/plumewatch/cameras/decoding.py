"""From packets to frames, and from frames to pictures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import av
import av.error
import numpy as np
from av.video.reformatter import VideoReformatter

from plumewatch import MAX_PICTURE_PIXELS
from plumewatch.cameras.clock import StreamClock
from plumewatch.cameras.faults import Reason, StreamError
from plumewatch.cameras.streams import Codec, Packet, open_file
from plumewatch.vision.boxes import Picture
from plumewatch.vision.letterbox import Letterbox


@dataclass(frozen=True)
class Frame:
    """A decoded frame, with the times of the packet that completed it."""

    image: av.VideoFrame
    time_s: float
    arrived_at: float

    @property
    def shape(self) -> tuple[int, int]:
        """(height, width) when upright."""
        height, width = self.image.height, self.image.width
        return (width, height) if self._quarter_turns % 2 else (height, width)

    def picture(self) -> Picture:
        """Upright RGB at full size."""
        return self._convert(*self.shape, VideoReformatter())

    def canvas(self, fit: Letterbox, scaler: VideoReformatter) -> Picture:
        """The network's input, scaled and converted in one step. A `scaler` serves one thread."""
        return fit.place(self._convert(fit.height, fit.width, scaler))

    @property
    def _quarter_turns(self) -> int:
        return round(self.image.rotation / 90)

    def _convert(self, height: int, width: int, scaler: VideoReformatter) -> Picture:
        if self._quarter_turns % 2:
            height, width = width, height
        rgb = scaler.reformat(self.image, width, height, "rgb24", interpolation="AREA", threads=1)
        return np.rot90(rgb.to_ndarray(), self._quarter_turns)


class Decoder:
    """Decodes on one thread: cameras are many, and frame threads would delay each picture."""

    def __init__(self, codec: Codec) -> None:
        context = codec.context
        context.thread_count = 1
        context.options = {"max_pixels": str(MAX_PICTURE_PIXELS)}
        self._context = context
        self.damaged = 0
        """Packets and frames dropped as damaged. A grey or green smear is not smoke."""

    def decode(self, packet: Packet) -> list[Frame]:
        """The frames that this packet completes."""
        return self._frames(packet.data, packet)

    def drain(self, last: Packet) -> list[Frame]:
        """The frames still held back for reordering. The next packet must be a keyframe."""
        frames = self._frames(None, last)
        self.reset()
        return frames

    def reset(self) -> None:
        """Forget all earlier packets."""
        if self._context.is_open:
            self._context.flush_buffers()

    def _frames(self, data: "av.Packet[av.VideoStream] | None", packet: Packet) -> list[Frame]:
        try:
            images = self._context.decode(data)
        except av.error.FFmpegError:
            self.damaged += 1
            return []
        frames = [Frame(i, packet.time_s, packet.arrived_at) for i in images if not i.is_corrupt]
        self.damaged += len(images) - len(frames)
        return frames


def every_frame(path: Path) -> Iterator[Frame]:
    """All of a recording's frames, each at the time when it is shown."""
    with open_file(path, trusted=True) as stream:
        decoder, packet, count = Decoder(stream.codec), None, 0
        clock = StreamClock(stream.frame_s, math.inf)

        def timed(frames: list[Frame]) -> Iterator[Frame]:
            for frame in frames:
                pts = frame.image.pts
                stamp_s = None if pts is None else pts * stream.tick_s
                yield replace(frame, time_s=clock.advance(stamp_s))

        for packet in stream.packets():
            frames = decoder.decode(packet)
            count += len(frames)
            yield from timed(frames)
        frames = decoder.drain(packet) if packet else []
        yield from timed(frames)
    if not count + len(frames):
        raise StreamError(Reason.UNDECODABLE, "it holds no picture that can be decoded")
