"""The change detector: a tiny network that finds smoke against the camera's background.

Thin and dark smoke are hard to tell in one picture, and plain beside the same scene without them.
"""

from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from plumewatch.vision.boxes import Detection, Floats, Picture
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.letterbox import STRIDE_PX
from plumewatch.vision.sessions import open_small_model

CELL_PX = 8
INPUT_NAME = "pairs"
OUTPUT_NAME = "smoke"
# Cells from this probability that touch make one box.
_LEAST_PROBABILITY = 0.35
# Its score is the mean of this many of its best cells.
_BEST_CELLS = 3
_MOST_BOXES = 6


class ChangeInfo(BaseModel):
    """What a change detector's ONNX file says about itself."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["changes"]
    format: Literal[1] = 1
    provenance: Annotated[dict[str, Any], Field(default_factory=dict)]


class ChangeDetector:
    """A change detector's file, loaded. Any thread may call it."""

    def __init__(self, model: ModelFile) -> None:
        """Load it on the CPU, for the caller's thread: a GPU would stall on each camera's shape."""
        blank = {INPUT_NAME: np.zeros((1, 6, STRIDE_PX, STRIDE_PX), np.uint8)}
        self._session, self.info = open_small_model(model, ChangeInfo, blank, Device.CPU, 1)

    def probabilities(self, now: Picture, earlier: Picture) -> Floats:
        """The probability of new smoke in each cell of `CELL_PX`, for two like RGB frames."""
        height, width = now.shape[:2]
        margins = (0, -height % STRIDE_PX, 0, -width % STRIDE_PX, cv2.BORDER_REFLECT)
        padded = (cv2.copyMakeBorder(view, *margins) for view in (now, earlier))
        planes = [plane for view in padded for plane in cv2.split(view)]
        cells: Floats = self._session.run(None, {INPUT_NAME: np.stack(planes)[None]})[0][0, 0]
        return cells[: -(-height // CELL_PX), : -(-width // CELL_PX)]

    def detect(self, now: Picture, earlier: Picture) -> list[Detection]:
        """The few likeliest places of new smoke, the best first."""
        cells = self.probabilities(now, earlier)
        count, numbers, boxes, _ = cv2.connectedComponentsWithStats(
            (cells > _LEAST_PROBABILITY).view(np.uint8)
        )
        found, scale = [], CELL_PX / np.array(now.shape[1::-1] * 2)
        for number in range(1, count):
            x, y, width, height = boxes[number, :4]
            x1, y1, x2, y2 = np.minimum((x, y, x + width, y + height) * scale, 1).tolist()
            score = float(np.sort(cells[numbers == number])[-_BEST_CELLS:].sum()) / _BEST_CELLS
            found.append(Detection("smoke", score, (x1, y1, x2, y2)))
        return sorted(found, key=lambda detection: -detection.score)[:_MOST_BOXES]
