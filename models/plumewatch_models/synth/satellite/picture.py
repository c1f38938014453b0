"""One synthetic picture: ground, perhaps plumes, perhaps weather, and what a sensor makes of it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Box, Floats, Picture, overlap
from plumewatch_models.synth.satellite import sky
from plumewatch_models.synth.satellite.ground import farmland, piece_of
from plumewatch_models.synth.satellite.smoke import depth_of_plume, lay_plume
from plumewatch_models.synth.satellite.texture import field, log_uniform, turned_grid

_REAL_SHARE = 0.4
_PLUME_COUNTS = (0, 0, 0, 1, 1, 1, 2, 2, 3, 4)
_LENGTHS_PX = (20, 260)
_BURNT = np.array([0.035, 0.03, 0.027, 0.045], np.float32)


def make_picture(scenes: Sequence[Picture], side_px: int, rng: Generator) -> tuple[Picture, Floats]:
    """uint16 reflectance times 10,000, and its plumes' (M, 4) boxes in 0..1."""
    is_real = rng.random() < _REAL_SHARE
    land = piece_of(scenes, side_px, rng) if is_real else farmland(side_px, rng)
    no_data = land[..., 0] == 0
    if rng.random() < 0.06:
        no_data |= turned_grid(side_px, rng.uniform(0, 7), (side_px / 2,) * 2)[0] > side_px / 5
    # The weather is a linear change of each pixel, so that plumes can be laid under it.
    black, white, hidden = _weather(scenes, side_px, 0.25 if is_real else 1.0, rng)
    cloudy = np.clip((land[..., 2] - 0.2) / 0.2, 0, 1) * is_real
    hidden = np.maximum(np.maximum(hidden, cloudy), no_data).astype(np.float32)
    if rng.random() < 0.3:
        scars = np.clip(6 * (field(side_px, log_uniform(20, 120, rng), rng) - 2), 0, 0.9)
        land += (scars * (1 - cloudy))[..., None] * (_BURNT - land)

    boxes: list[Box] = []
    wind = rng.uniform(0, 2 * np.pi)
    for _ in range(rng.choice(_PLUME_COUNTS) * max(1, side_px // 320)):
        length_px, heading = log_uniform(*_LENGTHS_PX, rng), wind + rng.normal(0, 0.2)
        middle = rng.uniform(0.12, 0.88, 2) * side_px
        x, y = (middle - 0.4 * length_px * np.array([np.cos(heading), np.sin(heading)])).tolist()
        if not (0 <= min(x, y) <= max(x, y) < side_px) or hidden[int(y), int(x)] > 0.3:
            continue
        laid = lay_plume(
            land, depth_of_plume(side_px, (x, y), heading, length_px, rng), hidden, rng
        )
        if laid and all(overlap(laid[1], box) < 0.25 for box in boxes):
            land = laid[0]
            boxes.append(laid[1])
    pixels = _sense(black + land * (white - black), rng, is_real)
    pixels[no_data] = 0
    return pixels, np.array(boxes, np.float32).reshape(-1, 4) / side_px


def _weather(
    scenes: Sequence[Picture], side_px: int, chance: float, rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """What black and white ground look like under random weather, and how much of it is hidden."""
    black, white = (
        np.zeros((side_px, side_px, 4), np.float32),
        np.ones((side_px, side_px, 4), np.float32),
    )
    clear = np.ones((side_px, side_px), np.float32)
    kinds = {
        sky.haze: 0.25,
        sky.cumulus: 0.3,
        lambda land, own: sky.real_clouds(land, piece_of(scenes, side_px, own), own): 0.2,
        sky.cirrus: 0.15,
        sky.contrail: 0.05,
    }
    for paint, share in kinds.items():
        if rng.random() < share * chance:
            seed = rng.integers(2**32)
            black, cover = paint(black, np.random.default_rng(seed))
            white = paint(white, np.random.default_rng(seed))[0]
            clear *= 1 - cover
    return black, white, 1 - clear


def _sense(light: Floats, rng: Generator, is_real: bool) -> Picture:
    """The light as an export gives it: sharp or soft, perhaps enlarged, and perhaps of 8 bits."""
    side_px = len(light)
    light = light.astype(np.float32) * rng.normal(1, 0.04, 4).astype(np.float32)
    if not is_real:
        light = np.asarray(cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 1.0)), np.float32)
        light += rng.standard_normal(light.shape, np.float32) * rng.uniform(0.0005, 0.004)
        for bands, chance in ((slice(3, 4), 0.4), (slice(0, 4), 0.15)):
            if rng.random() < chance:
                step = rng.uniform(1.3, 3)
                nearest = (
                    ((np.arange(side_px) // step + 0.5) * step).astype(int).clip(0, side_px - 1)
                )
                light[..., bands] = light[..., bands][nearest][:, nearest]
    if rng.random() < 0.2:
        light = np.rint(light.clip(0, 1) * 255) / 255
    pixels: Picture = (light * 10_000).clip(1, 20_000).astype(np.uint16)
    return pixels
