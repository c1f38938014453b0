"""Writing clips as a camera would send them: H.264 with a keyframe every 2 s."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from plumewatch.vision.boxes import Picture

Write = Callable[[av.VideoFrame], None]


@contextmanager
def writing(path: Path, fps: Fraction, size: tuple[int, int], **options: str) -> Iterator[Write]:
    """A stream to write a clip to, with x264's options. The file appears only once it is whole."""
    partial = path.with_name(f".{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(partial, "w") as container:
        options |= {"g": str(round(2 * fps)), "bf": "0", "sc_threshold": "0"}
        stream = container.add_stream("h264", fps, options)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *size, "yuv420p"
        yield lambda frame: container.mux(stream.encode(frame))
        container.mux(stream.encode())
    partial.replace(path)


def encode(
    path: Path, pictures: Iterable[Picture], fps: Fraction, bit_rate: int | None = None
) -> None:
    """Write RGB pictures as a clip, which is nearly lossless unless a bit rate is given."""
    quality = {"b": str(bit_rate)} if bit_rate else {"crf": "20"}
    frames = (av.VideoFrame.from_ndarray(np.ascontiguousarray(p), "rgb24") for p in pictures)
    first = next(frames)
    with writing(path, fps, (first.height, first.width), preset="superfast", **quality) as write:
        write(first)
        for frame in frames:
            write(frame)


def rates(source: Path) -> tuple[Fraction, int]:
    """A clip's frames a second and bits a second."""
    with av.open(source) as container:
        fps = container.streams.video[0].average_rate or Fraction(25)
        # PyAV 19's own rationals cannot be rounded.
        return Fraction(fps.numerator, fps.denominator), container.bit_rate
