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
