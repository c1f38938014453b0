"""Small building blocks shared by necks and heads."""

import torch
from torch import Tensor, nn


class Conv(nn.Sequential):
    """Convolution, batch normalisation and ReLU, which ONNX Runtime fuses into one step."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )


class Fuse(nn.Module):
    """Joins two feature maps of one size, and refines the result with a residual 3 x 3."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mix = Conv(inputs, outputs)
        self.refine = Conv(outputs, outputs, 3)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        mixed = self.mix(torch.cat([first, second], 1))
        refined: Tensor = mixed + self.refine(mixed)
        return refined


class SpatialPyramid(nn.Module):
    """Max-pools over 5, 9 and 13 cells, so that a cell sees a plume that fills the picture."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.reduce = Conv(inputs, outputs // 2)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.mix = Conv(inputs + 3 * (outputs // 2), outputs)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [self.pool(self.reduce(features))]
        for _ in range(2):
            pooled.append(self.pool(pooled[-1]))
        mixed: Tensor = self.mix(torch.cat([features, *pooled], 1))
        return mixed
