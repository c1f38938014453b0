"""Class-wise non-maximum suppression."""

import numpy as np
from numpy.typing import NDArray

from plumewatch.vision.boxes import Floats, iou


def nms(candidates: Floats, max_iou: float, limit: int) -> NDArray[np.intp]:
    """Rows to keep of (N, 6) `[x1, y1, x2, y2, score, class]`, best first, `limit` at most.

    A row goes when a better kept row of its class overlaps it by more than `max_iou`.
    """
    order = np.argsort(-candidates[:, 4], kind="stable")
    boxes, classes = candidates[order, :4], candidates[order, 5]
    rivals = (iou(boxes, boxes) > max_iou) & (classes[:, None] == classes[None])
    beaten = np.zeros(len(order), bool)
    kept: list[int] = []
    for row in range(len(order)):
        if len(kept) < limit and not beaten[row]:
            kept.append(row)
            beaten |= rivals[row]
    return order[kept]


def weighted_nms(candidates: Floats, max_iou: float, limit: int) -> Floats:
    """The rows that `nms` keeps, each with its box moved to the mean of those that it beat.

    Boxes count by score times IoU with the kept one (Zhou et al. 2017); scores stay.
    """
    kept = candidates[nms(candidates, max_iou, limit)]
    fits = iou(kept[:, :4], candidates[:, :4])
    members = (kept[:, None, 5] == candidates[:, 5]) & ((fits > max_iou) | (fits > 1 - 1e-9))
    # A box votes once, for the first row that beat it.
    weights = (members & (members.cumsum(0) == 1)) * fits * candidates[:, 4]
    voted = weights.sum(1) > 0
    kept[voted, :4] = weights[voted] @ candidates[:, :4] / weights[voted].sum(1, keepdims=True)
    return kept
