"""Necks mix the backbone's three levels into three of their own `widths`."""

from collections.abc import Sequence

from torch import Tensor, nn

from plumewatch_models.networks.blocks import Conv, Fuse, SpatialPyramid
from plumewatch_models.recipes.schema import NeckSpec


class Pan(nn.Module):
    """Path aggregation (Liu et al. 2018, section 3.1): a pass down the pyramid, then one up."""

    def __init__(self, spec: NeckSpec, inputs: Sequence[int]) -> None:
        super().__init__()
        fine, middle, coarse = self.widths = spec.widths
        self.context = SpatialPyramid(inputs[2], coarse)
        self.enlarge = nn.Upsample(scale_factor=2.0)
        self.down_to_middle = Fuse(coarse + inputs[1], middle)
        self.down_to_fine = Fuse(middle + inputs[0], fine)
        self.shrink_fine = Conv(fine, fine, 3, 2)
        self.up_to_middle = Fuse(fine + middle, middle)
        self.shrink_middle = Conv(middle, middle, 3, 2)
        self.up_to_coarse = Fuse(middle + coarse, coarse)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        coarse = self.context(levels[2])
        middle = self.down_to_middle(self.enlarge(coarse), levels[1])
        fine = self.down_to_fine(self.enlarge(middle), levels[0])
        middle = self.up_to_middle(self.shrink_fine(fine), middle)
        coarse = self.up_to_coarse(self.shrink_middle(middle), coarse)
        return [fine, middle, coarse]


NECKS = {"pan": Pan}
