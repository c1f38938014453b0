"""Scoring a detector on labelled pictures, by COCO's rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from plumewatch.vision.boxes import Detection, Picture, iou
from plumewatch.vision.pictures import read_picture
from plumewatch_models.data.dataset import Example

KEPT_SCORE = 0.001
# IoU does not change with the axes' scale, so every picture is scored as a square of this side.
_SIDE_PX = 1000.0


@dataclass(frozen=True)
class Scores:
    """Precision and recall count boxes from the model's `min_score`, matched at IoU 0.5."""

    map50: float
    map50_95: float
    precision: float
    recall: float


@dataclass(frozen=True)
class Evaluation(Scores):
    """The means over the classes that have boxes in the split, and each such class."""

    classes: dict[str, Scores]
    pictures: int


def evaluate(
    detect: Callable[[Picture], list[Detection]],
    examples: Iterable[Example],
    classes: Mapping[int, str],
    min_score: float,
) -> Evaluation:
    """Score `detect`, which keeps boxes from `KEPT_SCORE`. `classes` names the labels to score."""
    results = [(example, detect(read_picture(example.path))) for example in examples]
    by_class = {}
    for index, label in classes.items():
        pictures = [
            (e.objects[e.objects[:, 4] == index, :4], [d for d in found if d.label == label])
            for e, found in results
            if index not in e.unlabelled
        ]
        if any(len(wanted) for wanted, _ in pictures):
            by_class[label] = Scores(*_coco_ap(pictures), *_precision_recall(pictures, min_score))
    means = np.mean([list(vars(s).values()) for s in by_class.values()] or [[0.0] * 4], axis=0)
    map50, map50_95, precision, recall = means.tolist()
    return Evaluation(map50, map50_95, precision, recall, by_class, len(results))


def _coco_ap(pictures: Sequence[tuple[Any, list[Detection]]]) -> tuple[float, float]:
    """One class's average precision at IoU 0.5, and its mean from 0.5 to 0.95."""
    truths, guesses = [], []
    for picture, (wanted, found) in enumerate(pictures):
        truths += [_annotation(picture, box) for box in wanted]
        guesses += [_annotation(picture, d.box) | {"score": d.score} for d in found]
    if not guesses:
        return 0.0, 0.0
    truth = COCO(
        {
            "images": [{"id": picture} for picture in range(len(pictures))],
            "categories": [{"id": 1, "name": "object"}],
            "annotations": [row | {"id": number} for number, row in enumerate(truths, 1)],
        }
    )
    run = COCOeval_faster(truth, truth.loadRes(guesses), "bbox", print_function=lambda *_: None)
    run.evaluate()
    run.accumulate()
    # Axes: IoU threshold, recall, class, size range (all), boxes kept (100).
    precision = run.eval["precision"][:, :, 0, 0, -1]
    return float(precision[0].mean()), float(precision.mean())


def _annotation(picture: int, box: Iterable[float]) -> dict[str, Any]:
    x1, y1, x2, y2 = (float(value) * _SIDE_PX for value in box)
    return {
        "image_id": picture,
        "category_id": 1,
        "bbox": [x1, y1, x2 - x1, y2 - y1],
        "area": (x2 - x1) * (y2 - y1),
        "iscrowd": 0,
    }


def _precision_recall(
    pictures: Sequence[tuple[Any, list[Detection]]], min_score: float
) -> tuple[float, float]:
    hits = guesses = objects = 0
    for wanted, found in pictures:
        boxes = np.array([d.box for d in found if d.score >= min_score]).reshape(-1, 4)
        guesses += len(boxes)
        objects += len(wanted)
        fits = iou(boxes, wanted)
        for fit in fits:
            if fit.max(initial=0) >= 0.5:
                hits += 1
                fits[:, fit.argmax()] = 0
    return hits / max(guesses, 1), hits / objects
