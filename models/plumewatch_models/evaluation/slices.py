"""The scores again under each condition that paper 2 discusses (sections 4.4 and 4.5)."""

import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Picture, area
from plumewatch.vision.metadata import ModelInfo
from plumewatch_models.data import conditions
from plumewatch_models.data.example import Example
from plumewatch_models.evaluation.results import Result
from plumewatch_models.evaluation.scores import Scores, empty_with_detection, score

# By a picture's median brightness, which stands in for the hour at which it was taken.
_LIGHT = {"daylight": (0.33, np.inf), "low_light": (0.15, 0.33), "night": (0.0, 0.15)}
_SMALL_AREA = 0.01
_HIDDEN_SHARE = 1 / 3


@dataclass(frozen=True)
class Slice:
    pictures: int
    objects: int
    scores: Scores | None
    """The slice's scores, or None if it has no objects."""
    empty_with_detection: float | None
    simulated: bool


def measure(
    results: Sequence[Result], info: ModelInfo, max_area: float = 1.0, *, simulated: bool = False
) -> Slice:
    """The figures of these pictures, for objects up to a share of the picture."""
    objects = sum(int((area(result.wanted[:, :4]) <= max_area).sum()) for result in results)
    scores = score(results, info.classes, info.min_score, max_area).mean if objects else None
    wolves = empty_with_detection(results, info.min_score) if max_area == 1 else None
    return Slice(len(results), objects, scores, wolves, simulated)


def real_slices(results: Sequence[Result], info: ModelInfo) -> dict[str, Slice]:
    """The figures by light, and for the small objects alone."""
    slices = {
        name: measure([result for result in results if low <= result.brightness < high], info)
        for name, (low, high) in _LIGHT.items()
        if info.takes_photos
    }
    return slices | {"small": measure(results, info, _SMALL_AREA)}


def _occlude(picture: Picture, example: Example) -> Picture:
    """The picture with a post or beam before a third of each object, or anywhere if it is empty."""
    rng, hidden = _rng(example), picture.copy()
    boxes = example.objects[:, :4] if len(example.objects) else [np.sort(rng.random((2, 2)), 0)]
    for box in boxes:
        low, high = np.reshape(box, (2, 2)) * picture.shape[1::-1]
        axis = rng.integers(2)
        side = high[axis] - low[axis]
        low[axis] += rng.uniform(0, 1 - _HIDDEN_SHARE) * side
        high[axis] = low[axis] + _HIDDEN_SHARE * side
        colour = (rng.uniform(20, 110) + rng.uniform(-10, 10, 3)).tolist()
        cv2.rectangle(hidden, low.astype(int).tolist(), high.astype(int).tolist(), colour, -1)
    return hidden


def _weather(
    effect: Callable[[Picture, Generator], Picture], picture: Picture, example: Example
) -> Picture:
    return effect(picture, _rng(example))


def _rng(example: Example) -> Generator:
    """A generator seeded by the picture's name, so that every model meets the same weather."""
    return np.random.default_rng(zlib.crc32(os.fsencode(example.path.name)))


SIMULATIONS: dict[str, Callable[[Picture, Example], Picture]] = {
    "fog": partial(_weather, conditions.fog),
    "rain": partial(_weather, conditions.rain),
    "occlusion": _occlude,
}
