"""A clip as H.264, for browsers. `python -m plumewatch.cameras.transcode IN OUT` does it, so that
a decoder's crash ends nothing else."""

import os
import sys
from pathlib import Path

from av.video.reformatter import VideoReformatter

from plumewatch.cameras.recordings import every_frame
from plumewatch.cameras.writing import VideoWriter

_LONGEST_SIDE_PX = 1280


def transcode(source: Path, target: Path) -> None:
    scaler = VideoReformatter()
    with VideoWriter(target) as writer:
        for frame in every_frame(source, strict=False):
            scale = min(1.0, _LONGEST_SIDE_PX / max(frame.shape))
            height, width = (max(2, round(side * scale)) for side in frame.shape)
            writer.write(frame.scaled(height, width, scaler), frame.time_s)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        # Cameras come first.
        os.nice(10)
    transcode(*map(Path, sys.argv[1:]))
