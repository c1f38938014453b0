"""The verifier: a second, much stronger network, which judges a crop of each candidate."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Picture
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.opinions import Opinion, logit_of, probability_of
from plumewatch.vision.pictures import resize
from plumewatch.vision.sessions import open_small_model

CROP_PX = 168
INPUT_NAME = "crops"
OUTPUT_NAMES = ("logits", "features")
# A crop's side is this many times its box's, plus this share of the picture's: a lamp or a cloud is
# told from a fire by what lies around it.
_BOX_SIDES = 1.6
_SURROUNDINGS = 0.1


class VerifierInfo(BaseModel):
    """What a verifier's ONNX file says about itself."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["verifier"]
    format: Literal[1] = 1
    weights: tuple[float, float, float]
    """The weights of the verifier's logit, the detector's logit and 1, in their joint logit."""
    provenance: Annotated[dict[str, Any], Field(default_factory=dict)]


def region_of(box: Box, height: int, width: int) -> Box:
    """The part of a picture that the verifier sees of a box: a square, as far as that fits."""
    x1, y1, x2, y2 = box
    longest_px = max((x2 - x1) * width, (y2 - y1) * height)
    side_px = _BOX_SIDES * longest_px + _SURROUNDINGS * max(height, width)
    across, down = min(side_px / width, 1.0), min(side_px / height, 1.0)
    left = min(max((x1 + x2 - across) / 2, 0.0), 1 - across)
    top = min(max((y1 + y2 - down) / 2, 0.0), 1 - down)
    return left, top, left + across, top + down


def cut(picture: Picture, box: Box) -> Picture:
    """The verifier's (`CROP_PX`, `CROP_PX`, 3) input for a box in an RGB picture."""
    part, _ = tiles.crop(picture, region_of(box, *picture.shape[:2]))
    return np.ascontiguousarray(resize(part, CROP_PX, CROP_PX))


class Verifier:
    """A verifier's file, loaded on a device. Any thread may call it."""

    def __init__(self, model: ModelFile, device: Device = Device.CPU, cores: int = 1) -> None:
        """Load it on the detector's `device`. Raises `ModelError` or `DeviceError`."""
        self.name = model.name
        blank = {INPUT_NAME: np.zeros((1, CROP_PX, CROP_PX, 3), np.uint8)}
        self._session, self.info = open_small_model(model, VerifierInfo, blank, device, cores)

    def judge(self, crops: Sequence[Picture]) -> list[Opinion]:
        """An opinion of each crop that `cut` has made."""
        logits, features = self._session.run(OUTPUT_NAMES, {INPUT_NAME: np.stack(crops)})
        if not np.isfinite(logits).all():
            raise ArithmeticError(f"{self.name} gives no numbers")
        return [Opinion(a, b, own) for (a, b), own in zip(logits.tolist(), features, strict=True)]

    def probability(self, opinion: Opinion, score: float) -> float:
        """The probability that a still picture's box with this score shows smoke or flame."""
        logit = np.dot(self.info.weights, (opinion.logit, logit_of(score), 1.0))
        return probability_of(float(logit))
