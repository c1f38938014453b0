"""Boxes as `[x1, y1, x2, y2]` rows, and the one record of a detection."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]
Floats = NDArray[np.floating[Any]]
Picture = NDArray[Any]

_TINY = 1e-12


@dataclass(frozen=True)
class Detection:
    """One object, its box in 0..1 of the source picture."""

    label: str
    score: float
    box: Box


def area(boxes: Floats) -> Floats:
    """Areas of (N, 4) boxes, as (N,). An inside-out box has none."""
    sides: Floats = np.maximum(boxes[:, 2:] - boxes[:, :2], 0)
    return sides[:, 0] * sides[:, 1]


def centred(boxes: Floats) -> Floats:
    """(N, 4) boxes as YOLO's labels have them: the middle's x and y, the width and the height."""
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


def intersection(a: Floats, b: Floats) -> Floats:
    """Area shared by each of (N, 4) boxes with each of (M, 4), as (N, M)."""
    low = np.maximum(a[:, None, :2], b[None, :, :2])
    high = np.minimum(a[:, None, 2:], b[None, :, 2:])
    sides: Floats = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union of (N, 4) with (M, 4) boxes, as (N, M)."""
    shared = intersection(a, b)
    ratio: Floats = shared / np.maximum(area(a)[:, None] + area(b)[None] - shared, _TINY)
    return ratio


def shared_box(a: Box, b: Box) -> Box:
    """The part that two boxes have in common, which is inside out if they have none."""
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def overlap(a: Box, b: Box) -> float:
    """The share of the smaller box that lies in the other: 1 for a flame inside its smoke."""
    return box_area(shared_box(a, b)) / max(min(box_area(a), box_area(b)), _TINY)


def box_area(box: Box) -> float:
    """Area of one box."""
    return max(box[2] - box[0], 0.0) * max(box[3] - box[1], 0.0)


def enclosing(boxes: list[Box]) -> Box:
    """The smallest box around one or more boxes."""
    x1, y1, x2, y2 = zip(*boxes, strict=True)
    return min(x1), min(y1), max(x2), max(y2)


def widened(box: Box, margin: float) -> Box:
    """The box with a margin on every side, cut to the picture."""
    x1, y1, x2, y2 = box
    left, top = max(x1 - margin, 0.0), max(y1 - margin, 0.0)
    return left, top, min(x2 + margin, 1.0), min(y2 + margin, 1.0)
