"""The limits on a request's size."""

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_PICTURE_BYTES = 25_000_000
MAX_CSV_BYTES = 1_000_000
MAX_JSON_BYTES = 64_000


class LimitBody:
    """413 for a body over its route's limit, by its stated length if it has one."""

    def __init__(self, app: ASGIApp) -> None:
        self._files = {
            "/api/v1/detect": RequestBodyLimitMiddleware(app, MAX_PICTURE_BYTES),
            "/api/v1/cameras/import": RequestBodyLimitMiddleware(app, MAX_CSV_BYTES),
        }
        self._others = RequestBodyLimitMiddleware(app, MAX_JSON_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._files.get(scope["path"], self._others)(scope, receive, send)
