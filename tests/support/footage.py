"""Clips and pictures for tests, made from the demo's footage."""

from fractions import Fraction
from itertools import islice
from pathlib import Path

import av

from plumewatch.assets import DEMO_FOOTAGE
from plumewatch.cameras.recordings import every_frame
from plumewatch.vision.boxes import Picture

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"
YARD = DEMO_FOOTAGE / "timber-yard.mp4"
ROAD = DEMO_FOOTAGE / "gate-road.mp4"


def yard_pictures(start_s: int, duration_s: int) -> list[Picture]:
    """The timber yard is calm until 3 s, and fully ablaze from 6 s."""
    frames = islice(every_frame(YARD), 15 * start_s, 15 * (start_s + duration_s))
    return [frame.picture() for frame in frames]


def write_clip(
    path: Path,
    pictures: list[Picture],
    codec: str = "h264",
    fps: int | Fraction = 15,
    keyframe_gap_s: float = 2,
    b_frames: int = 0,
) -> Path:
    gop = round(fps * keyframe_gap_s)
    parameters = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes={b_frames}:b-adapt=0"
    options = {"preset": "ultrafast", "crf": "20"}
    if codec == "h264":
        options["x264-params"] = parameters
    else:
        options["x265-params"] = f"{parameters}:log-level=none"
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, fps, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = pictures[0].shape[:2]
        encoder.pix_fmt = "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path
