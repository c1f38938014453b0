"""The ground: generated farmland, and pieces of real scenes."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats, Picture
from plumewatch_models.synth.satellite.texture import field, log_uniform, turned_grid

# Typical reflectance in red, green, blue and the red edge.
_COVERS = {
    "crop": (0.035, 0.07, 0.03, 0.33),
    "grass": (0.07, 0.085, 0.05, 0.24),
    "forest": (0.022, 0.04, 0.022, 0.18),
    "stubble": (0.19, 0.135, 0.09, 0.24),
    "black soil": (0.07, 0.055, 0.04, 0.095),
    "brown soil": (0.14, 0.10, 0.065, 0.17),
    "bright soil": (0.3, 0.24, 0.17, 0.35),
    "burnt": (0.04, 0.035, 0.03, 0.05),
}
_SPECTRA = np.array(list(_COVERS.values()), np.float32)
_WATERS = np.array(
    [(0.015, 0.025, 0.02, 0.008), (0.089, 0.087, 0.061, 0.06), (0.07, 0.13, 0.1, 0.03)], np.float32
)
# Concrete, a salt pan, and snow: all as pale as smoke.
_PALE = np.array(
    [(0.17, 0.16, 0.14, 0.19), (0.38, 0.35, 0.3, 0.4), (0.6, 0.62, 0.63, 0.56)], np.float32
)
_MOST_PLOTS = 4096
_CLOUD_BLUE = 3500


def farmland(side_px: int, rng: Generator) -> Floats:
    """Generated ground: plots in a few directions, woods, water, pale flats, villages and roads."""
    plot_px, shares = log_uniform(4, 70, rng), rng.dirichlet(np.full(len(_SPECTRA), 0.6))
    land = _plots(side_px, plot_px, shares, rng)
    for _ in range(rng.integers(3)):
        across = turned_grid(side_px, rng.uniform(0, 7), tuple(rng.uniform(0, side_px, 2)))[1]
        land = np.where(across[..., None] > 0, _plots(side_px, plot_px, shares, rng), land)
    grain = field(side_px, rng.uniform(8, 25), rng)[..., None]

    def cover(where: Floats, spectrum: Floats, roughness: float) -> None:
        weight = np.clip(where, 0, 1)[..., None]
        tint = spectrum * rng.uniform(0.7, 1.3)
        land[:] += weight * (tint * np.exp(roughness * grain) - land)

    def patches(low: float, high: float, stretch: float = 1) -> Floats:
        blobs = field(side_px, plot_px * rng.uniform(2, 6) + 20, rng, stretch)
        return (blobs - rng.uniform(low, high)) * rng.uniform(2, 12)

    if rng.random() < 0.6:
        cover(patches(-0.5, 1.5), _SPECTRA[rng.choice([1, 2, 2, 5])], 0.2)
    if rng.random() < 0.3:
        cover(patches(0.8, 2, rng.uniform(1, 5)), _PALE[rng.integers(3)], 0.15)
    if rng.random() < 0.5:
        roofs = cv2.resize(rng.random((side_px // 2,) * 2, np.float32), (side_px, side_px))
        cover(patches(0.8, 2).clip(0, 1) * (roofs - 0.3) * 3, _PALE[0] * 1.3, 0.3)
    if rng.random() < 0.3:
        cover(4 * patches(0, 2), _WATERS[rng.integers(3)], 0.04)
    if rng.random() < 0.3:
        bends = field(side_px, rng.uniform(200, 600), rng, rough=False)
        river = 30 * (rng.uniform(0.04, 0.15) - np.abs(bends))
        cover(river, rng.choice([*_WATERS, _PALE[1]]), 0.05)
    for _ in range(rng.integers(5)):
        across = turned_grid(side_px, rng.uniform(0, 7), tuple(rng.uniform(0, side_px, 2)))[1]
        line = rng.uniform(0.5, 1.2 + plot_px / 20) - np.abs(across)
        cover(line, rng.choice([_PALE[0], _SPECTRA[2], _SPECTRA[6]]), 0.15)
    return land


def _plots(side_px: int, plot_px: float, shares: Floats, rng: Generator) -> Floats:
    u, v = turned_grid(side_px, rng.uniform(0, 7), (0, 0))
    bend = field(side_px, 20 * plot_px, rng, rough=False) * plot_px * rng.uniform(0, 0.25)
    rows = np.floor((v + bend) / plot_px + 0.3 * np.sin(v / plot_px * 1.7)).astype(int)
    lengths = (plot_px * np.exp(rng.uniform(-1, 1.2, 64)))[rows % 64]
    plots = (rows * 131 + np.floor(u / lengths + rows * 0.37).astype(int)) % _MOST_PLOTS
    first, second = (_SPECTRA[rng.choice(len(shares), _MOST_PLOTS, p=shares)] for _ in range(2))
    mix, gain = rng.random((2, _MOST_PLOTS, 1), np.float32)
    spectra = (first + mix**3 * (second - first)) * (0.75 + 0.5 * gain)
    mottle = field(side_px, 2 * plot_px + 10, rng) * rng.uniform(0.02, 0.18)
    land: Floats = (spectra[plots] * np.exp(mottle)[..., None]).astype(np.float32)
    return land


def piece_of(scenes: Sequence[Picture], side_px: int, rng: Generator) -> Floats:
    """A square of a real scene, turned and scaled, of which at least half has data."""
    areas = np.array([np.count_nonzero(scene[::16, ::16, 0]) for scene in scenes])
    while True:
        scene = scenes[rng.choice(len(scenes), p=areas / areas.sum())]
        zoom = rng.choice([1.0, 1.0, log_uniform(0.33, 1, rng), log_uniform(1, 3, rng)])
        middle = rng.uniform(0, scene.shape[1::-1])
        move = np.array(cv2.getRotationMatrix2D(middle.tolist(), rng.uniform(0, 360), zoom), float)
        move[:, 2] += side_px / 2 - middle
        method = cv2.INTER_NEAREST if zoom <= 1 or rng.random() < 0.5 else cv2.INTER_LINEAR
        size = (side_px, side_px)
        piece = cv2.warpAffine(scene, move, size, flags=method, borderMode=cv2.BORDER_REFLECT)
        # Nothing is learnt from a closed deck of cloud, which is much of a real scene.
        is_overcast = (piece[::4, ::4, 2] > _CLOUD_BLUE).mean() > 0.6 and rng.random() < 0.85
        if np.count_nonzero(piece[..., 0]) > side_px**2 / 2 and not is_overcast:
            return piece.astype(np.float32) / 10_000
