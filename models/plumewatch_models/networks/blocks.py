"""Small building blocks shared by backbones, necks and heads."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from plumewatch_models.networks.mish import Mish
from plumewatch_models.recipes.schema import Recipe

STRIDES = (8, 16, 32)
_RESIDUAL_GAIN = 0.2

Activation = Callable[[], nn.Module]
Spatial = Callable[[int], nn.Module]
"""A function that makes a layer of that width which looks at a cell's neighbours."""

ACTIVATIONS: dict[str, Activation] = {
    "relu": partial(nn.ReLU, inplace=True),
    "leaky-relu": partial(nn.LeakyReLU, 0.1, inplace=True),
    "silu": nn.SiLU,
    "mish": Mish,
}


def widen(channels: int, recipe: Recipe) -> int:
    """A width times the recipe's, in the steps of 8 that processors work in."""
    return 8 * math.ceil(channels * recipe.width / 8)


def deepen(repeats: int, recipe: Recipe) -> int:
    """A count of bottlenecks times the recipe's depth."""
    return max(1, round(repeats * recipe.depth))


class Conv(nn.Sequential):
    """Convolution, batch normalisation and activation, which ONNX Runtime fuses into one step."""

    def __init__(
        self, inputs: int, outputs: int, act: Activation, kernel: int = 1, stride: int = 1
    ) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm2d(outputs),
            act(),
        )


class Focus(nn.Sequential):
    """Halves a picture without loss, by stacking each 2 x 2 patch, and convolves the result."""

    def __init__(self, inputs: int, outputs: int, act: Activation) -> None:
        super().__init__(nn.PixelUnshuffle(2), Conv(4 * inputs, outputs, act, 3))


class Slim(nn.Module):
    """Mixes the channels, and refines the result with one residual spatial layer."""

    def __init__(self, inputs: int, outputs: int, act: Activation, spatial: Spatial) -> None:
        super().__init__()
        self.mix = Conv(inputs, outputs, act)
        self.refine = spatial(outputs)

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.mix(features)
        refined: Tensor = mixed + self.refine(mixed)
        return refined


class Csp(nn.Module):
    """Cross-stage partial block: half the channels pass the bottlenecks, and half go around."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        act: Activation,
        spatial: Spatial,
        repeats: int,
        *,
        residual: bool,
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.enter, self.bypass = Conv(inputs, half, act), Conv(inputs, half, act)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(Conv(half, half, act), spatial(half)) for _ in range(repeats)
        )
        self.mix = Conv(2 * half, outputs, act)
        self._residual = residual
        for bottleneck in self.bottlenecks if residual else ():
            # Starting near the identity keeps a deep stack from magnifying every small change.
            nn.init.constant_(bottleneck.get_parameter("1.1.weight"), _RESIDUAL_GAIN)

    def forward(self, features: Tensor) -> Tensor:
        deep = self.enter(features)
        for bottleneck in self.bottlenecks:
            deep = deep + bottleneck(deep) if self._residual else bottleneck(deep)
        mixed: Tensor = self.mix(torch.cat([deep, self.bypass(features)], 1))
        return mixed


class SpatialPyramid(nn.Module):
    """Max-pools over 5, 9 and 13 cells, so that a cell sees a plume that fills the picture.

    Beside the pools go the reduced features, as in YOLOv5, or with `keep_all` the whole input.
    """

    def __init__(
        self, inputs: int, outputs: int, act: Activation, attention: Spatial, *, keep_all: bool
    ) -> None:
        super().__init__()
        half = outputs // 2
        joined = (inputs if keep_all else half) + 3 * half
        self.reduce = Conv(inputs, half, act)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.attend = attention(joined)
        self.mix = Conv(joined, outputs, act)
        self._keep_all = keep_all

    def forward(self, features: Tensor) -> Tensor:
        reduced = self.reduce(features)
        # Pooling 5 cells again and again gives exactly the larger pools, for less work.
        pooled = [self.pool(reduced)]
        for _ in range(2):
            pooled.append(self.pool(pooled[-1]))
        joined = torch.cat([features if self._keep_all else reduced, *pooled], 1)
        mixed: Tensor = self.mix(self.attend(joined))
        return mixed
