"""Parts of the quiet clips, as a camera with a longer lens would show them."""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import chain, product
from pathlib import Path

import av
import numpy as np

from benchmarks.encoding import rates, writing
from plumewatch.cameras.recordings import every_frame

Window = tuple[int, int, int, int]
"""A window's width, height, left and top in pixels, as FFmpeg's `crop` has them. All are even."""

_ROWS = ("top", "middle", "bottom")
_COLUMNS = ("left", "centre", "right")
_GRID = [f"{row}-{column}" for row, column in product(_ROWS, _COLUMNS)]
# Beside the grid, windows that are known to have raised a false alert.
_KNOWN: dict[str, dict[str, Window]] = {"warehouse": {"400x226": (400, 226, 330, 150)}}


def zoomed_clips(source: Path, folder: Path) -> list[Path]:
    """Half-size windows at the nine places of a grid, in the source's own pixels."""
    names = [*_GRID, *_KNOWN.get(source.stem, {})]
    clips = {name: folder / f"{source.stem}-{name}.mp4" for name in names}
    if not all(clip.exists() for clip in clips.values()):
        _write(source, clips)
    return list(clips.values())


def grid(width: int, height: int) -> dict[str, Window]:
    """The nine windows by name. Neighbours overlap by half."""
    size = width // 4 * 2, height // 4 * 2
    lefts, tops = (
        [(whole - part) * step // 4 * 2 for step in range(3)]
        for whole, part in zip((width, height), size, strict=True)
    )
    corners = product(tops, lefts)
    return {name: (*size, left, top) for name, (top, left) in zip(_GRID, corners, strict=True)}


def _write(source: Path, clips: Mapping[str, Path]) -> None:
    """Write the windows. There are hours of them, so it decodes once, and never to RGB."""
    images, fps = (frame.image for frame in every_frame(source)), rates(source)[0]
    first = next(images)
    windows = grid(first.width, first.height) | _KNOWN.get(source.stem, {})
    options = {"preset": "ultrafast", "crf": "20", "threads": "1"}
    with ExitStack() as stack:
        writers = [
            stack.enter_context(writing(clips[name], fps, (height, width), **options))
            for name, (width, height, _, _) in windows.items()
        ]
        for image in chain([first], images):
            packed = image.to_ndarray(format="yuv420p")
            luma, chroma = packed[: image.height], packed[image.height :]
            chroma = chroma.reshape(2, image.height // 2, image.width // 2)
            for write, (width, height, x, y) in zip(writers, windows.values(), strict=True):
                planes = (
                    luma[y : y + height, x : x + width],
                    chroma[:, y // 2 : (y + height) // 2, x // 2 : (x + width) // 2],
                )
                part = np.concatenate(planes, axis=None, dtype=np.uint8).reshape(-1, width)
                write(av.VideoFrame.from_ndarray(part, "yuv420p"))
