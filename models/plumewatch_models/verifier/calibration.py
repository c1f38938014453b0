"""Weighing the verifier's opinion of a still picture against the detector's score."""

from collections.abc import Sequence

from sklearn.linear_model import LogisticRegression

from plumewatch.errors import InputError
from plumewatch.vision.detector import Detector
from plumewatch.vision.opinions import logit_of
from plumewatch.vision.verifier import Verifier, cut
from plumewatch_models.commands.common import track
from plumewatch_models.data.example import Example
from plumewatch_models.evaluation.results import KEPT_SCORE


def calibrate(
    verifier: Verifier, detector: Detector, examples: Sequence[Example]
) -> tuple[float, float, float]:
    """`VerifierInfo.weights`, fitted to the best box of each picture that neither has learnt."""
    rows, labels = [], []
    for example in track(examples, "Calibrating"):
        picture = example.read()
        for best in detector.detect(picture, KEPT_SCORE)[:1]:
            rows.append((verifier.judge([cut(picture, best.box)])[0].logit, logit_of(best.score)))
            labels.append(len(example.objects) > 0)
    if len(set(labels)) < 2:
        raise InputError("val needs pictures with smoke or fire, and pictures with neither")
    fitted = LogisticRegression().fit(rows, labels)
    own, detectors, bias = (round(float(w), 3) for w in (*fitted.coef_[0], fitted.intercept_[0]))
    return own, detectors, bias
