"""Drawn smoke: puffs that rise from a point, swell, drift, and are torn by eddies."""

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats
from plumewatch_models.data.noise import Noise
from plumewatch_models.synth.photos.sprites import Sprite

_SIDE_PX = 256
_PUFFS = 170
_SWIRLS = Noise(11, 2.2)
_WISPS = Noise(12, 1.7)
_DETAIL = Noise(13, 1.45)
# Lit and shaded colours of white, grey, brown and black smoke.
_TONES = np.array(
    [
        [(240, 240, 242), (170, 175, 186)],
        [(190, 191, 196), (112, 116, 125)],
        [(178, 164, 148), (96, 86, 80)],
        [(74, 74, 78), (16, 16, 19)],
    ],
    np.float32,
)
_TONE_SHARES = (0.4, 0.25, 0.1, 0.25)


def draw_plume(rng: Generator) -> Sprite:
    """A drawn plume, thin or thick, and white to black."""
    fields = _puffs(rng)
    x, y = np.meshgrid(*[np.linspace(0, 1, _SIDE_PX, dtype=np.float32)] * 2)
    u, v = x + rng.uniform(0, 12), y + rng.uniform(0, 12)
    # Eddies grow with the height, as the plume does.
    reach = _SIDE_PX * rng.uniform(0.012, 0.026) * (1.2 - y)
    columns, rows = (
        place * (_SIDE_PX - 1)
        + reach * (_SWIRLS(4 * u + n, 4 * v) + 0.5 * _WISPS(9 * u, 9 * v + n))
        for place, n in ((x, 0), (y, 5))
    )
    depth, light = (
        cv2.remap(field, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)
        for field in fields
    )
    thickness = np.exp(rng.uniform(np.log(0.8), np.log(9)))
    softness = np.interp(thickness, (0.7, 5), (3.5, 0.8))
    wisps = np.exp(0.45 * _WISPS(5 * u + 0.15 * np.minimum(depth, 2), 3.5 * v))
    depth, light = (cv2.GaussianBlur(field, (0, 0), softness) for field in (depth, light))
    frame = np.clip(np.minimum(np.minimum(x, 1 - x), y) * 9, 0, 1) ** 2
    cover = 1 - np.exp(-thickness * depth * wisps * frame)
    # Thin smoke casts no shadow on itself.
    relief = np.interp(thickness, (0.7, 5), (0.3, 1))
    shade = 0.65 + relief * (light - 0.6 + 0.07 * _DETAIL(7 * u, 7 * v))
    lit, dark = _TONES[rng.choice(len(_TONES), p=_TONE_SHARES)] * rng.uniform(0.9, 1.05)
    return Sprite.of(dark + (lit - dark) * np.clip(shade, 0, 1)[..., None], cover)


def _puffs(rng: Generator) -> tuple[Floats, Floats]:
    """How deep the smoke is at each pixel, about 1 in its core; and how well lit, in 0..1."""
    age = rng.random(_PUFFS) ** 1.25
    wind, bend = rng.uniform(0, 1.0), rng.uniform(1.1, 2.2)
    spread = rng.uniform(0.012, 0.045) + rng.uniform(0.08, 0.34) * age ** rng.uniform(0.7, 1.1)
    meander = 0.5 * spread * np.sin(age * rng.uniform(5, 12) + rng.uniform(0, 7))
    path = np.stack([wind * age**bend + meander, -age * (1 - 0.4 * wind * age)], 1)
    middles = path + spread[:, None] * rng.normal(0, 0.42, (_PUFFS, 2))
    radii = spread * rng.uniform(0.3, 0.75, _PUFFS)
    low, high = (middles - radii[:, None]).min(0), (middles + radii[:, None]).max(0)
    scale = 0.86 * _SIDE_PX / (high - low).max()
    middles = (middles - (low + high) / 2) * scale + _SIDE_PX / 2
    strengths = np.exp(-rng.uniform(0.8, 2.6) * age**1.5) * np.clip(4 * (1.03 - age), 0, 1)

    depth, light = (
        np.zeros((_SIDE_PX, _SIDE_PX), np.float32),
        np.full((_SIDE_PX, _SIDE_PX), 0.6, np.float32),
    )
    sun = np.array([rng.uniform(-0.7, 0.7), -0.6])
    for middle, radius, strength, own in zip(
        middles, radii * scale + 1, strengths, path, strict=True
    ):
        (left, top), (right, bottom) = np.clip(
            [middle - radius, middle + radius + 1], 0, _SIDE_PX
        ).astype(int)
        dx = (np.arange(left, right) - middle[0]) / radius
        dy = (np.arange(top, bottom)[:, None] - middle[1]) / radius
        body = np.clip(1 - dx**2 - dy**2, 0, 1)
        depth[top:bottom, left:right] += 0.3 * strength * body
        # A puff is lit on the sun's side, and so is the plume as a whole.
        side = (
            sun[0] * (middle[0] - (own[0] - (low[0] + high[0]) / 2) * scale - _SIDE_PX / 2) / radius
        )
        face = 0.52 + 0.3 * (sun[0] * dx + sun[1] * dy) + 0.12 * body + 0.14 * side
        patch = light[top:bottom, left:right]
        patch += (face - patch) * np.clip(2.5 * body, 0, 0.85)
    return depth, light
