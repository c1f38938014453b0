"""Dividing labelled scenes into train, val and test, with no plume on two sides."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby, pairwise, permutations

import numpy as np

from plumewatch.errors import InputError
from plumewatch.satellite.geo import Place
from plumewatch.vision.boxes import Floats, intersection

# As in paper 3, which however divides after augmenting.
_SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}
# Of a scene's width. Smoke goes on beyond its box.
_LEAST_GAP = 0.005


@dataclass(frozen=True)
class Labelled:
    """A scene with the boxes of its plumes."""

    name: str
    day: date | None
    place: Place | None
    boxes: Floats
    """(M, 4) plumes, in 0..1 of the scene."""


@dataclass(frozen=True)
class Strip:
    """All of a scene's height, between two shares of its width."""

    scene: int
    left: float
    right: float
    split: str


def divide(scenes: Sequence[Labelled]) -> tuple[str, list[Strip]]:
    """The way of dividing, and its strips: by `scene` with plumes of three days, else `region`.

    Scenes of one day stay together, since neighbouring tiles overlap and show the same smoke.
    """
    days: dict[object, list[int]] = defaultdict(list)
    for index, scene in enumerate(scenes):
        days[scene.day or scene.name].append(index)
    groups = [[(index, 0.0, 1.0) for index in indices] for indices in days.values()]
    counts = [sum(len(scenes[index].boxes) for index, *_ in group) for group in groups]
    way = "scene" if np.count_nonzero(counts) >= len(_SHARES) else "region"
    if way == "region":
        cut = [(i, *span) for i, scene in enumerate(scenes) for span in _spans(scene.boxes)]
        groups, counts = [[span[:3]] for span in cut], [span[3] for span in cut]
    pieces = [
        Strip(*piece, split)
        for group, split in zip(groups, _assign(counts), strict=True)
        for piece in group
    ]
    runs = (list(run) for _, run in groupby(pieces, lambda piece: (piece.scene, piece.split)))
    strips = [Strip(run[0].scene, run[0].left, run[-1].right, run[0].split) for run in runs]
    _check_apart(scenes, strips)
    return way, strips


def inside(boxes: Floats, strip: Strip) -> Floats:
    kept: Floats = boxes[(boxes[:, 0] >= strip.left) & (boxes[:, 2] <= strip.right)]
    return kept


def _spans(boxes: Floats) -> list[tuple[float, float, int]]:
    """Left, right and plumes of the narrowest strips whose borders cross no plume."""
    ordered = boxes[boxes[:, 0].argsort()]
    reach = np.maximum.accumulate(ordered[:, 2])
    firsts = np.flatnonzero(ordered[1:, 0] > reach[:-1] + _LEAST_GAP) + 1
    borders = [0.0, *((ordered[firsts, 0] + reach[firsts - 1]) / 2).tolist(), 1.0]
    counts = np.diff([0, *firsts, len(boxes)]).tolist()
    return [(*span, count) for span, count in zip(pairwise(borders), counts, strict=True)]


def _assign(counts: Sequence[int]) -> list[str]:
    """The split of each group, in order so that neighbours stay together.

    Each split gets a plume, if it can.
    """
    holders = np.flatnonzero(counts)
    if len(holders) < 2:
        raise InputError("train and val each need a plume: label two that lie side by side")
    before = np.cumsum(np.take(counts, holders)) / sum(counts)
    spare = int(len(holders) > 2)
    val = 1 + int(np.abs(before[: -1 - spare] - _SHARES["train"]).argmin())
    test = val + 1 + int(np.abs(before[val : len(holders) - spare] - 1 + _SHARES["test"]).argmin())
    firsts = [holders[first] for first in (val, test) if first < len(holders)]
    return [list(_SHARES)[sum(index >= first for first in firsts)] for index in range(len(counts))]


def _check_apart(scenes: Sequence[Labelled], strips: Sequence[Strip]) -> None:
    for a, b in permutations(strips, 2):
        one, other = scenes[a.scene], scenes[b.scene]
        same_day = one.day == other.day or not (one.day and other.day)
        if a.scene != b.scene and same_day and a.split != b.split and one.place and other.place:
            seen = [other.place.box_in(one.place, tuple(box)) for box in inside(other.boxes, b)]
            if intersection(np.array([[a.left, 0, a.right, 1]]), np.reshape(seen, (-1, 4))).any():
                raise InputError(
                    f"{one.name} and {other.name} may show the same plume, which would be in both "
                    f"{a.split} and {b.split}: leave one out, or give scenes of other days, with "
                    "their metadata"
                )
