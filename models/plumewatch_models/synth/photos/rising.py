"""Smoke as it begins: dye that is let into rising, swirling air, and laid over a picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Box, Floats, Picture
from plumewatch_models.data.conditions import blotches, to_pixels
from plumewatch_models.data.noise import Noise
from plumewatch_models.synth.photos.plumes import draw_plume
from plumewatch_models.synth.photos.sprites import Sprite

_SIDE_PX = 160
_AGES = (25, 40, 60, 85, 115)
_EDDIES = Noise(21, 2.1)
# A change of this many grey levels can be seen.
VISIBLE_LEVELS = 7.0


def simulate_plume(rng: Generator) -> list[Sprite]:
    """One white plume at several ages, the youngest first."""
    columns, rows = np.meshgrid(*[np.arange(_SIDE_PX, dtype=np.float32)] * 2)
    x, rise = columns / _SIDE_PX - 0.5, 1 - rows / _SIDE_PX
    wind, spread = float(rng.normal(0, 0.35)), float(rng.uniform(0.2, 1.1))
    fineness, swirl = float(rng.uniform(1.5, 5)), float(rng.uniform(0.5, 1.6))
    mouth = np.exp(-((x / rng.uniform(0.012, 0.07)) ** 2) - ((rise - 0.06) / 0.02) ** 2)
    rim = np.clip(np.minimum(0.5 - np.abs(x), 1 - rise) * 7, 0, 1) ** 2
    thickness, start = float(np.exp(rng.uniform(-0.5, 1.6))), float(rng.uniform(0, 12))
    dye, sprites = np.zeros_like(x), []
    for step in range(1, _AGES[-1] + 1):
        # The curl of a field has no divergence, so it stirs the dye without making any.
        field = _EDDIES(fineness * x + start + step / 300, fineness * (step / 140 - rise))
        down, across = np.gradient(cv2.GaussianBlur(field, (0, 0), 1.2))
        strength = swirl * (0.25 + rise) / float(down.std())
        u = strength * down + wind * rise + spread * np.clip(x / (rise + 0.15), -1, 1)
        v = -strength * across - 1.7 + 0.6 * rise
        dye = 0.992 * cv2.remap(dye, columns - u, rows - v, cv2.INTER_CUBIC).clip(0)
        dye = (dye + mouth * rng.uniform(0.1, 0.6)).astype(np.float32)
        if step in _AGES:
            cover = 1 - np.exp(-thickness * dye * rim)
            shade = cover - cv2.GaussianBlur(np.roll(cover, (3, 2), (0, 1)), (0, 0), 3)
            sprites.append(Sprite.of(np.dstack([200 + 70 * shade] * 3), cover))
    return sprites


@dataclass(frozen=True)
class Laid:
    """A picture with smoke on it."""

    picture: Picture
    visible: Picture
    """(H, W) true where the smoke can be seen."""

    @property
    def box(self) -> Box | None:
        """The smoke's box in 0..1, or None if next to nothing can be seen."""
        if self.visible.sum() < 30:
            return None
        x, y, width, height = cv2.boundingRect(self.visible.astype(np.uint8))
        rows, columns = self.visible.shape
        return x / columns, y / rows, (x + width) / columns, (y + height) / rows


class Plumes:
    """A stock of shapes, which are laid on in any tone from black to white, thin or thick."""

    def __init__(self, count: int, rng: Generator) -> None:
        simulated = [s for _ in range(-(-count // 8)) for s in simulate_plume(rng)]
        drawn = [draw_plume(rng) for _ in range(count - len(simulated))]
        self._shapes = [_shape(sprite) for sprite in (*simulated, *drawn)]

    def lay(self, picture: Picture, size_px: float, rng: Generator) -> Laid:
        """The picture with a plume of about that size somewhere in it."""
        shape, (height, width) = self._shapes[rng.integers(len(self._shapes))], picture.shape[:2]
        scale, stretch = size_px / max(shape.shape[:2]), np.exp(rng.normal(0, 0.25))
        middle = (shape.shape[1] / 2, shape.shape[0] / 2)
        move = np.asarray(cv2.getRotationMatrix2D(middle, rng.normal(0, 22), 1.0), float)
        move[:, 2] -= middle
        move *= [[scale * stretch * rng.choice((-1, 1))], [scale / stretch]]
        move[:, 2] += rng.uniform((0.1, 0.2), (0.9, 0.85)) * (width, height)
        softness = max(0.4 / scale, 0.3) * rng.uniform(1, 2.5)
        placed = cv2.warpAffine(cv2.GaussianBlur(shape, (0, 0), softness), move, (width, height))
        cover = placed[..., :1] * min(rng.uniform(0.3, 1.3), 1.0)
        cover *= (1 + 0.12 * blotches(picture.shape, 6, rng)[..., None]).clip(0, 1)
        under = picture.astype(np.float32)
        brightest = min(float(under[::4, ::4].mean()) * 1.5 + 110, 255)
        tone = rng.uniform(8, 70) if rng.random() < 0.33 else rng.uniform(0.45, 1) * brightest
        tint = 1 + rng.normal(0, 0.04) * np.array([1, 0, -1.3]) * (under.std(2).mean() > 1)
        relief = rng.uniform(0, 1.5) * rng.integers(2)
        colour = (1 + relief * placed[..., 1:]) * (tone * tint).astype(np.float32)
        change = (colour - under) * cover
        seen = cv2.GaussianBlur(np.abs(change).mean(2), (0, 0), 1.5) > VISIBLE_LEVELS
        return Laid(to_pixels(under + change), seen)


def _shape(sprite: Sprite) -> Floats:
    """(H, W, 2) cut to the smoke: its cover, and how much lighter than its mean it is."""
    cover = sprite.cover
    light = sprite.layers[..., 1] / np.maximum(cover, 1e-3)
    relief = np.clip(light / np.average(light, weights=cover) - 1, -0.5, 0.5) * (cover > 0.01)
    x, y, width, height = cv2.boundingRect((cover > 0.01).astype(np.uint8))
    return np.dstack([cover, relief])[y : y + height, x : x + width].astype(np.float32)
