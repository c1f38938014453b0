"""The parameters and dependencies that several routers share."""

from typing import Annotated

from fastapi import Depends, Query, Request, Response
from starlette.datastructures import UploadFile
from starlette.requests import HTTPConnection

from plumewatch.errors import InputError
from plumewatch.hub.auth.tokens import Caller
from plumewatch.hub.hub import Hub

DEFAULT_LIMIT = 100
MAX_NUMBER = 2**63 - 1


async def _hub(connection: HTTPConnection) -> Hub:
    hub: Hub = connection.app.state.hub
    return hub


async def _caller(connection: HTTPConnection) -> Caller:
    caller: Caller = connection.user
    return caller


async def _upload(request: Request) -> bytes:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return await request.body()
    async with request.form(max_files=1) as form:
        for value in form.values():
            if isinstance(value, UploadFile):
                return await value.read()
    raise InputError("the form holds no file")


_FILE = {"type": "string", "format": "binary"}
_BODIES = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
    "application/octet-stream": {"schema": _FILE},
}
TAKES_UPLOAD = {"requestBody": {"required": True, "content": _BODIES}}
"""The `openapi_extra` of a route with an `Upload`."""
Upload = Annotated[bytes, Depends(_upload)]
"""An uploaded file's bytes: the request's body, or the file in its form."""
Who = Annotated[Caller, Depends(_caller)]
"""The caller whose token or cookie came with the request."""
TheHub = Annotated[Hub, Depends(_hub)]
PageCursor = Annotated[int | None, Query(ge=0, le=MAX_NUMBER, description="A page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Jpeg(Response):
    media_type = "image/jpeg"
