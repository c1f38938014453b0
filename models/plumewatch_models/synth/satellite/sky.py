"""What passes for smoke from above: clouds with their shadows, cirrus, contrails and haze."""

import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats
from plumewatch_models.synth.satellite.texture import field, log_uniform, shifted, turned_grid

# Shade is lit by the blue sky.
_SHADE = np.array([0.72, 0.66, 0.55, 0.78], np.float32)
_HAZE = np.array([0.75, 0.87, 1.0, 0.6], np.float32)
# Blue reflectance above which a real scene's pixel is taken to be under cloud.
_CLEAR_BLUE = 0.09


def shade(land: Floats, cover: Floats, by_px: Floats) -> Floats:
    return land * (1 - shifted(cover, by_px)[..., None] * _SHADE)


def lay(land: Floats, cover: Floats, brightness: Floats | float, rng: Generator) -> Floats:
    """The land under a cloud, which adds nearly alike to every band: 12.3 to 12.7 in paper 3."""
    tint = np.array([1, 1, 1, 1.04], np.float32) + rng.normal(0, 0.04) * np.array([0, 0.5, 1, -0.3])
    top = np.asarray(brightness, np.float32)[..., None] * tint.astype(np.float32)
    covered: Floats = land + cover[..., None] * (top - land)
    return covered


def cumulus(land: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """The land under cumulus clouds, and how much of each pixel is hidden."""
    side_px, size_px = len(land), log_uniform(14, 220, rng)
    blobs = field(side_px, size_px, rng, rng.uniform(1, 2))
    blobs += 0.6 * field(side_px, 6 * size_px, rng, rough=False)
    depth = np.maximum(blobs - rng.uniform(0.5, 2.3), 0)
    cover = 1 - np.exp(-depth * log_uniform(0.8, 7, rng))
    sun = rng.normal(0, 1, 2)
    sun /= np.hypot(*sun)
    relief = np.clip(shifted(depth, -sun * 1.5) - depth, -0.5, 0.5)
    brightness = rng.uniform(0.3, 0.8) * (1 + 0.25 * np.minimum(depth, 2) + 0.6 * relief)
    return lay(shade(land, cover, sun * rng.uniform(6, 60)), cover, brightness, rng), cover


def real_clouds(land: Floats, piece: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """The clouds of a real scene over other ground."""
    depth = np.maximum(piece[..., 2] - _CLEAR_BLUE, 0) * rng.uniform(0.4, 1.2)
    cover = 1 - np.exp(-2.2 * depth)
    shaded = shade(land, cover, rng.normal(0, 25, 2))
    return lay(shaded, cover, np.maximum(0.6, depth), rng), cover


def cirrus(land: Floats, rng: Generator) -> tuple[Floats, Floats]:
    side_px = len(land)
    streaks = field(side_px, log_uniform(30, 200, rng), rng, rng.uniform(2, 8))
    bank = np.clip(field(side_px, 400, rng, rough=False) + rng.uniform(-0.3, 1), 0, 1)
    cover = 1 - np.exp(
        -np.maximum(streaks + rng.uniform(-1, 0.7), 0) * bank * rng.uniform(0.05, 0.35)
    )
    return lay(land, cover, 0.55, rng), cover


def contrail(land: Floats, rng: Generator) -> tuple[Floats, Floats]:
    side_px = len(land)
    across = turned_grid(side_px, rng.uniform(0, 7), tuple(rng.uniform(0, side_px, 2)))[1]
    lumps = np.exp(0.3 * field(side_px, 40, rng))
    cover = np.exp(-((across / log_uniform(1.5, 14, rng)) ** 2)) * lumps * rng.uniform(0.08, 0.3)
    return lay(shade(land, cover, rng.normal(0, 70, 2)), cover, 0.55, rng), cover


def haze(land: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """The land under haze, which is as blue as smoke but has no source."""
    swell = field(len(land), rng.uniform(300, 900), rng, rng.uniform(1, 3), rough=False)
    cover = np.clip(rng.uniform(0.02, 0.2) * (1 + 0.45 * swell), 0, 1)
    return land + cover[..., None] * _HAZE * (0.4 - land), cover
