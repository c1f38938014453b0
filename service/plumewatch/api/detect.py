"""`/api/v1/detect`."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from plumewatch.api.parameters import TAKES_UPLOAD, TheHub, Upload
from plumewatch.api.roles import OPERATOR
from plumewatch.records import Record
from plumewatch.vision.boxes import Box

router = APIRouter(tags=["Pictures"])

_MAX_PICTURE_BYTES = 25_000_000

MinScore = Annotated[float | None, Query(ge=0, le=1, description="Default: the model's")]


class DetectedBox(Record):
    """A box of smoke or fire in a picture."""

    label: str
    score: float
    box: Box
    """The box as `[x1, y1, x2, y2]` in 0..1 of the picture."""
    verified: float | None = None
    """The probability that it shows smoke or flame, by the detector and the verifier together.

    Only the three best boxes have this field, and only if the verifier answers.
    """
    frame: int | None = None
    """The frame's or page's number, from 1. Only an animation or a file with pages has it."""


class Detections(BaseModel):
    """All that was found in a picture."""

    detections: list[DetectedBox]


@router.post(
    "/api/v1/detect",
    dependencies=[OPERATOR],
    openapi_extra=TAKES_UPLOAD,
    max_body_size=_MAX_PICTURE_BYTES,
    response_model_exclude_none=True,
)
def detect(hub: TheHub, picture: Upload, min_score: MinScore = None) -> Detections:
    """Find smoke and fire in one picture: the body, or a form's file. No alert follows.

    Of an animation, up to 100 frames long, it gives each label's boxes in that label's best frame.
    """
    found = hub.inspector.detect(picture, min_score)
    return Detections(detections=[DetectedBox.model_validate(each) for each in found])
