"""A stand-in for a camera of a given kind, made from the quiet sample."""

import itertools
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from plumewatch.assets import SAMPLE_QUIET
from plumewatch.cameras.recordings import every_frame

_LEAST_S = 8
_NOISE_LEVELS = 4
_NOISE_PICTURES = 7


class Encoding(StrEnum):
    H264 = "h264"
    H265 = "h265"


@dataclass(frozen=True)
class Kind:
    """The size, rate and encoding of a camera's stream."""

    width: int = 1920
    height: int = 1080
    fps: int = 25
    mbit_s: float = 4.0
    codec: Encoding = Encoding.H264
    keyframe_gap_s: float = 2.0


def write_sample(kind: Kind, path: Path) -> None:
    """Write a clip of this kind, with the noise without which an encoder undershoots its rate."""
    gop, rate = max(1, round(kind.fps * kind.keyframe_gap_s)), str(round(kind.mbit_s * 1e6))
    encoder = "x264" if kind.codec is Encoding.H264 else "x265"
    # Cameras use CABAC and the loop filter, which the fastest preset would leave out.
    tools = "cabac=1:deblock=1:8x8dct=1" if encoder == "x264" else "log-level=none:open-gop=0"
    options = {"preset": "ultrafast", "b": rate, "maxrate": rate, "bufsize": rate}
    options[f"{encoder}-params"] = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes=0:{tools}"
    width, height, scaler = kind.width // 2 * 2, kind.height // 2 * 2, VideoReformatter()
    shape = (_NOISE_PICTURES, height * 3 // 2, width)
    noises = np.random.default_rng(0).integers(0, _NOISE_LEVELS, shape, np.uint8)
    images = itertools.cycle(frame.image for frame in every_frame(SAMPLE_QUIET))
    with av.open(path, "w") as container:
        stream = container.add_stream(f"lib{encoder}", kind.fps, options)
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = width, height, "yuv420p"
        for number in range(gop * -(-_LEAST_S * kind.fps // gop)):
            planes = scaler.reformat(next(images), width, height, "yuv420p").to_ndarray()
            noisy = np.minimum(planes, 255 - _NOISE_LEVELS) + noises[number % _NOISE_PICTURES]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "yuv420p")))
        container.mux(stream.encode())
