"""Task-aligned assignment (TOOD, Feng et al. 2021, section 3.2)."""

from typing import NamedTuple

import torch
from torch import Tensor

from plumewatch_models.losses.boxes import iou
from plumewatch_models.losses.truth import covers

_CELLS_PER_OBJECT = 10
_SCORE_POWER = 0.5
_IOU_POWER = 4.0
# A small flame starts at an IoU near 0. With that as its aim and its weight it is never learnt.
MIN_AIM = 0.3
# It also covers a cell or two where a plume has ten, so its cells count for more, up to a limit.
_MIN_OBJECT_WEIGHT = 3.0
_MAX_EMPHASIS = 6.0


class Assignment(NamedTuple):
    """The P cells of one picture that answer for an object."""

    cells: Tensor
    objects: Tensor
    quality: Tensor
    """The score that each of them should give, in 0..1."""
    emphasis: Tensor
    """How many times each counts in the loss, from 1."""


@torch.no_grad()
def assign(boxes: Tensor, scores: Tensor, centres: Tensor, objects: Tensor) -> Assignment:
    """Give each of (M, 5) `[x1, y1, x2, y2, class]` objects the cells that suit it best.

    `boxes` (N, 4) and `scores` (N, classes) are the present predictions; M is at least 1.
    """
    wanted = objects[:, :4]
    eligible = covers(wanted, centres)
    # An object that lies between the cells' centres still gets its nearest cell.
    nearest = torch.cdist((wanted[:, :2] + wanted[:, 2:]) / 2, centres).argmin(1, keepdim=True)
    eligible.scatter_(1, nearest, True)

    fit = iou(wanted[:, None], boxes[None])
    suitability = scores.T[objects[:, 4].long()] ** _SCORE_POWER * fit**_IOU_POWER
    best = suitability.masked_fill(~eligible, -1).topk(min(_CELLS_PER_OBJECT, len(centres))).indices
    chosen = torch.zeros_like(eligible).scatter_(1, best, True) & eligible

    # A cell has one box, so of several objects it keeps the one that it fits best.
    owner = fit.masked_fill(~chosen, -1).argmax(0, keepdim=True)
    chosen &= torch.zeros_like(chosen).scatter_(0, owner, True)

    # Scaled so that an object's most suitable cell aims at the best IoU reached for it.
    suitability = suitability * chosen
    quality = suitability / suitability.amax(1, keepdim=True).clamp(min=1e-30)
    quality *= (fit * chosen).amax(1, keepdim=True).clamp(min=MIN_AIM)
    emphasis = (_MIN_OBJECT_WEIGHT / quality.sum(1)).clamp(1, _MAX_EMPHASIS)
    rows, cells = chosen.nonzero(as_tuple=True)
    return Assignment(cells, rows, quality[rows, cells], emphasis[rows])
