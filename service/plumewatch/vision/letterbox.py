"""Fitting a picture into a network's input, and taking boxes back out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.pictures import resize

STRIDE_PX = 32
PAD_VALUE = 114
# Between 4:3 and 16:9, so that both kinds of camera share one shape and one batch.
_CANVAS_ASPECT = 1.5

Shape = tuple[int, int]
"""A picture's (height, width)."""


def canvas_shapes(size_px: int) -> tuple[Shape, ...]:
    """The square, wide and tall (height, width) of about `size_px` squared pixels each.

    Three fixed shapes, because CUDA and TensorRT stall on every shape that is new to them.
    """
    stretch = math.sqrt(_CANVAS_ASPECT)
    short, square, long = (
        max(1, round(side / STRIDE_PX)) * STRIDE_PX
        for side in (size_px / stretch, size_px, size_px * stretch)
    )
    return (square, square), (short, long), (long, short)


@dataclass(frozen=True)
class Letterbox:
    """A picture scaled to `height` x `width` in the middle of a `canvas` of (height, width)."""

    canvas: Shape
    height: int
    width: int

    @classmethod
    def fit(cls, height: int, width: int, canvases: Sequence[Shape]) -> "Letterbox":
        """Choose the canvas that shows a picture of this shape largest."""
        scale, canvas = max(
            ((min(h / height, w / width), (h, w)) for h, w in canvases),
            key=lambda choice: choice[0],
        )
        return cls(canvas, max(1, round(height * scale)), max(1, round(width * scale)))

    @property
    def corner(self) -> tuple[int, int]:
        """The picture's (left, top) on the canvas."""
        return (self.canvas[1] - self.width) // 2, (self.canvas[0] - self.height) // 2

    def place(self, picture: Picture) -> Picture:
        """The canvas with the picture on it."""
        picture = resize(picture, self.height, self.width)
        canvas = np.full((*self.canvas, picture.shape[2]), PAD_VALUE, picture.dtype)
        left, top = self.corner
        canvas[top : top + self.height, left : left + self.width] = picture
        return canvas

    def to_source(self, boxes: Floats) -> Floats:
        """(N, 4) boxes in canvas pixels as 0..1 of the source picture, cut to its edges."""
        shares = (boxes - np.tile(self.corner, 2)) / np.tile((self.width, self.height), 2)
        clipped: Floats = np.clip(shares, 0.0, 1.0)
        return clipped
