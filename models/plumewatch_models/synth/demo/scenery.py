"""A small ray caster: textured blocks on flat ground, under a sun. Lengths are metres; y is up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plumewatch.vision.boxes import Floats
from plumewatch_models.data.noise import Noise

Triple = tuple[float, float, float]

_EYE = np.array([0.0, 5.0, 0.0], np.float32)
_SUN = np.array([-0.55, 0.65, -0.52], np.float32)
_PITCH = 0.17
_YAW = 0.3
_GRAIN = Noise(1, roughness=1.1)
_HORIZON_COLOUR = np.array([0.72, 0.82, 0.92])
_ZENITH_COLOUR = np.array([0.27, 0.48, 0.85])


@dataclass(frozen=True)
class Block:
    corner: Triple
    size: Triple
    colour: Triple
    ribs: Triple = (0, 0, 0)
    """Dark lines a metre along each axis: planks, or the folds of sheet metal."""

    def distance(self, origins: Floats, rays: Floats) -> tuple[Floats, Floats]:
        """How far each ray goes before it hits, or infinity; and where it enters each slab."""
        near = (np.array(self.corner, np.float32) - origins) / rays
        far = near + np.array(self.size, np.float32) / rays
        entries, leave = np.minimum(near, far), np.maximum(near, far).min(-1)
        enter = entries.max(-1)
        return np.where((enter < leave) & (enter > 0), enter, np.inf), entries


class View:
    """A camera on a pole, looking down across the scene."""

    def __init__(self, width: int, height: int) -> None:
        x, y = np.meshgrid(np.arange(width) - width / 2 + 0.5, height / 2 - 0.5 - np.arange(height))
        forward = np.array([np.sin(_YAW), -np.tan(_PITCH), np.cos(_YAW)]) * np.cos(_PITCH)
        right = np.array([np.cos(_YAW), 0, -np.sin(_YAW)])
        self._axes = np.stack([right, np.cross(forward, right), forward])
        self._focal_px = 0.95 * width
        rays = np.stack([x, y, np.full_like(x, self._focal_px)], -1) @ self._axes
        self._rays = (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).astype(np.float32)

    def project(self, point: Triple) -> tuple[float, float]:
        """Where a point appears, in 0..1 of the picture."""
        x, y, z = self._axes @ (np.array(point) - _EYE)
        height, width = self._rays.shape[:2]
        return 0.5 + self._focal_px * x / z / width, 0.5 - self._focal_px * y / z / height

    def render(self, blocks: Sequence[Block]) -> tuple[Floats, Floats]:
        """RGB in 0..1, and each pixel's distance."""
        rays = self._rays
        depth = np.full(rays.shape[:2], np.inf, np.float32)
        colour, ribs, normal = (np.zeros_like(rays) for _ in range(3))
        for block in blocks:
            distance, entries = block.distance(_EYE, rays)
            hit = distance < depth
            depth[hit], colour[hit], ribs[hit] = distance[hit], block.colour, block.ribs
            normal[hit] = np.eye(3)[entries[hit].argmax(-1)] * -np.sign(rays[hit])
        solid = np.isfinite(depth)
        points = _EYE + rays * np.where(solid, depth, 0)[..., None] + normal * 0.01

        sunlit = np.clip(normal @ _SUN, 0, 1)
        for block in blocks:
            sunlit[solid] *= np.isinf(block.distance(points[solid], _SUN)[0])
        x, y, z = np.moveaxis(points, -1, 0)
        grain = 1 + 0.09 * _GRAIN(x / 2 + y / 3, z / 2 + y)
        lines = ((points * ribs % 1 > 0.8) & (normal == 0)).any(-1)
        picture = colour * (grain * (1 - 0.35 * lines) * (0.55 + 0.75 * sunlit))[..., None]

        height = np.clip(rays[..., 1:2] * 6, 0, 1)
        above = _HORIZON_COLOUR + (_ZENITH_COLOUR - _HORIZON_COLOUR) * height
        return np.where(solid[..., None], picture, above), depth
