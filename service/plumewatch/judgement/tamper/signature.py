"""The signature by which one view is told from another."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from plumewatch.vision.boxes import Floats, Picture

# Columns and rows.
LAYOUT = (48, 36)
CELLS = (24, 18)
_BLOCKS = (8, 6)
_LOOKS_TO_LEARN = 30
_LOOKS_TO_LEARN_BRIGHTNESS = 5
_LOOKS_TO_LEARN_SHARPNESS = 900
# Quicker than dusk or fog, and slower than a hand.
_LOOKS_TO_LEARN_CELLS = 6
# A part with less of the picture or its edges than this may hold only a clock, as any view does.
_TELLING_SHARE = 0.3
_SAME_LIGHT = 0.08
_CLOUD_SHARPNESS = 0.42


@dataclass(frozen=True)
class SceneSignature:
    """A view in a few thousand numbers, too coarse to show anybody."""

    edges: Floats
    """Edge directions, (2, rows, columns), as doubled angles so that infrared may invert one."""
    sharpness: float
    """The ratio of fine detail to coarse."""
    detail: float
    """The ratio of coarse detail to the contrast, which noise cannot pass for."""
    brightness: float
    cells: Floats | None = None
    """Each cell's texture and brightness, (2, rows, columns). Earlier releases stored none."""

    @classmethod
    def of(cls, grey: Picture) -> "SceneSignature":
        pixels = grey.astype(np.float32)
        soft = cv2.GaussianBlur(pixels, (0, 0), 1.5)
        softer = cv2.blur(cv2.blur(soft, (13, 13)), (13, 13))
        fine = shrunk(cv2.absdiff(pixels, soft), _BLOCKS)
        coarse = shrunk(cv2.absdiff(soft, softer), _BLOCKS)
        busy = coarse >= np.median(coarse)
        sharpness = float(np.median(fine[busy] / (coarse[busy] + 1e-3)))
        detail = float(np.median(coarse[busy]) / (soft.std() + 1e-3))

        small = shrunk(soft, (2 * LAYOUT[0], 2 * LAYOUT[1]))
        logs = np.log(small + 16)
        x, y = (cv2.Sobel(logs, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        strength = x * x + y * y
        strength += strength.mean() / 4 + 1e-6
        fields = (x * x - y * y) / strength, 2 * x * y / strength
        edges = np.array([shrunk(cv2.GaussianBlur(field, (0, 0), 2), LAYOUT) for field in fields])
        edges -= edges.mean((1, 2), keepdims=True)

        texture = cv2.absdiff(small, cv2.blur(small, (3, 3)))
        cells = np.array([shrunk(texture, CELLS), shrunk(small, CELLS)])
        return cls(edges, sharpness, detail, float(pixels.mean()), cells)

    @property
    def is_soft(self) -> bool:
        """Whether it could be all clouds, which are softer than most things on the ground."""
        return self.sharpness < _CLOUD_SHARPNESS

    def agreement(self, other: "SceneSignature") -> float:
        """The correlation of two views' edges: 1 for the same view, and about 0 for another."""
        return correlation(self.edges, other.edges)

    def lighting(self, usual: "SceneSignature") -> Floats:
        """The logarithm of each cell's brightness against the usual; 0 where that is unknown."""
        if self.cells is None or usual.cells is None:
            return np.zeros(CELLS[::-1], np.float32)
        return np.asarray(np.log((self.cells[1] + 8) / (usual.cells[1] + 8)), np.float32)

    def agreement_beside(self, usual: "SceneSignature") -> float:
        """The agreement where the brightness is as usual, as beside a lorry that has parked."""
        lighting = self.lighting(usual)
        changed = np.abs(lighting - np.median(lighting)) > _SAME_LIGHT
        same = ~changed.repeat(2, 0).repeat(2, 1)
        ours, theirs = self.edges[:, same], usual.edges[:, same]
        share = min(same.mean(), np.square(theirs).sum() / (np.square(usual.edges).sum() + 1e-9))
        return correlation(ours, theirs) if share >= _TELLING_SHARE else 0.0

    def towards(self, other: "SceneSignature") -> "SceneSignature":
        """A copy moved one step of learning towards the other, in all but its cells."""
        return SceneSignature(
            self.edges + (other.edges - self.edges) / _LOOKS_TO_LEARN,
            self.sharpness + (other.sharpness - self.sharpness) / _LOOKS_TO_LEARN_SHARPNESS,
            self.detail + (other.detail - self.detail) / _LOOKS_TO_LEARN,
            self.brightness + (other.brightness - self.brightness) / _LOOKS_TO_LEARN_BRIGHTNESS,
            self.cells,
        )

    def lit_like(self, other: "SceneSignature") -> "SceneSignature":
        """A copy whose cells are moved one step of learning towards the other's."""
        cells = other.cells
        if cells is not None and self.cells is not None:
            cells = self.cells + (cells - self.cells) / _LOOKS_TO_LEARN_CELLS
        return replace(self, cells=cells)


def shrunk(values: Floats | Picture, size: tuple[int, int]) -> Floats:
    """The values averaged down to `size`, in columns and rows."""
    means = cv2.resize(np.asarray(values, np.float32), size, interpolation=cv2.INTER_AREA)
    return np.asarray(means, np.float32)


def correlation(a: Floats, b: Floats) -> float:
    """The correlation of two arrays whose means are about 0."""
    return float((a * b).sum() / (np.sqrt((a * a).sum() * (b * b).sum()) + 1e-9))
