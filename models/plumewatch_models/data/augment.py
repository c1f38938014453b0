"""Making one training sample from one picture, or a mosaic from four or nine."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats, Picture, area
from plumewatch.vision.letterbox import PAD_VALUE
from plumewatch.vision.metadata import FULL_SCALE
from plumewatch.vision.pictures import by_bands, resize
from plumewatch_models.data import conditions
from plumewatch_models.data.example import Sample
from plumewatch_models.recipes.schema import AugmentSpec

# What is left of an object below these is neither taught nor counted as background.
_MIN_VISIBLE_SHARE = 0.25
_MIN_SIDE_PX = 3

Window = tuple[int, int, int, int]


def compose(sources: Sequence[Sample], size_px: int, spec: AugmentSpec, rng: Generator) -> Sample:
    """A square sample from 1, 4 or 9 sources, which meet at random lines."""
    across = math.isqrt(len(sources))
    low, high = spec.scale if across == 1 else np.multiply(spec.mosaic_scale, 2 / across)
    model = sources[0].picture
    canvas = np.full((size_px, size_px, model.shape[2]), PAD_VALUE, model.dtype)
    objects, unlabelled = [], []
    for source, window in zip(sources, _windows(across, size_px, rng), strict=True):
        varied = _rotate(_reshape(source, size_px * rng.uniform(low, high), spec, rng), spec, rng)
        pasted = _paste(varied, canvas, window, spec, rng)
        objects.append(pasted.objects)
        unlabelled.append(pasted.unlabelled)
    sample = Sample(canvas, np.concatenate(objects), np.concatenate(unlabelled))
    if rng.random() < spec.cutout:
        sample = _cut_out(sample, rng)
    return Sample(_film(sample.picture, spec, rng), sample.objects, sample.unlabelled)


def _windows(across: int, size_px: int, rng: Generator) -> list[Window]:
    def spans() -> list[tuple[int, int]]:
        inner = (np.arange(1, across) + rng.uniform(-0.4, 0.4, across - 1)) / across * size_px
        return list(pairwise([0, *inner.astype(int).tolist(), size_px]))

    columns, rows = spans(), spans()
    return [(left, top, right, bottom) for top, bottom in rows for left, right in columns]


def _is_photo(picture: Picture) -> bool:
    return picture.shape[2] == 3 and picture.dtype == np.uint8


def _white(picture: Picture) -> int:
    return FULL_SCALE["uint8" if picture.dtype == np.uint8 else "uint16"]


def _reshape(source: Sample, side_px: float, spec: AugmentSpec, rng: Generator) -> Sample:
    """Scale to about `side_px` squared pixels, stretch, and perhaps mirror."""
    old = np.array(source.picture.shape[1::-1])
    stretch = spec.stretch ** rng.uniform(-0.5, 0.5)
    new = np.maximum(old * side_px / np.sqrt(old.prod()) * (stretch, 1 / stretch), 2).astype(int)
    picture = resize(source.picture, int(new[1]), int(new[0]))
    scale = np.array([*(new / old), *(new / old), 1], np.float32)
    objects, unlabelled = source.objects * scale, source.unlabelled * scale
    if rng.random() < spec.mirror:
        picture = by_bands(lambda part: cv2.flip(part, 1), picture)
        for boxes in (objects, unlabelled):
            boxes[:, [0, 2]] = new[0] - boxes[:, [2, 0]]
    return Sample(picture, objects, unlabelled)


def _rotate(source: Sample, spec: AugmentSpec, rng: Generator) -> Sample:
    """Turn the whole picture onto a larger one. A box becomes the box around its turned corners."""
    if not spec.rotate_deg:
        return source
    angle = math.radians(rng.uniform(-spec.rotate_deg, spec.rotate_deg))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    old = np.array(source.picture.shape[1::-1])
    new = np.ceil(np.abs(turn) @ old)
    shift = new / 2 - turn @ old / 2
    # OpenCV counts from the middle of a pixel, and boxes from its corner.
    matrix = np.column_stack([turn, shift + turn @ (0.5, 0.5) - 0.5])
    size, border = new.astype(int).tolist(), [PAD_VALUE] * 4
    warp = partial(cv2.warpAffine, M=matrix, dsize=size, borderValue=border)

    def move(boxes: Floats) -> Floats:
        corners = boxes[:, [0, 1, 2, 1, 0, 3, 2, 3]].reshape(-1, 4, 2) @ turn.T + shift
        return np.hstack([corners.min(1), corners.max(1), boxes[:, 4:]]).astype(np.float32)

    return Sample(by_bands(warp, source.picture), move(source.objects), move(source.unlabelled))


def _paste(
    source: Sample, canvas: Picture, window: Window, spec: AugmentSpec, rng: Generator
) -> Sample:
    """Paint as much of the source as fits at a random place in the window."""
    size = np.array(source.picture.shape[1::-1])
    start, end = np.array(window[:2]), np.array(window[2:])
    slide = spec.shift * rng.uniform(-1, 1, 2) * np.minimum(size, end - start)
    corner = start + np.rint((end - start - size) * rng.random(2)).astype(int) + slide.astype(int)
    low, high = np.maximum(corner, start), np.minimum(corner + size, end)
    (left, top), (right, bottom) = low - corner, high - corner
    shown = _recolour(source.picture[top:bottom, left:right], spec, rng)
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


def _cut_out(sample: Sample, rng: Generator) -> Sample:
    """Blank out a few rectangles. An object that is mostly behind them is no longer taught."""
    side_px = len(sample.picture)
    hidden = np.zeros((side_px, side_px), bool)
    for _ in range(rng.integers(1, 5)):
        width, height = (rng.uniform(0.06, 0.25, 2) * side_px).astype(int)
        left, top = rng.integers(0, (side_px - width, side_px - height))
        hidden[top : top + height, left : left + width] = True
    sample.picture[hidden] = PAD_VALUE
    boxes = np.rint(sample.objects[:, :4]).astype(int)
    visible = np.array([1 - hidden[y1:y2, x1:x2].mean() for x1, y1, x2, y2 in boxes])
    taught = visible >= 2 * _MIN_VISIBLE_SHARE
    unlabelled = np.concatenate([sample.unlabelled, sample.objects[~taught]])
    return Sample(sample.picture, sample.objects[taught], unlabelled)


def _recolour(picture: Picture, spec: AugmentSpec, rng: Generator) -> Picture:
    """The picture with another exposure, white balance and sharpness.

    Hue stays: it marks a flame.
    """
    limits = np.array([spec.brightness, spec.contrast, spec.saturation])
    gain, contrast, saturation = 1 + limits * rng.uniform(-1, 1, 3)
    offset = (1 - contrast) * 0.4 * _white(picture)
    if _is_photo(picture):
        balance = 1 + spec.saturation / 6 * rng.uniform(-1, 1, 3)
        if rng.random() < spec.grey:
            saturation, balance = 0.0, np.ones(3)
        mixing = (saturation * np.eye(3) + (1 - saturation) * conditions.LUMA) * balance[:, None]
        picture = cv2.transform(picture, gain * np.column_stack([contrast * mixing, [offset] * 3]))
    else:
        # The bands keep their ratios, which are what tells smoke from cloud.
        most = np.iinfo(picture.dtype).max
        picture = np.clip(gain * (contrast * picture + offset), 0, most).astype(picture.dtype)
    if rng.random() < spec.blur:
        blur = partial(cv2.GaussianBlur, ksize=(5, 5), sigmaX=rng.uniform(0.5, 1.5))
        picture = by_bands(blur, picture)
    return picture


def _film(picture: Picture, spec: AugmentSpec, rng: Generator) -> Picture:
    """The picture as the hour and a camera change it: night, infrared, noise and compression."""
    if _is_photo(picture) and rng.random() < spec.night:
        picture = conditions.night(picture, rng)
    if _is_photo(picture) and rng.random() < spec.infrared:
        picture = conditions.infrared(picture, rng)
    if rng.random() < spec.noise:
        picture = conditions.grain(picture, rng.uniform(0.005, 0.04) * _white(picture), rng)
    if _is_photo(picture) and rng.random() < spec.h264:
        picture = conditions.h264(picture, int(rng.integers(26, 40)))
    return picture
