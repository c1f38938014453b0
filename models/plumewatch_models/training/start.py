"""The network that a new run begins with, and its teacher."""

import logging
from dataclasses import replace

import torch
from torch import Tensor, nn

from plumewatch.errors import InputError
from plumewatch_models.checkpoints import Checkpoint, Header
from plumewatch_models.data.batches import Batches
from plumewatch_models.networks.anchors import AnchorHead
from plumewatch_models.networks.detector import Network
from plumewatch_models.networks.predictions import Predictions
from plumewatch_models.recipes.schema import AnchorSpec
from plumewatch_models.training.clustering import fit_anchors

log = logging.getLogger(__name__)

# A checkpoint that fills less of the network than this is of another recipe.
_LEAST_SHARE_TAKEN = 0.5


def first_network(header: Header, batches: Batches, init: Checkpoint | None) -> Network:
    """A run's first network: `init`'s weights as far as they fit, or the recipe's own start."""
    recipe = header.recipe
    torch.manual_seed(recipe.schedule.seed)
    network = Network(recipe, len(header.classes), download=init is None)
    if isinstance(network.head, AnchorHead) and isinstance(recipe.head, AnchorSpec):
        network.head.anchors.copy_(fit_anchors(batches, recipe.head, recipe.schedule.seed))
    if init:
        own, given = network.state_dict(), init.groups.get("model", {})
        fitting = {k: v for k, v in given.items() if k in own and v.shape == own[k].shape}
        share = sum(v.numel() for v in fitting.values()) / sum(v.numel() for v in own.values())
        if share < _LEAST_SHARE_TAKEN:
            raise InputError(f"--init is of another recipe: it fills {share:.0%} of this network")
        if len(fitting) < len(own):
            log.warning(
                "%d tensors start afresh: --init has none that fit", len(own) - len(fitting)
            )
        network.load_state_dict(fitting, strict=False)
    return network


class Teacher(nn.Module):
    """A trained network that answers with the student's classes, in the student's order."""

    def __init__(self, checkpoint: Checkpoint, student: Header) -> None:
        super().__init__()
        own, wanted = checkpoint.header, student.recipe
        if (own.recipe.bands, own.recipe.pixel_type) != (wanted.bands, wanted.pixel_type):
            raise InputError("distil.teacher takes other bands than this recipe")
        if missing := [name for name in student.classes if name not in own.classes]:
            raise InputError(f"distil.teacher does not know the class {missing[0]}")
        self.network = checkpoint.network().requires_grad_(False)
        self._classes = [own.classes.index(name) for name in student.classes]

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Predictions:
        predictions: Predictions = self.network(pixels)
        return replace(predictions, logits=predictions.logits[..., self._classes])
