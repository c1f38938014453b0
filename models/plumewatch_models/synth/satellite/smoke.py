"""A plume from above: a thin layer that starts at a point and spreads downwind."""

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Box, Floats
from plumewatch_models.synth.satellite.sky import shade
from plumewatch_models.synth.satellite.texture import log_uniform, sample, turned_grid

# Paper 3's table 3: the mean of smoke less that of the background, in red, green, blue and B6.
_EXCESS = np.array([20.68 - 11.65, 18.85 - 7.88, 18.36 - 5.53, 22.52 - 14.21], np.float32)
# Added blue reflectance: where a plume's box ends, and what its densest part must reach.
_EDGE = 0.022
_LEAST_PEAK = 0.055
_LEAST_SIDE_PX = 9


def depth_of_plume(
    side_px: int, source: tuple[float, float], wind: float, length_px: float, rng: Generator
) -> Floats:
    """A plume's optical depth in blue light, at each pixel."""
    along, across = (grid / np.float32(length_px) for grid in turned_grid(side_px, wind, source))
    # A calm day's plume is a wide, billowing fan, and a windy day's a thin streak.
    spread, mouth = (
        log_uniform(0.035, 0.3, rng),
        max(log_uniform(0.005, 0.07, rng), 0.7 / length_px),
    )
    width = mouth + spread * np.maximum(along, 0) ** rng.uniform(0.6, 1)
    eddy = np.float32(spread * rng.uniform(1.5, 4) + 6 / length_px)
    u, v = along / eddy / np.float32(rng.uniform(1, 2)), across / eddy
    meander = sample(along * np.float32(rng.uniform(0.5, 2)), 0 * along, rng, rough=False)
    across = across + along * (rng.uniform(0, 0.07) * meander + rng.normal(0, 0.15) * along)
    across = across + width * rng.uniform(0.15, 0.55) * sample(u, v, rng)
    along = along + width * 0.4 * sample(u, v, rng)

    depth = np.zeros_like(along)
    # A burning front feeds it from several points.
    for number in range(rng.choice([1, 1, 1, 2, 3, 4])):
        ahead, aside = rng.normal(0, (0.04, 0.6 * spread * 0.3 + mouth), 2) * bool(number)
        start = np.clip((along - ahead) / mouth + 1, 0, 1)
        depth += start * np.exp(-0.5 * ((across - aside) / width) ** 2) * rng.uniform(0.5, 1)
    depth *= (mouth / width) ** rng.uniform(0.3, 0.75) / max(float(depth.max()), 1e-3)
    depth *= np.exp(-(np.maximum(along / 0.8, 0) ** rng.uniform(1.5, 4)))
    puffs = sample(along / eddy, 0 * along, rng, rough=False) * rng.uniform(0, 0.3)
    depth *= np.exp(puffs + sample(u, v, rng) * rng.uniform(0.1, 0.45))
    return np.asarray(depth * log_uniform(0.7, 5, rng), np.float32)


def lay_plume(
    land: Floats, depth: Floats, hidden: Floats, rng: Generator
) -> tuple[Floats, Box] | None:
    """The picture, and the box in pixels of what clouds leave in view; None if it is faint."""
    shape = _EXCESS / _EXCESS.max()
    # The table's smoke is thick. Thin smoke of fine particles is bluer still.
    cover = 1 - np.exp(-depth[..., None] * shape ** np.float32(rng.uniform(0.6, 2.2)))
    top = rng.uniform(0.2, 0.55) * shape ** np.float32(rng.uniform(-0.35, 0.25))
    sun = rng.normal(0, 0.02 * np.sqrt(np.count_nonzero(depth > 0.1)) + 0.5, 2)
    shaded = shade(land, cover[..., 2] * rng.uniform(0, 0.6), sun)
    smoky = (shaded + cover * (top - shaded)).astype(np.float32)
    added = cv2.GaussianBlur((smoky - land)[..., 2] * (1 - hidden), (0, 0), 1.0)
    peak, seen = float(added.max()), added > _EDGE
    left, top_px, width, height = cv2.boundingRect(seen.astype(np.uint8))
    if (
        peak < _LEAST_PEAK
        or max(width, height) < _LEAST_SIDE_PX
        or hidden[depth > 0.15].mean() > 0.3
    ):
        return None
    return smoky, (left, top_px, left + width, top_px + height)
