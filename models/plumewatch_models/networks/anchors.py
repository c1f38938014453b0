"""YOLOv5's head, and paper 1's dynamic anchors (section 3.2.2).

The paper gives no detail, so refinement follows RefineDet (Zhang et al. 2018), and fusion and
feature selection follow Dynamic Anchor Feature Selection (Li et al. 2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch_models.networks.blocks import STRIDES, Activation, Conv
from plumewatch_models.networks.necks import enlarge
from plumewatch_models.networks.predictions import Output, Predictions, cell_centres, logit
from plumewatch_models.recipes.schema import AnchorSpec

PER_CELL = 3
MAX_STRETCH = 4.0
"""How many times its anchor's side a box's side can be."""
EASY_NEGATIVE = 0.01
"""RefineDet's filter: an anchor that is background with more than 0.99 is left out."""

_PRIOR_SCORE = 0.005
# Well above the filter, so that no anchor is dropped before it has been judged.
_PRIOR_REFINED_SCORE = 0.05
_TAPS = 3
# See `_FEATURE_GAIN` of the anchor-free head.
_GAIN = 4.0


@dataclass(frozen=True)
class Refinement:
    """The anchors as the refinement module leaves them."""

    boxes: Tensor
    """(B, N, 4) corners."""
    objectness: Tensor
    """(B, N) logits."""


@dataclass(frozen=True)
class AnchorPredictions(Predictions):
    objectness: Tensor
    """(B, N) logits."""
    anchors: Tensor
    """(N, 2) width and height."""
    strides: Tensor
    """(N,) stride of each anchor's level."""
    refinement: Refinement | None

    @property
    def scores(self) -> Tensor:
        present = self.objectness.sigmoid()
        if self.refinement:
            # A ramp, since at a step two runtimes' rounding would give different answers.
            present = present * (self.refinement.objectness.sigmoid() / EASY_NEGATIVE - 1).clamp(
                0, 1
            )
        return present[..., None] * self.logits.sigmoid()

    @property
    def per_cell(self) -> int:
        return PER_CELL


class AnchorHead(nn.Module):
    """A head with three anchors a cell, each with a box, an objectness and the classes."""

    anchors: Tensor
    """(levels, PER_CELL, 2) width and height, smallest first. Training fits them to its data."""

    def __init__(
        self,
        spec: AnchorSpec,
        inputs: Sequence[int],
        backbone_widths: Sequence[int],
        classes: int,
        act: Activation,
    ) -> None:
        super().__init__()
        shapes = torch.tensor([[2.0, 2.0], [2.5, 5.0], [5.0, 2.5]])
        self.register_buffer("anchors", torch.stack([shapes * stride for stride in STRIDES]))
        bias = [0.0] * 4 + [logit(_PRIOR_SCORE)] + [0.0] * classes
        self.levels = nn.ModuleList(_output(width, bias * PER_CELL) for width in inputs)
        self.refiner = _Refiner(backbone_widths, inputs, act, spec.fusion) if spec.refine else None
        blank = [0.0] * (len(bias) * PER_CELL * _TAPS**2)
        self.selectors = nn.ModuleList(_output(width, blank) for width in inputs if spec.refine)

    def forward(self, levels: list[Tensor], backbone_levels: list[Tensor]) -> AnchorPredictions:
        first_guesses = None
        if self.refiner:
            first_guesses, levels = self.refiner(backbone_levels, levels)
        parts: list[list[Tensor]] = []
        for index, (features, stride) in enumerate(zip(levels, STRIDES, strict=True)):
            cells = cell_centres(features, stride)
            centres = cells[:, None].expand(-1, PER_CELL, -1).flatten(0, 1)
            anchors = self.anchors[index].float().expand(cells.shape[0], -1, -1).flatten(0, 1)
            raw = _by_anchor(self.levels[index](features))
            if first_guesses is None:
                middles, sides = _adjust(centres, anchors, raw, stride)
                refined = []
            else:
                first = _by_anchor(first_guesses[index])
                middles, sides = _adjust(centres, anchors, first, stride)
                refined = [_corners(middles, sides), first[..., 4]]
                middles, sides = middles.detach(), sides.detach()
                raw = raw + select_features(self.selectors[index](features), middles, sides, stride)
                middles, sides = _adjust(middles, sides, raw, sides / 2)
            strides = torch.full_like(centres[None, :, 0], stride)
            fixed = [centres[None], anchors[None], strides]
            parts.append([_corners(middles, sides), raw[..., 5:], raw[..., 4], *fixed, *refined])
        boxes, logits, objectness, centres, anchors, strides, *refined = (
            torch.cat(part, 1) for part in zip(*parts, strict=True)
        )
        refinement = Refinement(*refined) if refined else None
        return AnchorPredictions(
            boxes, logits, centres[0], objectness, anchors[0], strides[0], refinement
        )


