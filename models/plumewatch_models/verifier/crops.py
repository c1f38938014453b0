"""The verifier's training crops: small, blurred and compressed, as the service will cut them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Floats, Picture, area, intersection
from plumewatch.vision.detector import Detector
from plumewatch.vision.pictures import resize
from plumewatch.vision.verifier import CROP_PX, cut, region_of
from plumewatch_models.data import conditions
from plumewatch_models.data.example import Example
from plumewatch_models.synth.photos import lookalikes
from plumewatch_models.synth.photos.rising import Plumes

_SMOKE, _FIRE = range(2)
# A box from this score is a mistake worth learning from, and from the other one worth it twice.
_MISTAKE_SCORE = 0.04
_BAD_MISTAKE_SCORE = 0.15
_COARSE_VIEWS = 3
_COARSE_MISTAKE_SCORE = 0.09
_DRAWN_SHARE = 0.7
_BESIDE_SHARE = 0.45
_LOOKALIKES = (lookalikes.lamps, lookalikes.glare, lookalikes.web, conditions.rain, conditions.fog)
# An object must stay this large in a shrunk crop, or nothing is left of it.
_LEAST_OBJECT_PX = 9
# Fainter smoke cannot be told in one picture, and would teach the verifier to guess.
_LEAST_LEVELS = 26


class Origin(IntEnum):
    """How a crop got its label."""

    BOXED = 0
    """A crop around a box of the dataset."""
    EMPTY = 1
    """A crop of a picture that shows nothing."""
    DRAWN = 2
    """A crop of such a picture, with smoke laid on."""
    BESIDE = 3
    """A crop of a picture with a fire, away from its boxes. Smoke is often left unboxed."""


@dataclass(frozen=True)
class Crop:
    pixels: Picture
    origin: Origin
    flame: float = 0.0
    """1 if it shows flame, 0 if not, and NaN if that is not known."""


def crops_of(
    detector: Detector, plumes: Plumes, example: Example, rng: Generator
) -> Iterator[Crop]:
    """A few crops of a picture whose classes are `LABELS`."""
    picture = example.read()
    if example.is_empty:
        yield from _negatives(picture, detector, rng)
        if rng.random() < _DRAWN_SHARE:
            yield from _drawn(_weather(picture, rng, 0.1), plumes, rng)
        return
    objects = example.objects
    for index in (_SMOKE, _FIRE):
        if len(boxes := objects[objects[:, 4] == index, :4]):
            box = _jittered(rng.choice(boxes), rng, partly=index == _SMOKE)
            flame = 1.0 if index == _FIRE else _shows_flame(example, box, picture)
            pixels = _worn(_weather(picture, rng, 0.04), box, rng)
            yield Crop(pixels, Origin.BOXED, flame)
    if not example.unlabelled and rng.random() < _BESIDE_SHARE:
        for box in (_any_box(rng, 0.2) for _ in range(8)):
            region = np.array([region_of(box, *picture.shape[:2])])
            if not intersection(region, objects[:, :4]).any():
                yield Crop(_worn(picture, box, rng), Origin.BESIDE)
                break


def coarse_mistakes_of(detector: Detector, example: Example, rng: Generator) -> Iterator[Crop]:
    """What fools the detector in close-ups of an empty picture, as a starved stream shows them.

    Photos of fires are blurrier than photos of nothing, so without these a blur passes for a fire.
    """
    picture = example.read()
    for x, y in rng.random((_COARSE_VIEWS, 2)):
        part = tiles.crop(picture, tiles.region_around((x, y, x, y), rng.uniform(0.25, 0.9)))[0]
        width = round(math.exp(rng.uniform(math.log(80), math.log(280))))
        part = resize(_weather(part, rng, 0.1), width * 2 // 3, width)
        if rng.random() < 0.15:
            part = conditions.infrared(part, rng)
        view = conditions.h264(part, int(rng.integers(24, 38)))
        for found in detector.detect(view, _COARSE_MISTAKE_SCORE)[:2]:
            yield Crop(cut(view, found.box), Origin.EMPTY)


def _negatives(picture: Picture, detector: Detector, rng: Generator) -> Iterator[Crop]:
    """The detector's mistakes in the picture and in a close-up, or else any place."""
    x, y = rng.random(2)
    close_up = tiles.crop(picture, tiles.region_around((x, y, x, y), rng.uniform(0.35, 0.7)))[0]
    for view in (picture, _weather(close_up, rng, 0.25)):
        found = detector.detect(view, _MISTAKE_SCORE)
        boxes = [d.box for d in found[:1]] or [_any_box(rng, 0.7)]
        boxes += [d.box for d in found[:2] if d.score > _BAD_MISTAKE_SCORE]
        for box in boxes:
            yield Crop(_worn(view, _jittered(np.array(box), rng), rng), Origin.EMPTY)


