"""What heads give out, and the pieces that all heads share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Predictions:
    """A head's N guesses, level by level and cell by cell. Lengths are input pixels."""

    boxes: Tensor
    """(B, N, 4) corners."""
    logits: Tensor
    """(B, N, classes)."""
    centres: Tensor
    """(N, 2) x and y of each guess's cell."""

    @property
    def scores(self) -> Tensor:
        """(B, N, classes) in 0..1."""
        return self.logits.sigmoid()

    @property
    def per_cell(self) -> int:
        """How many guesses in a row come from one cell."""
        return 1


def cell_centres(features: Tensor, stride: int) -> Tensor:
    """(H * W, 2) x and y in input pixels, row by row."""
    rows, columns = (torch.arange(n, device=features.device) for n in features.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack([x, y], 2).reshape(-1, 2).float() + 0.5) * stride


def logit(share: float) -> float:
    return math.log(share / (1 - share))


class Output(nn.Conv2d):
    """A head's last layer, which starts out saying `bias` everywhere. INT8 leaves it alone."""

    def __init__(self, inputs: int, bias: Sequence[float], std: float = 0.01) -> None:
        super().__init__(inputs, len(bias), 1)
        nn.init.normal_(self.weight, std=std)
        self.bias = nn.Parameter(torch.tensor(bias))
