"""Heads turn the neck's levels into `Predictions`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch_models.networks.backbones import STRIDES
from plumewatch_models.networks.blocks import Conv

# Nearly every cell is background; starting there keeps the first steps from drowning in it.
_PRIOR_SCORE = 0.005
# One unit of a predicted distance, in cells.
_REACH_CELLS = 3
# Adam moves a weight by about the learning rate a step. With inputs of unit size, the narrow
# stride-8 output takes hundreds of steps to leave the prior, and small objects go unlearnt.
_FEATURE_GAIN = 4.0


class Predictions(NamedTuple):
    """What a head says at each of its N cells. Lengths are input pixels."""

    boxes: Tensor
    """(B, N, 4) corners."""
    logits: Tensor
    """(B, N, classes)."""
    centres: Tensor
    """(N, 2) x and y."""


class AnchorFreeHead(nn.Module):
    """Each cell scores the classes and measures its distance to a box's four sides, as in FCOS."""

    def __init__(self, inputs: Sequence[int], classes: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList()
        for width in inputs:
            hidden = Conv(width, width, 3)
            nn.init.constant_(hidden.get_parameter("1.weight"), _FEATURE_GAIN)
            output = nn.Conv2d(width, 4 + classes, 1)
            nn.init.normal_(output.weight, std=0.01 / _FEATURE_GAIN)
            prior = math.log(_PRIOR_SCORE / (1 - _PRIOR_SCORE))
            output.bias = nn.Parameter(torch.tensor([0.0] * 4 + [prior] * classes))
            self.levels.append(nn.Sequential(hidden, output))

    def forward(self, levels: list[Tensor]) -> Predictions:
        boxes, logits, centres = [], [], []
        for layers, features, stride in zip(self.levels, levels, STRIDES, strict=True):
            cells = layers(features).flatten(2).transpose(1, 2).float()
            centre = _cell_centres(features) * stride
            reach = functional.softplus(cells[..., :4]) * (_REACH_CELLS * stride)
            boxes.append(torch.cat([centre - reach[..., :2], centre + reach[..., 2:]], 2))
            logits.append(cells[..., 4:])
            centres.append(centre)
        return Predictions(torch.cat(boxes, 1), torch.cat(logits, 1), torch.cat(centres))


def _cell_centres(features: Tensor) -> Tensor:
    rows, columns = (torch.arange(n, device=features.device) for n in features.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y], 2).reshape(-1, 2).float() + 0.5


HEADS = {"anchor-free": AnchorFreeHead}
