"""Necks mix the backbone's three levels into three of their own `widths`."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch_models.networks.attention import ContextualTransformer, attention
from plumewatch_models.networks.blocks import (
    ACTIVATIONS,
    Conv,
    Csp,
    Slim,
    SpatialPyramid,
    deepen,
    widen,
)
from plumewatch_models.recipes.schema import Recipe

_CSP_REPEATS = 3


def enlarge(features: Tensor) -> Tensor:
    """A level at the size of the next finer one."""
    doubled: Tensor = functional.interpolate(features, scale_factor=2.0)
    return doubled


def _block(recipe: Recipe, inputs: int, outputs: int) -> nn.Module:
    act = ACTIVATIONS[recipe.activation]

    def spatial(width: int) -> nn.Module:
        return ContextualTransformer(width, act) if recipe.neck.cot else Conv(width, width, act, 3)

    if recipe.neck.block == "residual":
        return Slim(inputs, outputs, act, spatial)
    return Csp(inputs, outputs, act, spatial, deepen(_CSP_REPEATS, recipe), residual=False)


def _context(recipe: Recipe, inputs: int, outputs: int) -> nn.Module:
    attend = partial(attention, recipe.attention.spp, recipe.attention.ratio)
    slim = recipe.neck.block == "residual"
    return SpatialPyramid(inputs, outputs, ACTIVATIONS[recipe.activation], attend, keep_all=slim)


class Pan(nn.Module):
    """Path aggregation (Liu et al. 2018, section 3.1): a pass down the pyramid, then one up."""

    def __init__(self, recipe: Recipe, inputs: Sequence[int]) -> None:
        super().__init__()
        act, block = ACTIVATIONS[recipe.activation], partial(_block, recipe)
        fine, middle, coarse = self.widths = [widen(w, recipe) for w in recipe.neck.widths]
        self.context = _context(recipe, inputs[2], coarse)
        # YOLOv5 narrows a level to the next one's width before it hands it down.
        narrows = recipe.neck.block == "csp"
        top, between = (middle, fine) if narrows else (coarse, middle)
        self.narrow_coarse = Conv(coarse, top, act) if narrows else nn.Identity()
        self.down_to_middle = block(top + inputs[1], middle)
        self.narrow_middle = Conv(middle, between, act) if narrows else nn.Identity()
        self.down_to_fine = block(between + inputs[0], fine)
        self.shrink_fine = Conv(fine, fine, act, 3, 2)
        self.up_to_middle = block(fine + between, middle)
        self.shrink_middle = Conv(middle, middle, act, 3, 2)
        self.up_to_coarse = block(middle + top, coarse)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        coarse = self.narrow_coarse(self.context(levels[2]))
        middle = self.narrow_middle(self.down_to_middle(torch.cat([enlarge(coarse), levels[1]], 1)))
        fine = self.down_to_fine(torch.cat([enlarge(middle), levels[0]], 1))
        middle = self.up_to_middle(torch.cat([self.shrink_fine(fine), middle], 1))
        coarse = self.up_to_coarse(torch.cat([self.shrink_middle(middle), coarse], 1))
        return [fine, middle, coarse]


class _WeightedNode(nn.Module):
    """EfficientDet's fast normalised fusion: a learnt mean of its inputs, then a block."""

    def __init__(self, inputs: int, block: nn.Module) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(inputs))
        self.block = block

    def forward(self, *inputs: Tensor) -> Tensor:
        shares = self.shares.relu()
        shares = shares / (shares.sum() + 1e-4)
        terms = [features * shares[index] for index, features in enumerate(inputs)]
        fused: Tensor = self.block(sum(terms[1:], terms[0]))
        return fused


class _BiFpnPass(nn.Module):
    def __init__(self, recipe: Recipe, width: int) -> None:
        super().__init__()
        self.down_to_middle, self.down_to_fine, self.up_to_middle, self.up_to_coarse = (
            _WeightedNode(inputs, _block(recipe, width, width)) for inputs in (2, 2, 3, 2)
        )
        self.shrink = nn.MaxPool2d(3, 2, 1)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        between = self.down_to_middle(levels[1], enlarge(levels[2]))
        fine = self.down_to_fine(levels[0], enlarge(between))
        middle = self.up_to_middle(levels[1], between, self.shrink(fine))
        return [fine, middle, self.up_to_coarse(levels[2], self.shrink(middle))]


class BiFpn(nn.Module):
    """Weighted passes down and up, with a shortcut across each (Tan et al. 2020, section 3)."""

    def __init__(self, recipe: Recipe, inputs: Sequence[int]) -> None:
        super().__init__()
        act, width = ACTIVATIONS[recipe.activation], widen(recipe.neck.widths[0], recipe)
        self.widths = [width] * 3
        finer = [Conv(channels, width, act) for channels in inputs[:2]]
        self.enter = nn.ModuleList([*finer, _context(recipe, inputs[2], width)])
        self.passes = nn.Sequential(*(_BiFpnPass(recipe, width) for _ in range(recipe.neck.passes)))

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        entered = [layer(level) for layer, level in zip(self.enter, levels, strict=True)]
        mixed: list[Tensor] = self.passes(entered)
        return mixed


NECKS: dict[str, type[Pan | BiFpn]] = {"pan": Pan, "bifpn": BiFpn}
