"""Fractal noise, the raw material of textures, flames and smoke."""

import cv2
import numpy as np

from plumewatch.vision.boxes import Floats

_SIDE = 512


class Noise:
    """An endless smooth field with mean 0 and deviation 1. Its largest blobs are about 1 wide."""

    def __init__(self, seed: int, roughness: float = 1.7) -> None:
        rng = np.random.default_rng(seed)
        cycles = np.hypot(*np.meshgrid(*[np.fft.fftfreq(_SIDE, 1 / _SIDE)] * 2))
        spectrum = np.fft.fft2(rng.normal(size=cycles.shape)) / (cycles**2 + 6**2) ** (
            roughness / 2
        )
        tile = np.fft.ifft2(spectrum).real
        self._tile = ((tile - tile.mean()) / tile.std()).astype(np.float32)

    def __call__(self, x: Floats, y: Floats) -> Floats:
        """The field at two arrays of coordinates, both (H, W)."""
        columns, rows = ((v * _SIDE / 12 % _SIDE).astype(np.float32) for v in (x, y))
        field = cv2.remap(self._tile, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return np.asarray(field, np.float32)
