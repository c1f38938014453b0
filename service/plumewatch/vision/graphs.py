"""How pixels go into a model's graph, and how candidates come out of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from plumewatch.errors import ModelError, describe_invalid
from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.letterbox import Shape, canvas_shapes
from plumewatch.vision.metadata import INPUT_NAME, ModelInfo


class Graph:
    """The input and output of a model in Plumewatch's own format, whose graph does all the work."""

    input_name = INPUT_NAME
    fixed_batch: int | None = None
    """The one batch size that it takes, if it has one."""

    def __init__(self, info: ModelInfo, shapes: Sequence[Shape] = ()) -> None:
        self.info, self.precision = info, str(info.provenance.get("precision", "fp32"))
        self.shapes = tuple(shapes) or canvas_shapes(info.size_px)

    @classmethod
    def described_by(cls, metadata: str, name: str) -> "Graph":
        try:
            return cls(ModelInfo.model_validate_json(metadata))
        except ValidationError as error:
            cause = describe_invalid(error.errors())
            raise ModelError(f"{name} is damaged, or from a newer version ({cause})") from None

    @property
    def wide_shape(self) -> Shape:
        """The wide input shape, which nearly every camera uses."""
        return max(self.shapes, key=lambda shape: shape[1])

    def blank(self, batch: int, shape: Shape) -> Picture:
        """(B, H, W, bands) black canvases."""
        return np.zeros((batch, *shape, len(self.info.bands)), self.info.pixel_type)

    def feed(self, canvases: Picture) -> Picture:
        """The graph's input for (B, H, W, bands) canvases."""
        return canvases

    def candidates(self, output: Floats) -> Floats:
        """(B, K, 6) `[x1, y1, x2, y2, score, class]` from the graph's first output."""
        return output

    def run(self, session: Any, canvases: Picture) -> Floats:
        """Candidates for a batch that the session takes."""
        return self.candidates(session.run(None, {self.input_name: self.feed(canvases)})[0])