def select_features(votes: Tensor, middles: Tensor, sides: Tensor, stride: int) -> Tensor:
    """A 3 x 3 convolution whose taps lie in the nine bins of each refined anchor, as (B, N, K).

    `votes` (B, PER_CELL * 9 * K, H, W) is what each cell would add at each tap. Weighing first and
    sampling after gives the same sum as the other way round, from far fewer channels.
    """
    batch, _, height, width = votes.shape
    steps = (torch.arange(_TAPS, device=votes.device) + 0.5) / _TAPS - 0.5
    bins = torch.stack([steps.repeat(_TAPS), steps[:, None].expand(-1, _TAPS).flatten()], 1)
    points = middles[:, :, None] + sides[:, :, None] * bins
    x, y = (points[..., axis] / (side * stride) for axis, side in enumerate((width, height)))
    grid = (2 * torch.stack([x, y], 3) - 1).reshape(batch, -1, PER_CELL * _TAPS**2, 2)
    maps = torch.unflatten(votes.float(), 1, (PER_CELL * _TAPS**2, -1)).flatten(0, 1)
    grid = grid.transpose(1, 2).flatten(0, 1)[:, None]
    sampled = functional.grid_sample(maps, grid, align_corners=False)
    summed = sampled.reshape(batch, PER_CELL, _TAPS**2, maps.shape[1], -1).mean(2)
    return summed.permute(0, 3, 1, 2).flatten(1, 2)


class _Refiner(nn.Module):
    """The anchor refinement module: a first guess from the backbone's own features."""

    def __init__(
        self, inputs: Sequence[int], widths: Sequence[int], act: Activation, fusion: bool
    ) -> None:
        super().__init__()
        narrow = widths[0]
        self.hidden = nn.ModuleList(Conv(width, narrow, act, 3) for width in inputs)
        bias = ([0.0] * 4 + [logit(_PRIOR_REFINED_SCORE)]) * PER_CELL
        self.levels = nn.ModuleList(_output(narrow, bias) for _ in inputs)
        self.fusers = nn.ModuleList(
            Conv(narrow * neighbours, width, act)
            for neighbours, width in zip((2, 3, 2), widths, strict=True)
            if fusion
        )

    def forward(
        self, backbone_levels: list[Tensor], levels: list[Tensor]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The first guesses, and the detector's levels with this module's features fused in."""
        hidden = [layer(level) for layer, level in zip(self.hidden, backbone_levels, strict=True)]
        levels = list(levels)
        for index, fuser in enumerate(self.fusers):
            finer = [functional.max_pool2d(h, 2) for h in hidden[max(index - 1, 0) : index]]
            coarser = [enlarge(h) for h in hidden[index + 1 : index + 2]]
            levels[index] = levels[index] + fuser(torch.cat([*finer, hidden[index], *coarser], 1))
        return [layer(h) for layer, h in zip(self.levels, hidden, strict=True)], levels


class _Gain(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features * _GAIN


def _output(width: int, bias: list[float]) -> nn.Module:
    return nn.Sequential(_Gain(), Output(width, bias, 0.01 / _GAIN))


def _by_anchor(maps: Tensor) -> Tensor:
    """(B, PER_CELL * K, H, W) as (B, H * W * PER_CELL, K)."""
    return torch.unflatten(maps.float().flatten(2).transpose(1, 2), 2, (PER_CELL, -1)).flatten(1, 2)


def _adjust(
    middles: Tensor, sides: Tensor, raw: Tensor, reach: Tensor | float
) -> tuple[Tensor, Tensor]:
    """Move boxes by up to `reach`, and scale their sides by up to `MAX_STRETCH`."""
    shares = raw[..., :4].sigmoid()
    moved = middles + (2 * shares[..., :2] - 1) * reach
    return moved, sides * shares[..., 2:] * shares[..., 2:] * MAX_STRETCH


def _corners(middles: Tensor, sides: Tensor) -> Tensor:
    return torch.cat([middles - sides / 2, middles + sides / 2], 2)
