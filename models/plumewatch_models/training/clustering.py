"""Fitting anchors to a dataset's boxes (paper 1, section 3.2.2)."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from plumewatch_models.data.example import Example
from plumewatch_models.networks.anchors import PER_CELL
from plumewatch_models.networks.blocks import STRIDES
from plumewatch_models.recipes.schema import AnchorSpec, Recipe

_DRAWS = 5000
_LEAST_SIDE_PX = 3
# Plain k-means keeps what one random start gives. The paper runs k-means++ many times.
_STARTS = {"k-means": ("random", 1), "k-means++": ("k-means++", 10)}


def fit_anchors(examples: Sequence[Example], recipe: Recipe, spec: AnchorSpec) -> Tensor:
    """(levels, PER_CELL, 2) widths and heights, smallest first, for boxes as training sees them."""
    rng, augment = np.random.default_rng(recipe.schedule.seed), recipe.augment
    boxes = rng.choice(np.concatenate([example.objects for example in examples]), _DRAWS)
    in_mosaic = rng.uniform(*augment.mosaic_scale, _DRAWS) * 2 / augment.mosaic_pictures**0.5
    alone = rng.uniform(*augment.scale, _DRAWS)
    scales = np.where(rng.random(_DRAWS) < augment.mosaic, in_mosaic, alone)[:, None]
    sides = np.maximum((boxes[:, 2:4] - boxes[:, :2]) * scales * recipe.size_px, _LEAST_SIDE_PX)
    # In logarithms, because anchors are matched by ratio. The jitter gives a handful of boxes
    # enough different points.
    points = np.log(sides) + rng.normal(0, 0.05, sides.shape)
    start, tries = _STARTS[spec.clustering]
    kmeans = KMeans(
        len(STRIDES) * PER_CELL, init=start, n_init=tries, random_state=rng.integers(2**31)
    )
    centres = kmeans.fit(points).cluster_centers_
    return torch.tensor(np.exp(centres[centres.sum(1).argsort()])).float().view(-1, PER_CELL, 2)
