"""`/api/v1/detect`."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from plumewatch.api.parameters import TAKES_UPLOAD, TheHub, Upload
from plumewatch.vision.boxes import Detection

router = APIRouter(tags=["Pictures"])


class Detections(BaseModel):
    detections: list[Detection]


@router.post("/api/v1/detect", openapi_extra=TAKES_UPLOAD)
def detect(
    hub: TheHub,
    picture: Upload,
    min_score: Annotated[
        float | None, Query(ge=0, le=1, description="Default: the model's")
    ] = None,
) -> Detections:
    """Find smoke and fire in one picture: the body, or a form's file. No alert follows."""
    return Detections(detections=hub.detect(picture, min_score))
