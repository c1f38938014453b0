"""Box losses, label assignment, the loss of each head, and distillation."""

from collections.abc import Sequence

from torch import Tensor

from plumewatch_models.losses.anchor_free import anchor_free_loss
from plumewatch_models.losses.anchors import anchor_loss
from plumewatch_models.losses.truth import Truth
from plumewatch_models.networks.anchors import AnchorPredictions
from plumewatch_models.networks.predictions import Predictions
from plumewatch_models.recipes.schema import LossSpec


def detection_loss(predictions: Predictions, truths: Sequence[Truth], spec: LossSpec) -> Tensor:
    """The loss of the head that made these predictions."""
    if isinstance(predictions, AnchorPredictions):
        return anchor_loss(predictions, truths, spec)
    return anchor_free_loss(predictions, truths, spec)
