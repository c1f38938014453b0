"""SigLIP 2, which judges crops better than the verifier can, and is too large to ship."""

import re

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

TEACHER = "google/siglip2-base-patch16-224"
_SIDE_PX = 224
# From the names in Google's file to timm's, in order.
_RENAMES = {
    "embeddings.patch_embedding": "patch_embed.proj",
    "embeddings.position_embedding.weight": "pos_embed",
    "encoder.layers": "blocks",
    "self_attn.out_proj": "attn.proj",
    "layer_norm": "norm",
    "post_layernorm": "norm",
    "head.probe": "attn_pool.latent",
    "head.attention.out_proj": "attn_pool.proj",
    "head.layernorm": "attn_pool.norm",
    "head.mlp": "attn_pool.mlp",
}


class Teacher(nn.Module):
    """SigLIP 2's image encoder, from (B, H, W, 3) bytes to (B, 768) features."""

    def __init__(self) -> None:
        super().__init__()
        self.network = timm.create_model("vit_base_patch16_siglip_224", act_layer="gelu_tanh")
        weights = load_file(hf_hub_download(TEACHER, "model.safetensors"))
        self.network.load_state_dict(_as_timm(weights))

    def forward(self, crops: Tensor) -> Tensor:
        pixels = crops.permute(0, 3, 1, 2) / 127.5 - 1
        pixels = nn.functional.interpolate(pixels, _SIDE_PX, mode="bilinear")
        features: Tensor = self.network(pixels.to(next(self.parameters()).dtype))
        return features


def _as_timm(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    own = {}
    for name, tensor in weights.items():
        if name.startswith("vision_model."):
            for old, new in _RENAMES.items():
                name = name.replace(old, new)
            own[name.removeprefix("vision_model.")] = tensor
    own["pos_embed"] = own["pos_embed"][None]
    for name in list(own):
        if match := re.fullmatch(r"(.*)\.self_attn\.q_proj\.(\w+)", name):
            parts = [own.pop(f"{match[1]}.self_attn.{part}_proj.{match[2]}") for part in "qkv"]
            own[f"{match[1]}.attn.qkv.{match[2]}"] = torch.cat(parts)
    for kind in ("weight", "bias"):
        query, *rest = own.pop(f"head.attention.in_proj_{kind}").chunk(3)
        own[f"attn_pool.q.{kind}"], own[f"attn_pool.kv.{kind}"] = query, torch.cat(rest)
    return own
