"""Looking at parts of a picture, so that small things are seen large. Regions are boxes in 0..1."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, product

import numpy as np

from plumewatch.vision.boxes import Box, Detection, Picture, box_area, enclosing, overlap
from plumewatch.vision.nms import nms

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
# Of a tile's side. A thing that is smaller lies whole in some tile.
_OVERLAP = 0.25
# A box this near to a region's side, as a share of it, has been cut by it.
_CUT_MARGIN = 0.01
# Two pieces meet if they share this much of the smaller.
_MEETING = 0.15
# A whole box holds a piece if it has this share of it.
_HELD = 0.8


def tile_grid(across: int) -> list[Box]:
    """`across` times `across` overlapping regions that cover the picture."""
    side = 1 / (across - (across - 1) * _OVERLAP)
    starts = np.linspace(0, 1 - side, across).tolist()
    return [(x, y, min(x + side, 1.0), min(y + side, 1.0)) for y, x in product(starts, starts)]


def starts(side_px: int, tile_px: int) -> list[int]:
    """Where the overlapping tiles of one size begin that cover a side, evenly spread."""
    spare_px = max(side_px - tile_px, 0)
    count = math.ceil(spare_px / (tile_px * (1 - _OVERLAP))) + 1
    return [round(start) for start in np.linspace(0, spare_px, count)]


def region_around(box: Box, side: float) -> Box:
    """A region of that side in the picture, centred on the box as nearly as it can be."""
    x, y = (min(max((low + high - side) / 2, 0.0), 1 - side) for low, high in (box[::2], box[1::2]))
    return x, y, min(x + side, 1.0), min(y + side, 1.0)


def crop(picture: Picture, region: Box) -> tuple[Picture, Box]:
    """A region's pixels, and the region as those whole pixels make it."""
    height, width = picture.shape[:2]
    left, top = min(round(region[0] * width), width - 1), min(round(region[1] * height), height - 1)
    right = min(left + max(1, round((region[2] - region[0]) * width)), width)
    bottom = min(top + max(1, round((region[3] - region[1]) * height)), height)
    exact = left / width, top / height, right / width, bottom / height
    return picture[top:bottom, left:right], exact


def merge(parts: Iterable[tuple[Box, Sequence[Detection]]], nms_iou: float) -> list[Detection]:
    """The detections of several regions as one list, in 0..1 of the picture and best first.

    A box that a region's inner side cuts is a piece. Pieces that meet are joined, unless some
    region saw the thing whole. A lone piece is left to the look at the whole picture.
    """
    found, pieces = list[Detection](), list[Detection]()
    for region, detections in parts:
        for seen in detections:
            placed = Detection(seen.label, seen.score, from_region(seen.box, region))
            (pieces if _is_cut(seen.box, region) else found).append(placed)
    found += _join([piece for piece in pieces if not any(_holds(whole, piece) for whole in found)])
    labels = sorted({detection.label for detection in found})
    rows = np.array([(*d.box, d.score, labels.index(d.label)) for d in found]).reshape(-1, 6)
    return [found[row] for row in nms(rows, nms_iou, len(found))]


def _holds(whole: Detection, piece: Detection) -> bool:
    is_large = box_area(whole.box) >= _HELD * box_area(piece.box)
    is_alike = whole.label == piece.label and whole.score >= piece.score / 2
    return is_large and is_alike and overlap(whole.box, piece.box) >= _HELD


def _join(pieces: Sequence[Detection]) -> list[Detection]:
    groups: list[list[Detection]] = []
    for piece in pieces:
        alike = (group for group in groups if group[0].label == piece.label)
        met = [g for g in alike if any(overlap(p.box, piece.box) > _MEETING for p in g)]
        groups = [*(g for g in groups if g not in met), [piece, *chain(*met)]]
    return [
        Detection(group[0].label, max(p.score for p in group), enclosing([p.box for p in group]))
        for group in groups
        if len(group) > 1
    ]


def from_region(box: Box, region: Box) -> Box:
    """A box in 0..1 of a region as one in 0..1 of the picture."""
    corner, sides = region[:2] * 2, (region[2] - region[0], region[3] - region[1]) * 2
    x1, y1, x2, y2 = (round(c + v * s, 5) for c, v, s in zip(corner, box, sides, strict=True))
    return x1, y1, x2, y2


def to_region(box: Box, region: Box) -> Box:
    """A box in 0..1 of the picture as one in 0..1 of a region, cut to its sides."""
    corner, sides = region[:2] * 2, (region[2] - region[0], region[3] - region[1]) * 2
    x1, y1, x2, y2 = np.clip(np.subtract(box, corner) / sides, 0, 1).tolist()
    return x1, y1, x2, y2


def _is_cut(box: Box, region: Box) -> bool:
    sides = zip(box, region, WHOLE, strict=True)
    return any(abs(own - edge) < _CUT_MARGIN and abs(at - edge) > 1e-6 for own, at, edge in sides)
