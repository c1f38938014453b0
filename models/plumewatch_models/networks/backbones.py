"""Backbones turn pixels in 0..1 into features at `STRIDES`, and state their `widths`."""

import logging
from typing import Any, Self, cast

import timm
import torch
from torch import Tensor, nn

from plumewatch.errors import InputError
from plumewatch_models.recipes.schema import BackboneSpec

STRIDES = (8, 16, 32)

# timm warns of the classifier's weights, which a backbone leaves out on purpose.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


class TimmBackbone(nn.Module):
    """Any timm feature network, behind the normalisation that its weights expect."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: BackboneSpec, pretrained: bool) -> None:
        super().__init__()
        try:
            body = timm.create_model(spec.name, pretrained=pretrained, features_only=True)
            if spec.drop_last_stage:
                body.get_submodule("blocks")[-1] = nn.Identity()  # type: ignore[operator]
            self._frozen = [body.get_submodule(name) for name in spec.frozen]
        except (RuntimeError, AttributeError, OSError) as error:
            raise InputError(f"backbone {spec.name}: {error}") from None
        for module in self._frozen:
            module.requires_grad_(False)
        self.body = body
        config = cast(dict[str, Any], body.pretrained_cfg)
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(config[name]).view(1, -1, 1, 1))

        probe_px = 2 * STRIDES[-1]
        with torch.no_grad():
            maps = body.eval()(torch.zeros(1, 3, probe_px, probe_px))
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


BACKBONES = {"timm": TimmBackbone}
