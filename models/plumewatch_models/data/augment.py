"""Making one training sample from one picture, or a mosaic from four."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats, Picture, area
from plumewatch.vision.letterbox import PAD_VALUE
from plumewatch_models.recipes.schema import AugmentSpec

# What is left of an object below these is neither taught nor counted as background.
_MIN_VISIBLE_SHARE = 0.25
_MIN_SIDE_PX = 3

Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class Sample:
    """A picture with its labels, both (M, 5) `[x1, y1, x2, y2, class]` in its pixels."""

    picture: Picture
    objects: Floats
    unlabelled: Floats


def compose(sources: Sequence[Sample], size_px: int, spec: AugmentSpec, rng: Generator) -> Sample:
    """A square sample from one source, or from four that meet at a random point."""
    windows: list[Window] = [(0, 0, size_px, size_px)]
    low, high = spec.scale
    if len(sources) == 4:
        x, y = (int(share * size_px) for share in rng.uniform(0.3, 0.7, 2))
        windows = [(0, 0, x, y), (x, 0, size_px, y), (0, y, x, size_px), (x, y, size_px, size_px)]
        low, high = spec.mosaic_scale
    canvas = np.full((size_px, size_px, 3), PAD_VALUE, np.uint8)
    objects, unlabelled = [], []
    for source, window in zip(sources, windows, strict=True):
        varied = _reshape(source, size_px * rng.uniform(low, high), spec, rng)
        pasted = _paste(varied, canvas, window, spec, rng)
        objects.append(pasted.objects)
        unlabelled.append(pasted.unlabelled)
    return Sample(canvas, np.concatenate(objects), np.concatenate(unlabelled))


def recolour(picture: Picture, spec: AugmentSpec, rng: Generator) -> Picture:
    """Another exposure, white balance and sharpness. Hue stays: it is what tells a flame."""
    gain, contrast, saturation = 1 + spec.colour * rng.uniform(-1, 1, 3)
    balance = 1 + spec.colour / 6 * rng.uniform(-1, 1, 3)
    if rng.random() < spec.grey:
        saturation, balance = 0.0, np.ones(3)
    luma = np.tile([0.299, 0.587, 0.114], (3, 1))
    mixing = (saturation * np.eye(3) + (1 - saturation) * luma) * balance[:, None]
    offset = np.full((3, 1), (1 - contrast) * 100)
    picture = cv2.transform(picture, gain * np.hstack([contrast * mixing, offset]))
    if rng.random() < spec.blur:
        picture = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.5, 1.5))
    return picture


def _reshape(source: Sample, side_px: float, spec: AugmentSpec, rng: Generator) -> Sample:
    """Scale to about `side_px` squared pixels, stretch, and perhaps mirror."""
    old = np.array(source.picture.shape[1::-1])
    stretch = spec.stretch ** rng.uniform(-0.5, 0.5)
    new = np.maximum(old * side_px / np.sqrt(old.prod()) * (stretch, 1 / stretch), 2).astype(int)
    picture = cv2.resize(source.picture, new.tolist(), interpolation=cv2.INTER_LINEAR)
    scale = np.array([*(new / old), *(new / old), 1], np.float32)
    objects, unlabelled = source.objects * scale, source.unlabelled * scale
    if rng.random() < spec.mirror:
        picture = cv2.flip(picture, 1)
        for boxes in (objects, unlabelled):
            boxes[:, [0, 2]] = new[0] - boxes[:, [2, 0]]
    return Sample(picture, objects, unlabelled)


def _paste(
    source: Sample, canvas: Picture, window: Window, spec: AugmentSpec, rng: Generator
) -> Sample:
    """Paint as much of the source as fits at a random place in the window."""
    size = np.array(source.picture.shape[1::-1])
    start, end = np.array(window[:2]), np.array(window[2:])
    corner = start + np.rint((end - start - size) * rng.random(2)).astype(int)
    low, high = np.maximum(corner, start), np.minimum(corner + size, end)
    (left, top), (right, bottom) = low - corner, high - corner
    shown = recolour(source.picture[top:bottom, left:right], spec, rng)
    canvas[low[1] : high[1], low[0] : high[0]] = shown

    def move(boxes: Floats) -> Floats:
        moved = boxes.copy()
        moved[:, :4] = (boxes[:, :4] + np.tile(corner, 2)).clip(np.tile(low, 2), np.tile(high, 2))
        return moved

    objects = move(source.objects)
    taught = area(objects[:, :4]) >= _MIN_VISIBLE_SHARE * area(source.objects[:, :4])
    taught &= (objects[:, 2:4] - objects[:, :2]).min(1) >= _MIN_SIDE_PX
    return Sample(
        canvas, objects[taught], np.concatenate([move(source.unlabelled), objects[~taught]])
    )
