"""What changes in a fixed camera's view when nothing burns. Each takes and gives RGB bytes."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats, Picture
from plumewatch_models.data.conditions import blotches, to_pixels


def exposure(picture: Picture, rng: Generator) -> Picture:
    """The picture with another gain, contrast and white balance."""
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.14))
    gains = np.exp(rng.normal(0, 0.16) + rng.normal(0, 0.025, 3))
    return cv2.LUT(picture, to_pixels(255 * levels * gains + rng.normal(0, 5))[None])


def light(picture: Picture, rng: Generator) -> Picture:
    """The picture with patches of sun and of cloud shadow, or a headlight's beam."""
    field = blotches(picture.shape, int(rng.integers(2, 6)), rng)
    field = np.tanh(field * float(rng.uniform(0.4, 3)) + float(rng.normal()))
    return _lit(picture, np.exp(field * float(rng.uniform(0.1, 0.6))))


def shadow(picture: Picture, rng: Generator) -> Picture:
    """The picture with a solid thing's shadow, or a sharp-edged patch of light."""
    mask = _outline(picture.shape, rng, rng.uniform(0.5, 3))
    return _lit(picture, 1 + mask * float(rng.uniform(-0.65, 0.5)))


def shake(picture: Picture, rng: Generator) -> Picture:
    """The picture from a mount that sways, or has been knocked."""
    return _shifted(picture, *rng.normal(0, rng.choice((0.4, 0.8, 2.5)), 2))


def sway(picture: Picture, rng: Generator) -> Picture:
    """The picture with parts displaced, as leaves in the wind and water are."""
    cells, reach = int(rng.integers(6, 30)), float(rng.uniform(0.7, 4))
    where = (blotches(picture.shape, 3, rng) + 0.6).clip(0, 1) * reach
    return _shifted(picture, *(where * blotches(picture.shape, cells, rng) for _ in "xy"))


def drift(picture: Picture, rng: Generator) -> Picture:
    """The picture with clouds that move and change shape, in all of it or above a horizon."""
    reach = math.exp(rng.uniform(1, 3.6))
    x, y = (
        reach * (float(rng.normal(0, spread)) + 0.25 * blotches(picture.shape, 5, rng))
        for spread in (1, 0.4)
    )
    moved, horizon = _shifted(picture, x, y), int(picture.shape[0] * rng.uniform(0.3, 2))
    moved[horizon:] = picture[horizon:]
    return moved


def haze(picture: Picture, rng: Generator) -> Picture:
    """The picture with fog or a veil of glare, which is far wider than a young plume."""
    depth = rng.uniform(0.1, 1.1) * (1 + 0.3 * blotches(picture.shape, 2, rng)).clip(0)
    air = np.full_like(picture, np.clip(picture[::4, ::4].mean() * rng.uniform(1, 1.8), 40, 230))
    return _blended(picture, air, 1 - np.exp(-depth))


def glow(picture: Picture, rng: Generator) -> Picture:
    """The picture with a lamp that has come on, and its halo."""
    rows, columns = np.indices(picture.shape[:2], np.float32)
    (y, x), radius = rng.random(2) * picture.shape[:2], math.exp(rng.uniform(0.5, 2.8))
    away = ((columns - x) ** 2 + ((rows - y) * rng.uniform(0.7, 2)) ** 2) / radius**2
    shine = 2 / (1 + away**3) + rng.uniform(0.2, 0.8) / (1 + 0.2 * away)
    colour = 255 * rng.uniform(0.3, 1) * np.array([1, 0.9, 0.8]) ** (6 * rng.random() ** 2)
    return to_pixels(picture + shine[..., None] * colour)


def things(picture: Picture, other: Picture, rng: Generator) -> Picture:
    """The picture with people and vehicles: plain or with `other`'s texture, some in motion."""
    for _ in range(rng.integers(1, 4)):
        plain = np.full_like(other, rng.choice((rng.uniform(5, 60), rng.uniform(5, 250))))
        share = rng.choice((0.0, 0.0, 0.6, 0.85))
        look = cv2.addWeighted(np.roll(other, rng.integers(99), 0), 1 - share, plain, share, 0)
        mask = _outline(picture.shape, rng, rng.uniform(0.4, 1.3))
        if rng.random() < 0.25:
            smear = (int(rng.integers(3, 12)), 1)
            look, mask = cv2.blur(look, smear), np.asarray(cv2.blur(mask, smear), np.float32)
        picture = _blended(picture, look, mask)
    return picture


def _outline(shape: tuple[int, ...], rng: Generator, softness_px: float) -> Floats:
    """An (H, W) mask of a few ellipses and boxes that hang together."""
    mask, size = np.zeros(shape[:2], np.float32), math.exp(rng.uniform(1.3, 4))
    middle = rng.random(2) * shape[1::-1]
    for _ in range(rng.integers(1, 5)):
        sides = size * rng.uniform(0.2, 1.6, 2)
        part = (tuple(middle + rng.normal(0, size / 3, 2)), tuple(sides), rng.normal(0, 25))
        if rng.random() < 0.6:
            cv2.ellipse(mask, part, (1.0,), -1)
        else:
            cv2.fillConvexPoly(mask, cv2.boxPoints(part).astype(np.int32), (1.0,))
    return np.asarray(cv2.GaussianBlur(mask, (0, 0), softness_px), np.float32)


def _lit(picture: Picture, gain: Floats) -> Picture:
    return cv2.multiply(picture, cv2.merge([gain.astype(np.float32)] * 3), dtype=cv2.CV_8U)


def _blended(under: Picture, over: Picture, cover: Floats) -> Picture:
    cover = cover.astype(np.float32)
    return cv2.blendLinear(over, under, cover, 1 - cover)


def _shifted(picture: Picture, x: Floats | float, y: Floats | float) -> Picture:
    rows, columns = np.indices(picture.shape[:2], np.float32)
    across, down = np.asarray(columns + x, np.float32), np.asarray(rows + y, np.float32)
    return cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
