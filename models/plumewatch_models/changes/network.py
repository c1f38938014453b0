"""The change detector's network: a small U-Net on a view and the same view earlier."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def describe(pairs: Tensor) -> Tensor:
    """(B, 6, H, W) bytes, RGB now and then earlier, as (B, 10, H / 2, W / 2) cues.

    Smoke dims the texture behind it, where a solid thing replaces that. So beside the colours come
    the strengths of the finest detail in each view, and in their difference.
    """
    pixels = pairs.float() / 255
    coarse, greens = avg_pool2d(pixels, 2), pixels[:, 1::3]
    detail = greens - interpolate(coarse[:, 1::3], scale_factor=2.0)
    detail = torch.cat([detail, detail[:, :1] - detail[:, 1:]], 1)
    strengths = avg_pool2d(detail.abs(), 2).add(1e-3).sqrt() * 6
    now, change = coarse[:, :3], coarse[:, :3] - coarse[:, 3:]
    faint = (12 * change.mean(1, keepdim=True)).clamp(-1, 1)
    return torch.cat([2 * now - 1, 4 * change, faint, strengths], 1)


class ChangeNetwork(nn.Module):
    """A U-Net from pairs to (B, 1, H / 8, W / 8) logits of new smoke. Sides are multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        self.eighth = nn.Sequential(_layer(10, 16, 2), _layer(16, 32, 2), _layer(32, 32))
        self.sixteenth = nn.Sequential(_layer(32, 48, 2), _layer(48, 48))
        self.widest = nn.Sequential(_layer(48, 64, 2), _layer(64, 48, dilation=2))
        self.up = _layer(48, 32)
        self.out = nn.Sequential(_layer(32, 32), nn.Conv2d(32, 1, 1))

    def forward(self, pairs: Tensor) -> Tensor:
        fine = self.eighth(describe(pairs))
        coarse = self.sixteenth(fine)
        coarse = self.up(coarse + interpolate(self.widest(coarse), scale_factor=2.0))
        logits: Tensor = self.out(fine + interpolate(coarse, scale_factor=2.0))
        return logits
