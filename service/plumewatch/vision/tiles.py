"""Looking at parts of a picture, so that small things are seen large. Regions are boxes in 0..1."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from plumewatch.vision.boxes import Box, Detection, Picture
from plumewatch.vision.nms import nms

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
# Of a tile's side. A thing that is smaller lies whole in some tile.
_OVERLAP = 0.25
# A box this near to a region's side, as a share of it, has been cut by it.
_CUT_MARGIN = 0.01


def tile_grid(across: int) -> list[Box]:
    """`across` times `across` overlapping regions that cover the picture."""
    side = 1 / (across - (across - 1) * _OVERLAP)
    starts = np.linspace(0, 1 - side, across).tolist()
    return [(x, y, min(x + side, 1.0), min(y + side, 1.0)) for y, x in product(starts, starts)]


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
    return picture[top:bottom, left:right], (
        left / width,
        top / height,
        right / width,
        bottom / height,
    )


def merge(parts: Iterable[tuple[Box, Sequence[Detection]]], nms_iou: float) -> list[Detection]:
    """The detections of several regions as one list, in 0..1 of the picture and best first.

    What a region's inner side cuts is left to its neighbour, or to the look at the whole.
    """
    found = [
        Detection(detection.label, detection.score, _from_region(detection.box, region))
        for region, detections in parts
        for detection in detections
        if not _is_cut(detection.box, region)
    ]
    labels = sorted({detection.label for detection in found})
    rows = np.array([(*d.box, d.score, labels.index(d.label)) for d in found]).reshape(-1, 6)
    return [found[row] for row in nms(rows, nms_iou, len(found))]


def _from_region(box: Box, region: Box) -> Box:
    corner, sides = region[:2] * 2, (region[2] - region[0], region[3] - region[1]) * 2
    x1, y1, x2, y2 = (round(c + v * s, 5) for c, v, s in zip(corner, box, sides, strict=True))
    return x1, y1, x2, y2


def _is_cut(box: Box, region: Box) -> bool:
    sides = zip(box, region, WHOLE, strict=True)
    return any(abs(own - edge) < _CUT_MARGIN and abs(at - edge) > 1e-6 for own, at, edge in sides)
