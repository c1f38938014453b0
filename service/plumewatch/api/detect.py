"""`/api/v1/detect`."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from plumewatch.api.parameters import TAKES_UPLOAD, TheHub, Upload
from plumewatch.records import Record
from plumewatch.vision.boxes import Box

router = APIRouter(tags=["Pictures"])


class Detection(Record):
    label: str
    score: float
    box: Box
    """`[x1, y1, x2, y2]` in 0..1 of the picture."""
    verified: float | None = None
    """That it shows smoke or flame, in 0..1, by the detector and the verifier together.

    Only the three best boxes have this field, and only if the verifier answers.
    """
    frame: int | None = None
    """From 1. Only an animation's boxes have this field, and those of a file with pages."""


class Detections(BaseModel):
    detections: list[Detection]


@router.post("/api/v1/detect", openapi_extra=TAKES_UPLOAD, response_model_exclude_none=True)
def detect(
    hub: TheHub,
    picture: Upload,
    min_score: Annotated[
        float | None, Query(ge=0, le=1, description="Default: the model's")
    ] = None,
) -> Detections:
    """Find smoke and fire in one picture: the body, or a form's file. No alert follows.

    Of an animation, up to 100 frames long, it gives each label's boxes in that label's best frame.
    """
    found = hub.detect(picture, min_score)
    return Detections(detections=[Detection.model_validate(each) for each in found])
