"""A still picture's detections, with the verifier's opinion of the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from plumewatch.vision.boxes import Detection, Picture
from plumewatch.vision.opinions import LABELS, JudgeCrops
from plumewatch.vision.verifier import Verifier, cut

_VERIFIED_BOXES = 3


@dataclass(frozen=True)
class VerifiedDetection(Detection):
    """A detection that the verifier has seen too."""

    verified: float
    """The probability of smoke or flame, in 0..1, by the detector and the verifier together."""


def verify_best(
    picture: Picture, detections: Sequence[Detection], verifier: Verifier, judge_crops: JudgeCrops
) -> list[Detection]:
    """The detections in their order, the best of them verified if `judge_crops` answers."""
    # The verifier knows nothing of the other classes that a user's model may have.
    known = (found for found in detections if found.label in LABELS)
    best = sorted(known, key=lambda found: -found.score)[:_VERIFIED_BOXES]
    opinions = judge_crops([cut(picture, found.box) for found in best]) if best else None
    verified: dict[Detection, Detection] = {
        d: VerifiedDetection(d.label, d.score, d.box, round(verifier.probability(o, d.score), 6))
        for d, o in zip(best, opinions or (), strict=False)
    }
    return [verified.get(found, found) for found in detections]
