"""The detections in an uploaded picture, which may have several frames."""

from collections.abc import Callable
from dataclasses import dataclass

from plumewatch.vision.boxes import Detection, Picture

# The caller waits, and each frame takes a turn among the cameras.
MAX_UPLOAD_FRAMES = 100


@dataclass(frozen=True)
class FrameDetection(Detection):
    """A detection in one of several frames."""

    frame: int
    """The frame's number, from 1."""
    verified: float | None = None


def detect_in_upload(
    data: bytes,
    detect: Callable[[Picture], list[Detection]],
    verify: Callable[[Picture, list[Detection]], list[Detection]],
) -> list[Detection]:
    """An upload's detections. Of several frames, each label comes from the one where it is best."""
    # Loaded now, since most workers never get an upload.
    from plumewatch.vision.picture_files import decode_frames

    best: dict[str, tuple[float, int, Picture, list[Detection]]] = {}
    for frame in decode_frames(data, "the upload", MAX_UPLOAD_FRAMES):
        found = detect(frame.picture)
        if frame.number is None:
            return verify(frame.picture, found)
        for one in found:
            if one.label not in best or one.score > best[one.label][0]:
                alike = [other for other in found if other.label == one.label]
                best[one.label] = one.score, frame.number, frame.picture, alike
    chosen: list[Detection] = [
        FrameDetection(d.label, d.score, d.box, number, getattr(d, "verified", None))
        for _, number, picture, alike in best.values()
        for d in verify(picture, alike)
    ]
    return sorted(chosen, key=lambda detection: -detection.score)
