"""Losses between pairs of `(..., 4)` corner boxes; each returns `(...)`."""

import math

import torch
from torch import Tensor

_TINY = 1e-7
_FOCAL_POWER = 0.5


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union; the two sides broadcast."""
    shared, union = _shared_and_union(a, b)
    return shared / union


def giou_loss(predicted: Tensor, wanted: Tensor) -> Tensor:
    """Generalised IoU (Rezatofighi et al. 2019): adds the empty share of the enclosing box."""
    shared, union = _shared_and_union(predicted, wanted)
    hull = _hull_sides(predicted, wanted).prod(-1) + _TINY
    loss: Tensor = 1 - shared / union + (hull - union) / hull
    return loss


def diou_loss(predicted: Tensor, wanted: Tensor) -> Tensor:
    """Distance IoU (Zheng et al. 2020): adds the centres' distance, against the hull's diagonal."""
    offset = (predicted[..., :2] + predicted[..., 2:] - wanted[..., :2] - wanted[..., 2:]) / 2
    distance = offset.square().sum(-1) / (_hull_sides(predicted, wanted).square().sum(-1) + _TINY)
    loss: Tensor = 1 - iou(predicted, wanted) + distance
    return loss


def ciou_loss(predicted: Tensor, wanted: Tensor) -> Tensor:
    """Complete IoU (the same paper): adds to DIoU the mismatch of the two shapes."""
    mismatch = (2 / math.pi * (_slant(predicted) - _slant(wanted))).square()
    balance = (mismatch / (1 - iou(predicted, wanted) + mismatch + _TINY)).detach()
    loss: Tensor = diou_loss(predicted, wanted) + balance * mismatch
    return loss


def focal_eiou_loss(predicted: Tensor, wanted: Tensor) -> Tensor:
    """Focal-EIoU (Zhang et al. 2022): adds each side's error to DIoU, and favours good boxes."""
    errors = (_sides(predicted) - _sides(wanted)).square()
    sides = (errors / (_hull_sides(predicted, wanted).square() + _TINY)).sum(-1)
    # Only a weight: its own gradient would pay a box for missing.
    focus = iou(predicted, wanted).detach() ** _FOCAL_POWER
    return focus * (diou_loss(predicted, wanted) + sides)


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _slant(boxes: Tensor) -> Tensor:
    width, height = _sides(boxes).unbind(-1)
    return torch.atan(width / (height + _TINY))


def _hull_sides(a: Tensor, b: Tensor) -> Tensor:
    return torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])


def _shared_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = sides.clamp(min=0).prod(-1)
    return shared, _sides(a).prod(-1) + _sides(b).prod(-1) - shared + _TINY


BOX_LOSSES = {
    "giou": giou_loss,
    "diou": diou_loss,
    "ciou": ciou_loss,
    "focal-eiou": focal_eiou_loss,
}
