"""`/api/v1/detect`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from plumewatch.api.parameters import TheHub
from plumewatch.errors import InputError
from plumewatch.vision.boxes import Detection

router = APIRouter(tags=["Pictures"])

_FILE = {"type": "string", "format": "binary"}
_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
        "application/octet-stream": {"schema": _FILE},
    },
}


class Detections(BaseModel):
    detections: list[Detection]


@router.post("/api/v1/detect", openapi_extra={"requestBody": _BODY})
async def detect(
    hub: TheHub,
    request: Request,
    min_score: Annotated[
        float | None, Query(ge=0, le=1, description="Default: the model's")
    ] = None,
) -> Detections:
    """Find smoke and fire in one picture: the body, or a form's file. No alert follows."""
    picture = await _uploaded(request)
    return Detections(detections=await run_in_threadpool(hub.detect, picture, min_score))


async def _uploaded(request: Request) -> bytes:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return await request.body()
    async with request.form(max_files=1) as form:
        for value in form.values():
            if isinstance(value, UploadFile):
                return await value.read()
    raise InputError("the form holds no file")
