"""A backbone, a neck and a head, as a recipe names them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch_models.networks.backbones import BACKBONES
from plumewatch_models.networks.heads import HEADS, Predictions
from plumewatch_models.networks.necks import NECKS
from plumewatch_models.recipes.schema import Recipe

TOP_CANDIDATES = 300


class Network(nn.Module):
    """Raw (B, H, W, 3) uint8 pixels in, `Predictions` out."""

    def __init__(self, recipe: Recipe, classes: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = BACKBONES[recipe.backbone.kind](recipe.backbone, pretrained)
        self.neck = NECKS[recipe.neck.kind](recipe.neck, self.backbone.widths)
        self.head = HEADS[recipe.head.kind](self.neck.widths, classes)

    def forward(self, pixels: Tensor) -> Predictions:
        # The cast comes first because TensorRT allows nothing else on a uint8 input.
        scaled = pixels.float().permute(0, 3, 1, 2) / 255
        predictions: Predictions = self.head(self.neck(self.backbone(scaled)))
        return predictions


class TopCandidates(nn.Module):
    """A network as it is exported: (B, 300, 6) `[x1, y1, x2, y2, score, class]`, best first."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        boxes, logits, _ = self.network(pixels)
        classes = logits.shape[2]
        # Rows of zeros keep the count fixed, as TensorRT needs, however small the input.
        padding = (0, 0, 0, TOP_CANDIDATES)
        scores, index = functional.pad(logits.sigmoid(), padding).flatten(1).topk(TOP_CANDIDATES)
        cell = index // classes
        best = functional.pad(boxes, padding).gather(1, cell[..., None].expand(-1, -1, 4))
        return torch.cat([best, scores[..., None], (index - cell * classes).float()[..., None]], 2)
