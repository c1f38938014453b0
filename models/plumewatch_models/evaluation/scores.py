"""mAP by COCO's rules, precision and recall, and the figures that count whole pictures."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from plumewatch.vision.boxes import Floats, area
from plumewatch_models.evaluation.results import UNMATCHED, Result

NOTHING = "(nothing)"
_RECALL_POINTS = 101
# The share of empty pictures that `separation` asks a picture to outscore.
_OUTSCORED = 0.98


@dataclass(frozen=True)
class Scores:
    """A class's mAP, with its precision and recall from the model's `min_score` at IoU 0.5."""

    map50: float
    map50_95: float
    precision: float
    recall: float


@dataclass(frozen=True)
class ClassScores:
    """The scores of each class that has boxes."""

    scores: dict[str, Scores]
    curves: dict[str, Floats]
    """Precision at IoU 0.5, at COCO's 101 recalls."""

    @property
    def mean(self) -> Scores:
        rows = [astuple(scores) for scores in self.scores.values()] or [(0.0,) * 4]
        return Scores(*np.mean(rows, axis=0).tolist())


def score(
    results: Sequence[Result], classes: Sequence[str], min_score: float, max_area: float = 1.0
) -> ClassScores:
    """Score the objects that cover at most `max_area` of their picture. Others do not count."""
    matched = [(result.wanted, *result.match(min_score)) for result in results]
    scores, curves = {}, {}
    for index, name in enumerate(classes):
        objects = hits = misses = 0
        for wanted, found, matches in matched:
            counted = (wanted[:, 4] == index) & (area(wanted[:, :4]) <= max_area)
            objects += int(counted.sum())
            for row, size, match in zip(found, area(found[:, :4]), matches, strict=True):
                if row[4] == index and match != UNMATCHED and wanted[match, 4] == index:
                    hits += int(counted[match])
                elif row[4] == index:
                    misses += int(size <= max_area)
        if objects:
            precision = _coco_precision(results, index, max_area)
            curves[name], map50, map50_95 = precision[0], precision[0].mean(), precision.mean()
            scores[name] = Scores(
                float(map50), float(map50_95), hits / max(hits + misses, 1), hits / objects
            )
    return ClassScores(scores, curves)


def confusion(
    results: Iterable[Result], classes: Sequence[str], min_score: float
) -> dict[str, dict[str, int]]:
    """Boxes by their label, then by what they were detected as. Either may be `NOTHING`."""
    names = [*classes, NOTHING]
    counts = {labelled: dict.fromkeys(names, 0) for labelled in names}
    for result in results:
        found, matches = result.match(min_score)
        labelled = [classes[int(index)] for index in result.wanted[:, 4]]
        for row, match in zip(found, matches, strict=True):
            counts[NOTHING if match == UNMATCHED else labelled[match]][classes[int(row[4])]] += 1
        for missed in set(range(len(labelled))) - set(matches):
            counts[labelled[missed]][NOTHING] += 1
    return counts


def empty_with_detection(results: Iterable[Result], min_score: float) -> float | None:
    """The share of the empty pictures that have a box from `min_score`."""
    tops = [_top(result) for result in results if not len(result.example.objects)]
    return float(np.mean(np.array(tops) >= min_score)) if tops else None


def separation(results: Sequence[Result], *, verified: bool = False) -> float | None:
    """The share of pictures with an object whose best score is above 98% of the empty ones'."""
    top = attrgetter("verified") if verified else _top
    empty = [top(result) for result in results if not len(result.example.objects)]
    full = [top(result) for result in results if len(result.wanted)]
    if not (empty and full):
        return None
    return float(np.mean(np.array(full) > np.quantile(empty, _OUTSCORED, method="inverted_cdf")))


def _top(result: Result) -> float:
    return float(result.found[:, 5].max(initial=0))


def _coco_precision(results: Sequence[Result], index: int, max_area: float) -> Floats:
    """One class's precision, by IoU threshold from 0.5 to 0.95 and by recall."""
    truths, guesses = [], []
    for picture, result in enumerate(results):
        truths += [_annotation(picture, row) for row in result.wanted if row[4] == index]
        guesses += [
            _annotation(picture, r) | {"score": r[5]} for r in result.found if r[4] == index
        ]
    if not guesses:
        return np.zeros((1, _RECALL_POINTS))
    truth = COCO(
        {
            "images": [{"id": picture} for picture in range(len(results))],
            "categories": [{"id": 1, "name": "object"}],
            "annotations": [row | {"id": number} for number, row in enumerate(truths, 1)],
        }
    )
    run = COCOeval_faster(truth, truth.loadRes(guesses), "bbox", print_function=lambda *_: None)
    run.params.areaRng, run.params.areaRngLbl = [[0, max_area]], ["all"]
    run.evaluate()
    run.accumulate()
    # Axes: IoU threshold, recall, class, size range, boxes kept (the last is 100).
    precision: Floats = run.eval["precision"][:, :, 0, 0, -1]
    return precision


def _annotation(picture: int, row: Floats) -> dict[str, Any]:
    """A box as a COCO annotation. It stays in 0..1, since IoU ignores the axes' scale."""
    x1, y1, x2, y2 = row[:4].tolist()
    return {
        "image_id": picture,
        "category_id": 1,
        "bbox": [x1, y1, x2 - x1, y2 - y1],
        "area": (x2 - x1) * (y2 - y1),
        "iscrowd": 0,
    }
