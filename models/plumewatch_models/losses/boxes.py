"""Losses between pairs of `(..., 4)` corner boxes; each returns `(...)`."""

import math

import torch
from torch import Tensor

_TINY = 1e-7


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


def ciou_loss(predicted: Tensor, wanted: Tensor) -> Tensor:
    """Complete IoU (Zheng et al. 2020): adds the centres' distance and the shapes' mismatch."""
    miss = 1 - iou(predicted, wanted)
    offset = (predicted[..., :2] + predicted[..., 2:] - wanted[..., :2] - wanted[..., 2:]) / 2
    distance = offset.square().sum(-1) / (_hull_sides(predicted, wanted).square().sum(-1) + _TINY)
    mismatch = (2 / math.pi * (_slant(predicted) - _slant(wanted))).square()
    balance = (mismatch / (miss + mismatch + _TINY)).detach()
    loss: Tensor = miss + distance + balance * mismatch
    return loss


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


BOX_LOSSES = {"giou": giou_loss, "ciou": ciou_loss}
