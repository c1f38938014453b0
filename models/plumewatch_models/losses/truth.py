"""A sample's labels, as the losses take them."""

from typing import NamedTuple

import torch
from torch import Tensor


class Truth(NamedTuple):
    """A sample's objects and unlabelled regions, as (M, 5) `[x1, y1, x2, y2, class]` in pixels."""

    objects: Tensor
    unlabelled: Tensor
    """Regions in which the class may be present without a box."""

    def known(self, centres: Tensor, classes: int) -> Tensor:
        """Whether a class's absence at each of (N, 2) points is certain, as (N, classes)."""
        own = self.unlabelled[:, 4:] == torch.arange(classes, device=centres.device)
        return ~(covers(self.unlabelled[:, :4], centres)[:, :, None] & own[:, None]).any(0)


def covers(boxes: Tensor, centres: Tensor) -> Tensor:
    """Whether each of (M, 4) boxes holds each of (N, 2) points, as (M, N)."""
    return ((centres > boxes[:, None, :2]) & (centres < boxes[:, None, 2:])).all(2)
