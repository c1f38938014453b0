"""Turning a network's top candidates into detections in the source picture."""

import numpy as np

from plumewatch.vision.boxes import Detection, Floats, area
from plumewatch.vision.letterbox import Letterbox
from plumewatch.vision.metadata import ModelInfo
from plumewatch.vision.nms import nms, weighted_nms

MAX_DETECTIONS = 100
# Weaker boxes have next to no say in weighted NMS. A fixed floor keeps a box in the same place
# whatever `min_score` is asked for.
_LEAST_VOTE = 0.001


def to_detections(
    candidates: Floats, fit: Letterbox, info: ModelInfo, min_score: float
) -> list[Detection]:
    """Detections, best first, from (N, 6) `[x1, y1, x2, y2, score, class]` in canvas pixels."""
    scores, weighted = candidates[:, 4], info.nms == "weighted"
    if not (scores >= min_score).any():
        return []
    floor = min(min_score, _LEAST_VOTE) if weighted else min_score
    rows: Floats = candidates[(scores >= floor) & (scores > 0)].astype(np.float64)
    rows[:, :4] = fit.to_source(rows[:, :4]).round(5)
    rows = rows[area(rows[:, :4]) > 0]
    if weighted:
        rows = weighted_nms(rows, info.nms_iou, MAX_DETECTIONS)
    else:
        rows = rows[nms(rows, info.nms_iou, MAX_DETECTIONS)]
    return [
        Detection(info.classes[int(index)], score, (x1, y1, x2, y2))
        for x1, y1, x2, y2, score, index in rows[rows[:, 4] >= min_score].round(5).tolist()
    ]
