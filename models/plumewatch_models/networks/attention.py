"""Attention blocks. Each keeps the shape of its input."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch_models.networks.blocks import Activation, Conv
from plumewatch_models.recipes.schema import Attention

_COT_WINDOW = 3
_COT_SHARING = 8


def attention(kind: Attention, ratio: int, width: int) -> nn.Module:
    """The block that a recipe names."""
    if kind == "none":
        return nn.Identity()
    return SqueezeExcitation(width, ratio) if kind == "se" else Cbam(width, ratio)


def _bottleneck(width: int, ratio: int, outputs: int) -> nn.Module:
    hidden = max(4, width // ratio)
    return nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, outputs, 1))


class SqueezeExcitation(nn.Module):
    """Weighs each channel by the whole picture's means (Hu et al. 2018)."""

    def __init__(self, width: int, ratio: int) -> None:
        super().__init__()
        self.excite = _bottleneck(width, ratio, width)

    def forward(self, features: Tensor) -> Tensor:
        return features * torch.sigmoid(self.excite(features.mean((2, 3), keepdim=True)))


class Cbam(nn.Module):
    """Weighs the channels and then the places, each by means and maxima (Woo et al. 2018)."""

    def __init__(self, width: int, ratio: int) -> None:
        super().__init__()
        self.channels = _bottleneck(width, ratio, width)
        self.places = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        means, maxima = features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)
        features = features * torch.sigmoid(self.channels(means) + self.channels(maxima))
        summary = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        return features * torch.sigmoid(self.places(summary))


class ContextualTransformer(nn.Module):
    """CoT (Li et al. 2021), which stands in for a 3 x 3 convolution.

    A convolution gives each cell a static context. From that and the cell itself come weights for
    the cell's neighbours, which give a dynamic context. Each channel then blends the two.
    """

    def __init__(self, width: int, act: Activation) -> None:
        super().__init__()
        groups = math.gcd(width, 4)
        self._sharing = math.gcd(width, _COT_SHARING)
        self.static = nn.Sequential(
            nn.Conv2d(width, width, _COT_WINDOW, padding="same", groups=groups, bias=False),
            nn.BatchNorm2d(width),
            act(),
        )
        self.values = Conv(width, width, nn.Identity)
        self.weights = nn.Sequential(
            Conv(2 * width, width // 2, act),
            nn.Conv2d(width // 2, _COT_WINDOW**2 * width // self._sharing, 1),
        )
        self.settle = nn.Sequential(nn.BatchNorm2d(width), act())
        self.blend = _bottleneck(width, 2, width)

    def forward(self, features: Tensor) -> Tensor:
        static = self.static(features)
        height, width = features.shape[2:]
        weights = self.weights(torch.cat([features, static], 1))
        weights = weights.unflatten(1, (_COT_WINDOW**2, -1, 1)).softmax(1)
        values = functional.pad(self.values(features), [_COT_WINDOW // 2] * 4)
        values = torch.unflatten(values, 1, (-1, self._sharing))
        shifts = [(y, x) for y in range(_COT_WINDOW) for x in range(_COT_WINDOW)]
        terms = [
            weights[:, tap] * values[..., y : y + height, x : x + width]
            for tap, (y, x) in enumerate(shifts)
        ]
        dynamic = self.settle(sum(terms[1:], terms[0]).flatten(1, 2))
        share = torch.sigmoid(self.blend((static + dynamic).mean((2, 3), keepdim=True)))
        blended: Tensor = static + share * (dynamic - static)
        return blended
