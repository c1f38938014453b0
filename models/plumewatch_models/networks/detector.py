"""A backbone, a neck and a head, as a recipe names them."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from plumewatch.vision.metadata import FULL_SCALE
from plumewatch_models.networks.anchor_free import AnchorFreeHead
from plumewatch_models.networks.anchors import AnchorHead
from plumewatch_models.networks.attention import attention
from plumewatch_models.networks.backbones import build_backbone
from plumewatch_models.networks.blocks import ACTIVATIONS
from plumewatch_models.networks.necks import NECKS
from plumewatch_models.networks.predictions import Predictions
from plumewatch_models.recipes.schema import AnchorSpec, Recipe

TOP_CANDIDATES = 300


class Network(nn.Module):
    """A whole detector, from raw (B, H, W, bands) pixels to `Predictions`."""

    head: AnchorHead | AnchorFreeHead

    def __init__(self, recipe: Recipe, classes: int, *, download: bool = False) -> None:
        super().__init__()
        self._full_scale = FULL_SCALE[recipe.pixel_type]
        self.backbone = build_backbone(recipe, download=download)
        act, widths, spec = ACTIVATIONS[recipe.activation], self.backbone.widths, recipe.attention
        self.attention = nn.ModuleList(attention(spec.scales, spec.ratio, w) for w in widths)
        self.neck = NECKS[recipe.neck.kind](recipe, widths)
        if isinstance(recipe.head, AnchorSpec):
            self.head = AnchorHead(recipe.head, self.neck.widths, widths, classes, act)
        else:
            self.head = AnchorFreeHead(self.neck.widths, classes, act)

    def forward(self, pixels: Tensor) -> Predictions:
        # The cast comes first because TensorRT allows nothing else on a uint8 input.
        scaled = pixels.float().permute(0, 3, 1, 2) / self._full_scale
        levels = self.backbone(scaled.to(next(self.parameters()).dtype))
        levels = [attend(level) for attend, level in zip(self.attention, levels, strict=True)]
        predictions: Predictions = self.head(self.neck(levels), levels)
        return predictions


class TopCandidates(nn.Module):
    """A network as it is exported: (B, 300, 6) `[x1, y1, x2, y2, score, class]`, best first."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        predictions = self.network(pixels)
        classes = predictions.logits.shape[2]
        # Rows of zeros keep the count fixed, as TensorRT needs, however small the input.
        padding = (0, 0, 0, TOP_CANDIDATES)
        boxes, scores = (
            functional.pad(t, padding) for t in (predictions.boxes, predictions.scores)
        )
        scores, index = scores.flatten(1).topk(TOP_CANDIDATES)
        cell = index // classes
        best = boxes.gather(1, cell[..., None].expand(-1, -1, 4))
        return torch.cat([best, scores[..., None], (index - cell * classes).float()[..., None]], 2)


def measure_size(recipe: Recipe, classes: int) -> tuple[int, float]:
    """Parameters, and GFLOPs for one square picture; a multiplication and its sum count as two."""
    network, side = Network(recipe, classes).to("meta"), recipe.size_px
    # The counter does not know the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(1, side, side, len(recipe.bands), device="meta"))
    return sum(p.numel() for p in network.parameters()), counter.get_total_flops() / 1e9
