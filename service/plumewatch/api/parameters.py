"""What several routers ask for."""

from typing import Annotated, Any

from fastapi import Depends, Query, Response
from starlette.requests import HTTPConnection

from plumewatch.hub.hub import Hub
from plumewatch.hub.tokens import Caller

DEFAULT_LIMIT = 100
MAX_NUMBER = 2**63 - 1


async def _hub(connection: HTTPConnection) -> Hub:
    hub: Hub = connection.app.state.hub
    return hub


async def _caller(connection: HTTPConnection) -> Caller:
    caller: Caller = connection.user
    return caller


Who = Annotated[Caller, Depends(_caller)]
TheHub = Annotated[Hub, Depends(_hub)]
Cursor = Annotated[int | None, Query(ge=0, le=MAX_NUMBER, description="A page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Jpeg(Response):
    media_type = "image/jpeg"

    def __init__(self, content: bytes, status_code: int = 200, **options: Any) -> None:
        super().__init__(content, status_code, {"Cache-Control": "no-store"}, **options)
