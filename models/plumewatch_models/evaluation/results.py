"""What a detector found on each picture, and which labels that answers."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from plumewatch.vision.boxes import Detection, Floats, Picture, iou
from plumewatch.vision.metadata import FULL_SCALE, ModelInfo
from plumewatch.vision.stills import VerifiedDetection, verify_best
from plumewatch.vision.verifier import Verifier
from plumewatch_models.data.example import Example

KEPT_SCORE = 0.001
MATCH_IOU = 0.5
UNMATCHED = -1


class Detects(Protocol):
    """An ONNX model or a checkpoint."""

    info: ModelInfo

    def detect(self, picture: Picture, min_score: float) -> list[Detection]: ...


@dataclass(frozen=True)
class Result:
    """One picture's detections, less those of classes that are unlabelled there."""

    example: Example
    found: Floats
    """(K, 6) `[x1, y1, x2, y2, class, score]`, best first."""
    brightness: float = 0.5
    """The picture's median brightness, in 0..1."""
    took_s: float = 0.0
    verified: float = 0.0
    """The best probability from the detector and the verifier together."""

    @property
    def wanted(self) -> Floats:
        objects = self.example.objects
        return objects[~np.isin(objects[:, 4], self.example.unlabelled)]

    def match(self, min_score: float) -> tuple[Floats, list[int]]:
        """The detections from `min_score`, and for each the row of `wanted` that it lies on.

        The best detection chooses first, and labels go to their own class before any other.
        """
        found, wanted = self.found[self.found[:, 5] >= min_score], self.wanted
        fits, same = iou(found[:, :4], wanted[:, :4]), found[:, 4:5] == wanted[:, 4]
        matches = [UNMATCHED] * len(found)
        for allowed in (same, ~same):
            for row in range(len(found)):
                fit = fits[row] * allowed[row]
                if matches[row] == UNMATCHED and fit.max(initial=0) >= MATCH_IOU:
                    matches[row] = int(fit.argmax())
                    fits[:, matches[row]] = 0
        return found, matches


def examine(
    detector: Detects,
    examples: Iterable[Example],
    change: Callable[[Picture, Example], Picture] = lambda picture, _: picture,
    verifier: Verifier | None = None,
) -> list[Result]:
    """Run the detector on examples that are numbered by its classes, after an optional change."""
    info, results = detector.info, []
    for example in examples:
        picture = change(example.read(), example)
        began_at = time.perf_counter()
        detections = detector.detect(picture, KEPT_SCORE)
        took_s = time.perf_counter() - began_at
        rows = [[*d.box, info.classes.index(d.label), d.score] for d in detections]
        found = np.array([row for row in rows if row[4] not in example.unlabelled]).reshape(-1, 6)
        brightness = np.median(picture[::4, ::4].mean(2)) / FULL_SCALE[info.pixel_type]
        judged = verify_best(picture, detections, verifier, verifier.judge) if verifier else ()
        verified = max(
            (d.verified for d in judged if isinstance(d, VerifiedDetection)), default=0.0
        )
        results.append(Result(example, found, float(brightness), took_s, verified))
    return results
