"""A camera's newest look, for people who have it on a screen."""

import threading
from dataclasses import dataclass

from av.video.reformatter import VideoReformatter

from plumewatch.cameras.decoding import Frame
from plumewatch.clock import Clock
from plumewatch.errors import UnavailableError
from plumewatch.vision.boxes import Detection
from plumewatch.vision.pictures import encode_jpeg
from plumewatch.worker.messages import LivePicture

# A viewer that asks no more has left.
_OPEN_FOR_S = 3.0


@dataclass
class _Shown:
    frame: Frame
    detections: tuple[Detection, ...]
    jpeg: tuple[int, bytes] = (0, b"")
    """The width and the JPEG that were last asked for, so that a second viewer costs nothing."""


class Preview:
    """The newest analysed frame and its boxes. Nothing is encoded until somebody asks."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._shown: _Shown | None = None
        self._open_until = 0.0
        self._encoding = threading.Lock()

    @property
    def is_open(self) -> bool:
        """Whether somebody has this one camera open, and wants several pictures a second."""
        return self._clock.monotonic() < self._open_until

    def open(self) -> None:
        self._open_until = self._clock.monotonic() + _OPEN_FOR_S

    def show(self, frame: Frame, detections: list[Detection]) -> None:
        self._shown = _Shown(frame, tuple(detections))

    def clear(self) -> None:
        self._shown = None

    def picture(self, most_px: int | None) -> LivePicture:
        """The frame as a JPEG no wider than `most_px`."""
        if (shown := self._shown) is None:
            raise UnavailableError("the camera has no live picture now")
        height, width = shown.frame.shape
        wanted = min(width, most_px or width)
        with self._encoding:
            if shown.jpeg[0] != wanted:
                size = (max(1, round(height * wanted / width)), wanted)
                shown.jpeg = (wanted, encode_jpeg(shown.frame.scaled(*size, VideoReformatter())))
            age_s = self._clock.monotonic() - shown.frame.arrived_at
            return LivePicture(shown.jpeg[1], shown.detections, age_s)
