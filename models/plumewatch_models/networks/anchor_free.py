"""The anchor-free head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch_models.networks.blocks import STRIDES, Activation, Conv
from plumewatch_models.networks.predictions import Output, Predictions, cell_centres, logit

# Nearly every cell is background; starting there keeps the first steps from drowning in it.
_PRIOR_SCORE = 0.005
# One unit of a predicted distance, in cells.
_REACH_CELLS = 3
# Adam moves a weight by about the learning rate a step. With inputs of unit size, the narrow
# stride-8 output takes hundreds of steps to leave the prior, and small objects go unlearnt.
_FEATURE_GAIN = 4.0


class AnchorFreeHead(nn.Module):
    """A head whose cells each score the classes and measure to a box's four sides, as in FCOS."""

    def __init__(self, inputs: Sequence[int], classes: int, act: Activation) -> None:
        super().__init__()
        self.levels = nn.ModuleList()
        for width in inputs:
            hidden = Conv(width, width, act, 3)
            nn.init.constant_(hidden.get_parameter("1.weight"), _FEATURE_GAIN)
            bias = [0.0] * 4 + [logit(_PRIOR_SCORE)] * classes
            self.levels.append(nn.Sequential(hidden, Output(width, bias, 0.01 / _FEATURE_GAIN)))

    def forward(self, levels: list[Tensor], _: list[Tensor]) -> Predictions:
        boxes, logits, centres = [], [], []
        for layers, features, stride in zip(self.levels, levels, STRIDES, strict=True):
            cells = layers(features).float().flatten(2).transpose(1, 2)
            centre = cell_centres(features, stride)
            reach = functional.softplus(cells[..., :4]) * (_REACH_CELLS * stride)
            boxes.append(torch.cat([centre - reach[..., :2], centre + reach[..., 2:]], 2))
            logits.append(cells[..., 4:])
            centres.append(centre)
        return Predictions(torch.cat(boxes, 1), torch.cat(logits, 1), torch.cat(centres))
