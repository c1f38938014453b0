"""`python -m plumewatch_models.synth.demo` writes the demo's clips into the package."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from plumewatch.assets import DEMO_FOOTAGE
from plumewatch.vision.boxes import Floats
from plumewatch_models.synth.demo import scenes


def write_clip(path: Path, pictures: Iterable[Floats]) -> None:
    """H.264 as a camera would send it: a keyframe every 2 s, and no B-frames."""
    with av.open(path, "w") as container:
        options = {"crf": "25", "g": str(2 * scenes.FPS), "bf": "0", "sc_threshold": "0"}
        stream = container.add_stream("h264", scenes.FPS, options)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = scenes.WIDTH, scenes.HEIGHT, "yuv420p"
        for picture in pictures:
            pixels = (255 * np.clip(picture, 0, 1)).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


if __name__ == "__main__":
    DEMO_FOOTAGE.mkdir(exist_ok=True)
    write_clip(DEMO_FOOTAGE / "timber-yard.mp4", scenes.timber_yard())
    write_clip(DEMO_FOOTAGE / "gate-road.mp4", scenes.gate_road())
