"""The loss of the anchor head (paper 2, equations 8 to 10), and of its refinement module."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch_models.losses.assignment import MIN_AIM
from plumewatch_models.losses.boxes import BOX_LOSSES, iou
from plumewatch_models.losses.truth import Truth
from plumewatch_models.networks.anchors import EASY_NEGATIVE, MAX_STRETCH, AnchorPredictions
from plumewatch_models.recipes.schema import LossSpec

NOBODY = -1
# A refined anchor that fits an object this well answers for it too, as in RefineDet.
_REFINED_FIT = 0.5
_CLASS_WEIGHT = 0.5


def anchor_loss(predictions: AnchorPredictions, truths: Sequence[Truth], spec: LossSpec) -> Tensor:
    """Box, objectness and class losses for each matched anchor, then the same for refinement."""
    classes, refinement = predictions.logits.shape[2], predictions.refinement
    known = torch.stack([truth.known(predictions.centres, classes) for truth in truths])
    owners = torch.stack([match_anchors(predictions, truth.objects) for truth in truths])
    negative = known.all(2)
    loss = predictions.boxes.new_zeros(())
    if refinement:
        matched, objects = owners != NOBODY, _owned(owners, truths)
        loss += (
            _cross_entropy(refinement.objectness, matched.float(), matched | negative)
            + spec.box_weight
            * BOX_LOSSES[spec.box](refinement.boxes[matched], objects[:, :4]).sum()
        ) / matched.sum().clamp(min=len(truths))
        refined = zip(refinement.boxes.detach(), owners, truths, strict=True)
        owners = torch.stack([_add_refined(boxes, own, t.objects) for boxes, own, t in refined])
        negative = negative & (refinement.objectness.detach().sigmoid() > EASY_NEGATIVE)

    matched, objects = owners != NOBODY, _owned(owners, truths)
    boxes = predictions.boxes[matched]
    aims = torch.zeros_like(predictions.objectness)
    aims[matched] = iou(boxes.detach(), objects[:, :4]).clamp(min=MIN_AIM)
    wanted = functional.one_hot(objects[:, 4].long(), classes).float()
    # Where one class is unlabelled objectness cannot be taught, but the others are still absent.
    absent = known & ~(known.all(2) | matched)[..., None]
    total = (
        spec.box_weight * BOX_LOSSES[spec.box](boxes, objects[:, :4]).sum()
        + _cross_entropy(predictions.objectness, aims, matched | negative)
        + _CLASS_WEIGHT * _cross_entropy(predictions.logits[matched], wanted)
        - torch.log1p(-predictions.scores[absent].clamp(max=1 - 1e-6)).sum()
    )
    # The floor keeps a batch of empty pictures from making an outsized step.
    return loss + total / matched.sum().clamp(min=len(truths))


@torch.no_grad()
def match_anchors(predictions: AnchorPredictions, objects: Tensor) -> Tensor:
    """For each of the N anchors, the row of the (M, 5) objects that it answers for, or `NOBODY`.

    An object takes the anchors of a like shape in its own cell and the two nearest beside it.
    """
    if not len(objects):
        return torch.full_like(predictions.strides, NOBODY, dtype=torch.long)
    middles, sides = (objects[:, :2] + objects[:, 2:4]) / 2, objects[:, 2:4] - objects[:, :2]
    offsets = (middles[:, None] - predictions.centres).abs() / predictions.strides[:, None]
    near = (offsets.amax(2) < 1) & (offsets.amin(2) <= 0.5)
    ratios = sides[:, None] / predictions.anchors
    misfit = torch.maximum(ratios, 1 / ratios).amax(2).masked_fill(~near, torch.inf)
    # An object of a shape that no anchor has still gets the least unlike.
    suits = near & ((misfit < MAX_STRETCH) | (misfit == misfit.amin(1, keepdim=True)))
    owners = (misfit + offsets.sum(2)).masked_fill(~suits, torch.inf).argmin(0)
    return owners.masked_fill(~suits.any(0), NOBODY)


def _add_refined(boxes: Tensor, owners: Tensor, objects: Tensor) -> Tensor:
    if not len(objects):
        return owners
    fit, best = iou(objects[:, None, :4], boxes[None]).max(0)
    return torch.where((owners == NOBODY) & (fit >= _REFINED_FIT), best, owners)


def _owned(owners: Tensor, truths: Sequence[Truth]) -> Tensor:
    """The object of each matched anchor, in the order of the batch."""
    rows = zip(owners, truths, strict=True)
    return torch.cat([truth.objects[own[own != NOBODY]] for own, truth in rows])


def _cross_entropy(logits: Tensor, wanted: Tensor, counted: Tensor | None = None) -> Tensor:
    weights = None if counted is None else counted.float()
    return functional.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum")
