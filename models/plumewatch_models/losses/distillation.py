"""Learning from a teacher's answers (paper 2, section 4.5), whatever heads the two have."""

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch_models.losses.boxes import BOX_LOSSES
from plumewatch_models.networks.predictions import Predictions
from plumewatch_models.recipes.schema import LossSpec

# The teacher's boxes are copied where it scores at least this.
_TAUGHT_SCORE = 0.1


def distillation_loss(student: Predictions, teacher: Predictions, spec: LossSpec) -> Tensor:
    """Cell by cell, cross-entropy towards the teacher's scores, and the box loss to its boxes.

    The two must have seen the same pixels, and list the same classes in the same order.
    """
    (scores, boxes), (wanted_scores, wanted_boxes) = _by_cell(student), _by_cell(teacher)
    class_loss = functional.binary_cross_entropy(
        scores.clamp(1e-6, 1 - 1e-6), wanted_scores, reduction="sum"
    )
    weights = wanted_scores.amax(2)
    taught = weights >= _TAUGHT_SCORE
    box_loss = BOX_LOSSES[spec.box](boxes[taught], wanted_boxes[taught]) @ weights[taught]
    return (class_loss + spec.box_weight * box_loss) / weights.sum().clamp(min=len(scores))


def _by_cell(predictions: Predictions) -> tuple[Tensor, Tensor]:
    """Each cell's best score for every class, and the box of its best guess."""
    scores = torch.unflatten(predictions.scores, 1, (-1, predictions.per_cell))
    boxes = torch.unflatten(predictions.boxes, 1, (-1, predictions.per_cell))
    best = scores.amax(3).argmax(2)[..., None, None]
    return scores.amax(2), torch.take_along_dim(boxes, best, 2)[:, :, 0]
