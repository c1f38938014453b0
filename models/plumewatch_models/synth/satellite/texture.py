"""Fractal fields of any size, and the ways in which they are moved."""

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats
from plumewatch_models.data.noise import Noise

_SMOOTH = Noise(1, 2.2)
_ROUGH = Noise(2, 1.6)


def turned_grid(side_px: int, angle: float, origin: tuple[float, float]) -> tuple[Floats, Floats]:
    """Each pixel's distance from the origin along a direction, and across it."""
    x = np.arange(side_px, dtype=np.float32)[None] - np.float32(origin[0])
    y = np.arange(side_px, dtype=np.float32)[:, None] - np.float32(origin[1])
    cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin


def sample(u: Floats, v: Floats, rng: Generator, *, rough: bool = True) -> Floats:
    """A new field at these places, with deviation 1 and blobs about 1 wide."""
    x, y = rng.uniform(0, 12, 2).astype(np.float32)
    return (_ROUGH if rough else _SMOOTH)(u + x, v + y)


def field(
    side_px: int, blob_px: float, rng: Generator, stretch: float = 1, *, rough: bool = True
) -> Floats:
    """A square fractal field, with blobs that are `stretch` times as long in some direction."""
    u, v = turned_grid(side_px, rng.uniform(0, 2 * np.pi), (0, 0))
    return sample(u / np.float32(blob_px * stretch), v / np.float32(blob_px), rng, rough=rough)


def shifted(layer: Floats, by_px: Floats) -> Floats:
    move = np.array([[1, 0, by_px[0]], [0, 1, by_px[1]]], np.float32)
    moved = cv2.warpAffine(layer, move, layer.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    return np.asarray(moved, np.float32)


def log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
