"""The loss of the anchor-free head."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch_models.losses.assignment import assign
from plumewatch_models.losses.boxes import BOX_LOSSES
from plumewatch_models.losses.truth import Truth
from plumewatch_models.networks.predictions import Predictions
from plumewatch_models.recipes.schema import LossSpec


def anchor_free_loss(predictions: Predictions, truths: Sequence[Truth], spec: LossSpec) -> Tensor:
    """Cross-entropy towards each cell's assigned quality, plus the box loss weighted by it."""
    boxes, logits, centres = predictions.boxes, predictions.logits, predictions.centres
    scores = logits.detach().sigmoid()
    wanted_scores = torch.zeros_like(scores)
    wanted_boxes = torch.zeros_like(boxes)
    counted = torch.stack([truth.known(centres, scores.shape[2]) for truth in truths]).float()
    for sample, (objects, _) in enumerate(truths):
        if len(objects):
            cells, rows, quality, emphasis = assign(boxes[sample], scores[sample], centres, objects)
            classes = objects[rows, 4].long()
            wanted_scores[sample, cells, classes] = quality
            counted[sample, cells, classes] = emphasis
            wanted_boxes[sample, cells] = objects[rows, :4]

    class_loss = functional.binary_cross_entropy_with_logits(
        logits, wanted_scores, counted, reduction="sum"
    )
    weights = (wanted_scores * counted).sum(2)
    assigned = weights > 0
    box_loss = BOX_LOSSES[spec.box](boxes[assigned], wanted_boxes[assigned]) @ weights[assigned]
    # The floor keeps a batch of empty pictures from making an outsized step.
    return (class_loss + spec.box_weight * box_loss) / weights.sum().clamp(min=len(truths))
