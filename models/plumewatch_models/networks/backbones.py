"""Backbones turn pixels in 0..1 into features at `STRIDES`, and state their `widths`."""

import logging
from typing import Any, Self, cast

import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from plumewatch.errors import InputError
from plumewatch_models.networks.blocks import (
    ACTIVATIONS,
    STRIDES,
    Conv,
    Csp,
    Focus,
    deepen,
    widen,
)
from plumewatch_models.recipes.schema import CspSpec, Recipe, TimmSpec, VitSpec

log = logging.getLogger(__name__)

# timm warns of the classifier's weights, which a backbone leaves out on purpose.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)

# CSPDarknet's stem and four stages at width and depth 1.
_DARKNET_WIDTHS = (64, 128, 256, 512, 1024)
_DARKNET_REPEATS = (3, 6, 9, 3)
# By token width and heads. Each has 12 layers, of which a shallower ViT takes the first.
_VIT_WEIGHTS = {
    (192, 3): "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    (384, 6): "vit_small_patch16_224.augreg_in21k_ft_in1k",
    (768, 12): "vit_base_patch16_224.augreg_in21k_ft_in1k",
}
_VIT_LAYERS = 12
# On a CPU in bfloat16, plain attention is over twice as fast as the fused kernel. It keeps a weight
# for every pair of tokens, so larger pictures stay fused.
_MAX_PLAIN_TOKENS = 512


class Backbone(nn.Module):
    widths: list[int]


def build_backbone(recipe: Recipe, *, download: bool) -> Backbone:
    """The recipe's backbone; with `download`, from the ImageNet weights that it asks for."""
    match recipe.backbone:
        case TimmSpec() as spec:
            return TimmBackbone(spec, len(recipe.bands), download and spec.pretrained)
        case VitSpec() as spec:
            return VitBackbone(spec, recipe, download and spec.pretrained)
        case CspSpec():
            return CspDarknet(recipe)


class CspDarknet(Backbone):
    """YOLOv5's backbone (paper 1, section 3.1). Its closing SPP is the neck's first part here."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        act = ACTIVATIONS[recipe.activation]
        widths = [widen(width, recipe) for width in _DARKNET_WIDTHS]

        def stage(inputs: int, outputs: int, repeats: int) -> nn.Module:
            count = deepen(repeats, recipe)
            return nn.Sequential(
                Conv(inputs, outputs, act, 3, 2),
                Csp(outputs, outputs, act, lambda w: Conv(w, w, act, 3), count, residual=True),
            )

        self.stem = Focus(len(recipe.bands), widths[0], act)
        self.stages = nn.ModuleList(map(stage, widths, widths[1:], _DARKNET_REPEATS))
        self.widths = widths[2:]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = [self.stem(pixels)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[2:]


class VitBackbone(Backbone):
    """A plain ViT (paper 2, section 3.3), under ViTDet's simple feature pyramid."""

    def __init__(self, spec: VitSpec, recipe: Recipe, pretrained: bool) -> None:
        super().__init__()
        name = _VIT_WEIGHTS.get((spec.dim, spec.heads)) if spec.layers <= _VIT_LAYERS else None
        shared: dict[str, Any] = {"in_chans": len(recipe.bands), "num_classes": 0}
        if pretrained and name:
            self.body = cast(VisionTransformer, _create(name, pretrained=True, **shared))
            self.body.blocks = self.body.blocks[: spec.layers]
        else:
            if pretrained:
                log.info("No ImageNet weights have this ViT's shape, so it starts from nothing")
            self.body = VisionTransformer(
                embed_dim=spec.dim, depth=spec.layers, num_heads=spec.heads, **shared
            )
        act = ACTIVATIONS[recipe.activation]
        fine, middle, coarse = self.widths = [widen(w, recipe) for w in _DARKNET_WIDTHS[2:]]
        self.pyramid = nn.ModuleList(
            [
                nn.Sequential(Conv(spec.dim, 4 * fine, act), nn.PixelShuffle(2)),
                Conv(spec.dim, middle, act),
                nn.Sequential(nn.MaxPool2d(2), Conv(spec.dim, coarse, act)),
            ]
        )

    def forward(self, pixels: Tensor) -> list[Tensor]:
        body = self.body
        assert body.pos_embed is not None and body.cls_token is not None
        patches = body.patch_embed.proj(2 * pixels - 1)
        # The learnt positions are a 14 x 14 picture, which is stretched over any input.
        learnt = torch.unflatten(
            body.pos_embed[:, 1:].transpose(1, 2), 2, body.patch_embed.grid_size
        )
        positions = functional.interpolate(learnt, patches.shape[2:], mode="bilinear")
        summary = (body.cls_token + body.pos_embed[:, :1]).expand(patches.shape[0], -1, -1)
        tokens = torch.cat([summary, (patches + positions).flatten(2).transpose(1, 2)], 1)
        slow_kernel = patches.is_cpu and patches.dtype == torch.bfloat16
        plain = slow_kernel and tokens.shape[1] <= _MAX_PLAIN_TOKENS
        for block in body.blocks:
            cast(Any, block).attn.fused_attn = not plain
        features = body.norm(body.blocks(tokens))[:, 1:].transpose(1, 2).reshape(patches.shape)
        return [level(features) for level in self.pyramid]


class TimmBackbone(Backbone):
    """Any timm feature network, behind the normalisation that its weights expect."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: TimmSpec, bands: int, pretrained: bool) -> None:
        super().__init__()
        body = _create(spec.name, pretrained=pretrained, features_only=True, in_chans=bands)
        probe_px = 4 * STRIDES[-1]
        try:
            if spec.drop_last_stage:
                body.get_submodule("blocks")[-1] = nn.Identity()  # type: ignore[operator]
            self._frozen = [body.get_submodule(name) for name in spec.frozen]
        except AttributeError as error:
            raise InputError(f"backbone {spec.name}: {error}") from None
        try:
            with torch.no_grad():
                maps = body.eval()(torch.zeros(1, bands, probe_px, probe_px))
        except (AssertionError, RuntimeError):
            raise InputError(f"backbone {spec.name} takes pictures of one size only") from None
        for module in self._frozen:
            module.requires_grad_(False)
        self.body = body
        config = cast(dict[str, Any], body.pretrained_cfg)
        for name in ("mean", "std"):
            values = torch.tensor(config[name])
            per_band = values if len(values) == bands else values.mean().repeat(bands)
            self.register_buffer(name, per_band.view(1, -1, 1, 1))

        by_stride = {probe_px // level.shape[-1]: index for index, level in enumerate(maps)}
        if not set(STRIDES) <= set(by_stride):
            raise InputError(f"backbone {spec.name} has no features at strides {STRIDES}")
        self._levels = [by_stride[stride] for stride in STRIDES]
        self.widths = [maps[level].shape[1] for level in self._levels]
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = self.body((pixels - self.mean) / self.std)
        return [maps[level] for level in self._levels]


def _create(name: str, **options: Any) -> nn.Module:
    try:
        return timm.create_model(name, **options)
    except RuntimeError as error:
        raise InputError(f"backbone {name}: {error}") from None
    except OSError as error:
        cure = "With no network, give --init shipped, or --set backbone.pretrained=false."
        raise InputError(f"backbone {name}: {error} {cure}") from None