def _drawn(picture: Picture, plumes: Plumes, rng: Generator) -> Iterator[Crop]:
    for _ in range(3):
        size_px = max(picture.shape[:2]) * math.exp(rng.uniform(math.log(0.1), math.log(0.9)))
        laid = plumes.lay(picture, size_px, rng)
        box = laid.box
        if box and cv2.absdiff(laid.picture, picture)[laid.visible].mean() > _LEAST_LEVELS:
            yield Crop(_worn(laid.picture, _jittered(np.array(box), rng), rng), Origin.DRAWN)
            return


def _shows_flame(example: Example, box: Box, picture: Picture) -> float:
    flames = example.objects[example.objects[:, 4] == _FIRE, :4]
    shown = intersection(np.array([region_of(box, *picture.shape[:2])]), flames)[0] / area(flames)
    return 1.0 if (shown > 0.7).any() else math.nan if shown.any() or example.unlabelled else 0.0


def _any_box(rng: Generator, largest: float) -> Box:
    x, y = rng.random(2)
    return tiles.region_around((x, y, x, y), math.exp(rng.uniform(-3.5, math.log(largest))))


def _jittered(box: Floats, rng: Generator, *, partly: bool = False) -> Box:
    """A box as a detector might draw it, which is often around only a part of a plume."""
    sides = box[2:] - box[:2]
    middle = (box[:2] + box[2:]) / 2 + sides * rng.normal(0, 0.1, 2)
    shrink = rng.uniform(0.45, 1) if partly and rng.random() < 0.4 else 1.0
    reach = sides * shrink * np.exp(rng.normal(0, 0.18)) / 2
    x1, y1, x2, y2 = np.clip([*(middle - reach), *(middle + reach)], 0, 1).tolist()
    return x1, y1, x2, y2


def _weather(picture: Picture, rng: Generator, lookalike_share: float) -> Picture:
    """The picture in some weather, perhaps with a look-alike.

    Look-alikes come with and without a fire, so that neither gives the other away.
    """
    if rng.random() < 0.12:
        picture = conditions.night(picture, rng)
    if rng.random() < lookalike_share:
        picture = _LOOKALIKES[rng.integers(len(_LOOKALIKES))](picture, rng)
    return picture


def _worn(picture: Picture, box: Box, rng: Generator) -> Picture:
    """The box's crop, as a poor camera would give it."""
    crop = cut(picture, box)[:, :: rng.choice((-1, 1))].copy()
    region = region_of(box, *picture.shape[:2])
    share = max((box[2] - box[0]) / (region[2] - region[0]), 0.01)
    least_px = min(max(36, _LEAST_OBJECT_PX / share), CROP_PX)
    side_px = round(math.exp(rng.uniform(math.log(least_px), math.log(1.5 * CROP_PX))))
    crop = resize(crop, *[min(side_px, CROP_PX)] * 2)
    gain, veil = rng.uniform(0.65, 1.2), rng.uniform(0, 0.25) * (rng.random() < 0.3)
    grey = (crop @ conditions.LUMA)[..., None]
    colours = grey + (crop - grey) * rng.uniform(0.5, 1.15)
    crop = conditions.to_pixels(colours * gain * (1 - veil) + 170 * veil)
    if rng.random() < 0.1:
        crop = conditions.infrared(crop, rng)
    crop = conditions.grain(crop, rng.uniform(0, 4), rng)
    if rng.random() < 0.7:
        crop = conditions.h264(crop, int(rng.integers(22, 37)))
    return resize(crop, CROP_PX, CROP_PX)
