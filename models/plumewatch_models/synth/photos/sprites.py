"""A piece of smoke or flame that can be laid over any picture."""

from dataclasses import dataclass

import numpy as np

from plumewatch.vision.boxes import Floats
from plumewatch.vision.pictures import resize

# An edge is where the cover falls below this share of its fullest.
_EDGE_SHARE = 0.15


@dataclass(frozen=True)
class Sprite:
    """An (H, W, 4) float32 picture: RGB in 0..255, already times the cover; then the cover."""

    layers: Floats

    @classmethod
    def of(cls, colour: Floats, cover: Floats) -> "Sprite":
        """A sprite from a colour of any shape that broadcasts, and an (H, W) cover in 0..1."""
        return cls(np.dstack([colour * cover[..., None], cover]).astype(np.float32))

    @property
    def cover(self) -> Floats:
        return self.layers[..., 3]

    def box(self) -> tuple[int, int, int, int]:
        """`[x1, y1, x2, y2]` in pixels around what can be seen of it."""
        rows, columns = np.nonzero(self.cover >= _EDGE_SHARE * self.cover.max())
        return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1

    def foot(self) -> tuple[float, float]:
        """The (x, y) that it rises from."""
        _, top, _, bottom = self.box()
        weights = self.cover[bottom - max(1, (bottom - top) // 10) : bottom].sum(0)
        return float(weights @ np.arange(len(weights)) / weights.sum()), float(bottom)

    def at_width(self, width_px: float, stretch: float = 1.0) -> "Sprite":
        """A copy scaled so that its box is that wide, and then made `stretch` times as tall."""
        left, _, right, _ = self.box()
        height, width = np.multiply(self.layers.shape[:2], width_px / (right - left))
        return Sprite(resize(self.layers, max(2, round(height * stretch)), max(2, round(width))))

    def mirrored(self) -> "Sprite":
        return Sprite(np.ascontiguousarray(self.layers[:, ::-1]))
