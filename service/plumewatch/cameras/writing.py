"""Pictures as an H.264 MP4 file that any browser plays."""

import io
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np

from plumewatch.vision.boxes import Picture

_TICK_S = Fraction(1, 1000)


class VideoWriter:
    """Encodes pictures with their times into an MP4 file, all at the size of the first."""

    def __init__(self, target: Path | io.BytesIO) -> None:
        options = {"movflags": "+faststart"} if isinstance(target, Path) else {}
        file = f"file:{target}" if isinstance(target, Path) else target
        self._container = av.open(file, "w", "mp4", options=options)
        self._track = self._container.add_stream(
            "h264", options={"preset": "superfast", "crf": "23"}
        )
        self._encoder = self._track.codec_context
        self._encoder.time_base, self._encoder.thread_count = _TICK_S, 1
        self._pts = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._pts >= 0:
                self._container.mux(self._track.encode())

    def write(self, picture: Picture, time_s: float) -> None:
        encoder = self._encoder
        if self._pts < 0:
            encoder.height, encoder.width = (max(2, side // 2 * 2) for side in picture.shape[:2])
            encoder.pix_fmt = "yuv420p"
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
        self._pts = max(round(time_s / _TICK_S), self._pts + 1)
        frame.pts, frame.time_base = self._pts, _TICK_S
        self._container.mux(self._track.encode(frame))
