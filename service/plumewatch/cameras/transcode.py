"""Re-encoding a clip as H.264, for browsers.

It runs as `python -m plumewatch.cameras.transcode IN OUT`, so that a decoder's crash ends nothing
else.
"""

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
            writer.write(frame.within(_LONGEST_SIDE_PX, scaler), frame.time_s)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        # Cameras come first.
        os.nice(10)
    transcode(*map(Path, sys.argv[1:]))
