"""Checking that an exported model gives what its network gives."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from plumewatch.errors import ModelError
from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.detector import Detector
from plumewatch.vision.metadata import FULL_SCALE, ModelInfo
from plumewatch.vision.pictures import resize
from plumewatch_export.precision import Precision
from plumewatch_models.networks.detector import Network

BATCH_SIZE = 3
# A picture's best candidates, which are the ones that become detections.
_LEADERS = 10


@dataclass(frozen=True)
class Tolerance:
    score: float
    box: float
    """The largest error of a box, as a share of its longer side."""
    every_candidate: bool
    """Whether each candidate is held to it, or only the mean over the leading candidates."""


TOLERANCES = {
    # Kernels that sum in another order differ by a thousandth of this, or more if barely trained.
    Precision.FP32: Tolerance(0.001, 0.005, every_candidate=True),
    # FP16 keeps three digits, and each layer rounds anew.
    Precision.FP16: Tolerance(0.03, 0.03, every_candidate=True),
    # Rounding to 8 bits moves single candidates far. The shipped detector's means are half these;
    # with sums that overflowed, and a quarter of its mAP lost, they were 0.09 and 0.1.
    Precision.INT8: Tolerance(0.05, 0.08, every_candidate=False),
}


@dataclass(frozen=True)
class Parity:
    """The differences, as their precision's `Tolerance` counts them."""

    pictures: int
    score_error: float
    box_error: float


def generated_pictures(info: ModelInfo) -> Iterator[Picture]:
    """Coloured blots, in shapes that reach all three canvases and two batch sizes."""
    rng = np.random.default_rng(0)
    for height, width in [(360, 640)] * BATCH_SIZE + [(640, 360), (400, 400)]:
        blots = rng.integers(0, FULL_SCALE[info.pixel_type], (12, 12, len(info.bands)))
        yield resize(blots.astype(info.pixel_type), height, width)


def check_parity(
    network: Network,
    detector: Detector,
    pictures: Iterable[Picture],
    precision: Precision = Precision.FP32,
) -> Parity:
    """Compare raw candidates, so that a model that detects nothing yet is checked as well."""
    tolerance, by_shape = TOLERANCES[precision], defaultdict(list)
    for picture in pictures:
        fit = detector.fit(picture.shape[0], picture.shape[1])
        by_shape[fit.canvas].append(fit.place(picture))
    errors = []
    for canvases in by_shape.values():
        for start in range(0, len(canvases), BATCH_SIZE):
            batch = canvases[start : start + BATCH_SIZE]
            with torch.no_grad():
                predictions = network(torch.from_numpy(np.stack(batch)))
            cells = predictions.boxes.numpy(), predictions.scores.numpy()
            errors += [
                _errors(*row, tolerance) for row in zip(detector.infer(batch), *cells, strict=True)
            ]
    summary = np.max if tolerance.every_candidate else np.mean
    parity = Parity(len(errors), *summary(np.hstack(errors), axis=1).tolist())
    if not (parity.score_error <= tolerance.score and parity.box_error <= tolerance.box):
        raise ModelError(
            f"the export differs from PyTorch by {parity.score_error:.2g} in score and "
            f"{parity.box_error:.2g} of a box's side; {tolerance.score} and {tolerance.box} "
            f"are allowed in {precision.upper()}"
        )
    return parity


def _errors(candidates: Floats, boxes: Floats, scores: Floats, tolerance: Tolerance) -> Floats:
    """(2, K) errors in score and box of (K, 6) candidates, against all (N, 4) and (N, classes).

    Near ties come out in either order, so each candidate is paired with the guess nearest to it.
    """
    ranked = np.sort(scores, axis=None)[::-1][
        : len(candidates) if tolerance.every_candidate else _LEADERS
    ]
    candidates = candidates[: len(ranked)]
    sides = np.maximum((boxes[:, 2:] - boxes[:, :2]).max(1), 1)
    box_errors = np.abs(candidates[:, None, :4] - boxes[None]).max(2) / sides
    # A candidate without a score is padding, or a filtered anchor; its box means nothing.
    box_errors[candidates[:, 4] == 0] = 0
    score_errors = np.abs(candidates[:, None, 4] - scores.T[candidates[:, 5].astype(int)])
    nearest = (box_errors / tolerance.box + score_errors / tolerance.score).argmin(1)
    rows = np.arange(len(candidates))
    score_error = np.maximum(score_errors[rows, nearest], np.abs(candidates[:, 4] - ranked))
    return np.array([score_error, box_errors[rows, nearest]])
