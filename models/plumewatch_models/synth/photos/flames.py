"""Flames: drawn ones, and real ones cut from labelled photos."""

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats, Picture
from plumewatch_models.data.noise import Noise
from plumewatch_models.synth.photos.sprites import Sprite

_SIDE_PX = 128
_TONGUES = Noise(21, 1.7)
_SWAY = Noise(22, 2.3)
# From a flame's rim to its core: heat, then red, green and blue.
_GLOW = np.array(
    [
        (0, 190, 60, 20),
        (0.25, 245, 115, 30),
        (0.55, 255, 180, 60),
        (0.85, 255, 230, 130),
        (1.2, 255, 252, 220),
    ]
)
_MIN_CUT_PX = 20
_MARGIN = 0.2


def draw_flame(rng: Generator) -> Sprite:
    """A drawn flame: tongues above a flat base."""
    x, y = np.meshgrid(np.linspace(-1, 1, _SIDE_PX), np.linspace(1.5, -0.15, _SIDE_PX))
    u, v, rise = rng.uniform(0, 12), rng.uniform(0, 12), np.maximum(y, 0)
    x = x - rng.uniform(-0.2, 0.2) * rise + 0.1 * (0.3 + rise) * _SWAY(1.5 * x + u, 2 * y + v)
    body = 0.9 - 0.85 * rise - (x / 0.62) ** 2 - (np.minimum(y, 0) / 0.09) ** 2
    heat = (body + 0.24 * _TONGUES(rng.uniform(2, 4) * x + u, 1.3 * y + v)) * rng.uniform(0.8, 1.4)
    colour = np.dstack([np.interp(heat, _GLOW[:, 0], _GLOW[:, band]) for band in (1, 2, 3)])
    return Sprite.of(colour, np.clip(heat / 0.2, 0, 1))


def cut_flame(picture: Picture, box: Floats) -> Sprite | None:
    """The flame in a box in 0..1, if it stands whole and clear of what is around it."""
    size = np.array(picture.shape[1::-1])
    low, high = box[:2] * size, box[2:4] * size
    if (high - low).min() < _MIN_CUT_PX or not 0.3 < np.divide(*(high - low)) < 2.5:
        return None
    (left, top), (right, bottom) = np.clip(
        [low - _MARGIN * (high - low), high + _MARGIN * (high - low)], 0, size
    ).astype(int)
    crop = picture[top:bottom, left:right].astype(np.float32)
    scale = min(1.0, _SIDE_PX / max(crop.shape[:2]))
    crop = np.asarray(
        cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.float32
    )
    red, green, blue = np.moveaxis(crop, 2, 0)
    warm = (
        np.clip((red - 165) / 60, 0, 1)
        * np.clip((red - blue - 45) / 50, 0, 1)
        * np.clip((green - 50) / 50, 0, 1)
    )
    # A flame's core is blown to white. It counts where warm pixels enclose it.
    outlines, _ = cv2.findContours(
        (warm > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    areas = [cv2.contourArea(outline) for outline in outlines]
    if not areas:
        return None
    shape = np.zeros(warm.shape, np.uint8)
    cv2.drawContours(
        shape, [o for o, a in zip(outlines, areas, strict=True) if a >= max(areas) / 8], -1, 1, -1
    )
    cover = np.maximum(
        warm * cv2.dilate(shape, np.ones((5, 5), np.uint8)), shape * np.clip((red - 190) / 40, 0, 1)
    )
    rim = np.concatenate([cover[0], cover[-1], cover[:, 0], cover[:, -1]])
    share = cover.sum() / (scale**2 * (high - low).prod())
    # Painted things of a flame's colour are flat; a flame runs from orange to yellow.
    varied = share > 0.2 and green[cover > 0.5].std() > 22
    if rim.mean() > 0.02 or not varied or share > 0.9:
        return None
    return Sprite.of(
        crop, np.asarray(cv2.GaussianBlur(cover.astype(np.float32), (0, 0), 0.6), np.float32)
    )
