"""Does an exported model say what its network says?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from plumewatch.errors import ModelError
from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.detector import Detector
from plumewatch_models.networks.detector import Network

BATCH_SIZE = 3
# FP32 kernels that sum in another order differ by a hundredth of these or less.
SCORE_TOLERANCE = 1e-3
BOX_TOLERANCE_PX = 0.1


@dataclass(frozen=True)
class Parity:
    """The largest differences over all candidates of all pictures."""

    pictures: int
    score_error: float
    box_error_px: float


def generated_pictures() -> Iterator[Picture]:
    """Coloured blots, in shapes that reach all three canvases and two batch sizes."""
    rng = np.random.default_rng(0)
    for size in [(640, 360)] * BATCH_SIZE + [(360, 640), (400, 400)]:
        blots = rng.integers(0, 256, (12, 12, 3), np.uint8)
        yield cv2.resize(blots, size, interpolation=cv2.INTER_CUBIC)


def check_parity(network: Network, detector: Detector, pictures: Iterable[Picture]) -> Parity:
    """Compare raw candidates, so that a model that detects nothing yet is checked as well."""
    by_shape = defaultdict(list)
    for picture in pictures:
        fit = detector.fit(picture.shape[0], picture.shape[1])
        by_shape[fit.canvas].append(fit.place(picture))
    errors = []
    for canvases in by_shape.values():
        for start in range(0, len(canvases), BATCH_SIZE):
            batch = canvases[start : start + BATCH_SIZE]
            with torch.no_grad():
                boxes, logits, _ = network(torch.from_numpy(np.stack(batch)))
            outputs = zip(detector.infer(batch), boxes, logits.sigmoid(), strict=True)
            errors += [_errors(found, box.numpy(), score.numpy()) for found, box, score in outputs]
    parity = Parity(len(errors), *np.max(errors, axis=0).tolist())
    if not (parity.score_error <= SCORE_TOLERANCE and parity.box_error_px <= BOX_TOLERANCE_PX):
        raise ModelError(
            f"the export differs from PyTorch by {parity.score_error:.2g} in score and "
            f"{parity.box_error_px:.2g} px; {SCORE_TOLERANCE} and {BOX_TOLERANCE_PX} are allowed"
        )
    return parity


def _errors(candidates: Floats, boxes: Floats, scores: Floats) -> tuple[float, float]:
    """Hold (K, 6) candidates against every cell's (N, 4) box and (N, classes) scores.

    Near ties come out in either order, so each candidate is paired with the cell nearest to it.
    """
    ranked = np.sort(scores, axis=None)[::-1][: len(candidates)]
    candidates = candidates[: len(ranked)]
    box_errors = np.abs(candidates[:, None, :4] - boxes[None]).max(2)
    score_errors = np.abs(candidates[:, None, 4] - scores.T[candidates[:, 5].astype(int)])
    cells = (box_errors / BOX_TOLERANCE_PX + score_errors / SCORE_TOLERANCE).argmin(1)
    rows = np.arange(len(candidates))
    score_error = np.maximum(score_errors[rows, cells], np.abs(candidates[:, 4] - ranked))
    return float(score_error.max()), float(box_errors[rows, cells].max())
