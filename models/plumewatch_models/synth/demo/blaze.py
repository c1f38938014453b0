"""Flames and their smoke, painted over a picture."""

import cv2
import numpy as np

from plumewatch.vision.boxes import Floats
from plumewatch_models.data.noise import Noise

# A flame's colour from its cool rim to its core: heat, then red, green and blue.
_GLOW = np.array(
    [
        (0.0, 0.35, 0.05, 0.02),
        (0.2, 0.85, 0.22, 0.03),
        (0.45, 1.0, 0.5, 0.07),
        (0.75, 1.0, 0.8, 0.22),
        (1.1, 1.0, 0.96, 0.68),
    ]
)
_FIRELIGHT = np.array([1.0, 0.42, 0.1])
_TONGUES = Noise(2, 1.8)
_EDDIES = Noise(3, 2.3)
_BILLOWS = Noise(4, 2.0)


def burn(picture: Floats, base: tuple[float, float], size: float, age_s: float) -> Floats:
    """The picture with a fire that began `age_s` ago at `base` (in 0..1), up to `size` heights
    tall.
    """
    height, width = picture.shape[:2]
    columns, rows = np.meshgrid(np.arange(width), np.arange(height))
    # In flame heights: x to the right of the base, and y above it.
    x = (columns - base[0] * width) / (size * height)
    y = (base[1] * height - rows) / (size * height)
    strength = 0.25 + 0.75 * min(1.0, age_s / 2.5)
    return _flames(_smoke(picture, x, y, age_s), x / strength, y / strength, age_s)


def _smoke(picture: Floats, x: Floats, y: Floats, age_s: float) -> Floats:
    rise = np.maximum(y, 0)
    u, v = 2.2 * (x - 0.2 * age_s), 2.2 * (y - 0.6 * age_s)
    billow = _BILLOWS(u + 0.1 * _EDDIES(u, v + age_s / 2), v)
    across = (x - 0.22 * rise**1.4) / (0.3 + 0.22 * rise)
    front = np.clip(0.7 * age_s - y + 0.2 * billow, 0, 1) * np.clip(3 * y - 0.5, 0, 1)
    density = np.clip(1.15 - across**2 + 0.3 * billow, 0, None) * front
    cover = (1 - np.exp(-2.8 * density**1.5))[..., None]
    relief = billow - _BILLOWS(u - 0.1, v + 0.12)
    shade = np.clip(0.13 + 0.055 * rise + 0.05 * relief + 0.02 * billow, 0.04, 0.6)
    smoked: Floats = picture * (1 - cover) + shade[..., None] * (1.03, 1.0, 1.0) * cover
    return smoked


def _flames(picture: Floats, x: Floats, y: Floats, age_s: float) -> Floats:
    rise = np.maximum(y, 0)
    x = x - 0.1 * rise + 0.075 * (0.3 + rise) * _EDDIES(3 * x + age_s, 2.5 * y - 5 * age_s)
    tongues = _TONGUES(6 * x, 2.2 * y - 4.5 * age_s) + _TONGUES(6 * x + 5, 2.6 * y - 7 * age_s)
    envelope = 0.85 - 0.9 * rise - (x / 0.5) ** 2 - (np.minimum(y, 0) / 0.1) ** 2
    heat = envelope + 0.2 * tongues
    cover = np.clip(heat / 0.16, 0, 1)[..., None]
    colour = np.stack([np.interp(heat, _GLOW[:, 0], _GLOW[:, band]) for band in (1, 2, 3)], -1)
    near, far = (
        cv2.GaussianBlur(cover.astype(np.float32), (0, 0), share * picture.shape[0])[..., None]
        for share in (0.012, 0.07)
    )
    lit = picture * (1 + 1.6 * far * _FIRELIGHT) + (0.3 * near + 0.25 * far) * _FIRELIGHT
    burning: Floats = lit * (1 - cover) + colour * cover
    return burning
