"""A camera's newest look, for people who have it on a screen."""

import threading
import time
from dataclasses import dataclass

from av.video.reformatter import VideoReformatter

from plumewatch.cameras.decoding import Frame
from plumewatch.errors import UnavailableError
from plumewatch.vision.boxes import Detection
from plumewatch.vision.pictures import encode_jpeg
from plumewatch.worker.messages import LivePicture

# A viewer that asks no more has left.
_OPEN_FOR_S = 3.0


@dataclass
class _Look:
    frame: Frame
    detections: tuple[Detection, ...]
    jpeg: tuple[int, bytes] = (0, b"")
    """The last that was asked for, by its width: a second viewer costs nothing."""


class LiveView:
    """Nothing is encoded until somebody asks."""

    def __init__(self) -> None:
        self._look: _Look | None = None
        self._open_until = 0.0
        self._encoding = threading.Lock()

    @property
    def is_open(self) -> bool:
        """Somebody has this one camera open, and wants several pictures a second."""
        return time.monotonic() < self._open_until

    def open(self) -> None:
        self._open_until = time.monotonic() + _OPEN_FOR_S

    def show(self, frame: Frame, detections: list[Detection]) -> None:
        self._look = _Look(frame, tuple(detections))

    def clear(self) -> None:
        self._look = None

    def picture(self, most_px: int | None) -> LivePicture:
        """No wider than `most_px`."""
        if (look := self._look) is None:
            raise UnavailableError("the camera has no live picture now")
        height, width = look.frame.shape
        wanted = min(width, most_px or width)
        with self._encoding:
            if look.jpeg[0] != wanted:
                size = (max(1, round(height * wanted / width)), wanted)
                look.jpeg = (wanted, encode_jpeg(look.frame.scaled(*size, VideoReformatter())))
            age_s = time.monotonic() - look.frame.arrived_at
            return LivePicture(look.jpeg[1], look.detections, age_s)
