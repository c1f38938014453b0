"""Fitting anchors to a dataset's boxes (paper 1, section 3.2.2)."""

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from plumewatch.errors import InputError
from plumewatch_models.data.batches import Batches
from plumewatch_models.networks.anchors import PER_CELL
from plumewatch_models.networks.blocks import STRIDES
from plumewatch_models.recipes.schema import AnchorSpec

_ENOUGH_BOXES = 2000
_MOST_STEPS = 100
# Plain k-means keeps what one random start gives. The paper runs k-means++ many times.
_STARTS = {"k-means": ("random", 1), "k-means++": ("k-means++", 10)}


def fit_anchors(batches: Batches, spec: AnchorSpec, seed: int) -> Tensor:
    """(levels, PER_CELL, 2) widths and heights, smallest first, for boxes as training sees them."""
    rng, boxes = np.random.default_rng(seed), np.zeros((0, 5))
    for step in range(_MOST_STEPS):
        boxes = np.concatenate([boxes, *(sample.objects for sample in batches.at(step))])
        if len(boxes) >= _ENOUGH_BOXES:
            break
    if not len(boxes):
        raise InputError("hardly any box is 3 px wide at this size_px, so no anchors can be fitted")
    sides = rng.choice(boxes[:, 2:4] - boxes[:, :2], 2 * _ENOUGH_BOXES)
    # In logarithms, because anchors are matched by ratio. The jitter gives a handful of boxes
    # enough different points.
    points = np.log(sides) + rng.normal(0, 0.05, sides.shape)
    start, tries = _STARTS[spec.clustering]
    kmeans = KMeans(
        len(STRIDES) * PER_CELL, init=start, n_init=tries, random_state=rng.integers(2**31)
    )
    centres = kmeans.fit(points).cluster_centers_
    return torch.tensor(np.exp(centres[centres.sum(1).argsort()])).float().view(-1, PER_CELL, 2)
