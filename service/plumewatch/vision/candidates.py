"""From a network's top candidates to detections in the source picture."""

from collections.abc import Sequence

import numpy as np

from plumewatch.vision.boxes import Detection, Floats, area
from plumewatch.vision.letterbox import Letterbox
from plumewatch.vision.nms import nms

MAX_DETECTIONS = 100


def to_detections(
    candidates: Floats, fit: Letterbox, classes: Sequence[str], min_score: float, nms_iou: float
) -> list[Detection]:
    """Detections, best first, from (N, 6) `[x1, y1, x2, y2, score, class]` in canvas pixels."""
    rows = candidates[(candidates[:, 4] >= min_score) & (candidates[:, 4] > 0)].astype(np.float64)
    rows[:, :4] = fit.to_source(rows[:, :4]).round(5)
    rows = rows[area(rows[:, :4]) > 0]
    return [
        Detection(classes[int(index)], round(score, 5), (x1, y1, x2, y2))
        for x1, y1, x2, y2, score, index in rows[nms(rows, nms_iou, MAX_DETECTIONS)].tolist()
    ]
