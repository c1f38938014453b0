"""The verifier's network: a frozen DINOv2-small, and a small head that is trained."""

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from plumewatch.vision.verifier import CROP_PX

BACKBONE = "vit_small_patch14_reg4_dinov2.lvd142m"
_WIDTH = 384
_QUERIES = 4
_HIDDEN = 64
_PATCHES = (CROP_PX // 14) ** 2


class Backbone(nn.Module):
    """DINOv2-small, from (B, H, W, 3) bytes to (B, 1 + patches, 384) tokens, class token first."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        self.network = timm.create_model(BACKBONE, pretrained=pretrained, img_size=CROP_PX)
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN), persistent=False)
        self.register_buffer(
            "deviation", 255 * torch.tensor(IMAGENET_DEFAULT_STD), persistent=False
        )

    def forward(self, crops: Tensor) -> Tensor:
        pixels = (crops.to(self.mean.dtype) - self.mean) / self.deviation
        tokens = self.network.forward_features(pixels.permute(0, 3, 1, 2))  # type: ignore[operator]
        return torch.cat([tokens[:, :1], tokens[:, -_PATCHES:]], 1)


class Head(nn.Module):
    """The trained part, from tokens to (B, 2) logits: of smoke or flame, and of flame.

    The patches are pooled by attention, since their mean would drown a small flame.
    """

    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__()
        self.drop = nn.Dropout(dropout)
        self.patch = nn.Sequential(nn.Linear(_WIDTH, _HIDDEN), nn.GELU())
        self.attention = nn.Linear(_HIDDEN, _QUERIES)
        self.places = nn.Parameter(torch.zeros(_PATCHES, _QUERIES))
        self.out = nn.Linear(2 * _WIDTH + _QUERIES * _HIDDEN, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        patches = self.patch(tokens[:, 1:])
        weights = (self.attention(patches) + self.places).softmax(1)
        pooled = (weights.transpose(1, 2) @ patches).flatten(1)
        logits: Tensor = self.out(self.drop(torch.cat([tokens[:, 0], tokens.mean(1), pooled], 1)))
        return logits


class VerifierNetwork(nn.Module):
    """The backbone and the head, from crops to the two outputs of a verifier's file."""

    def __init__(self, backbone: Backbone, head: Head) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.backbone(crops)
        return self.head(tokens), nn.functional.normalize(tokens[:, 0], dim=1)
