"""The token check. It stands in front of everything, so a new route is closed by default."""

import hmac

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

BROWSER_PROTOCOL = "bearer"
DOCS_FILES = "/docs/files"
_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})


class RequireToken:
    """Answers 401 before any routing, and before a body is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._admits(HTTPConnection(scope)):
            await self._app(scope, receive, send)
            return
        detail = "the token is missing or wrong: send the header 'Authorization: Bearer TOKEN'"
        refusal = JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        await refusal(scope, receive, send)

    def _admits(self, connection: HTTPConnection) -> bool:
        path = connection.scope["path"]
        if path in _OPEN_PATHS or path.startswith(f"{DOCS_FILES}/"):
            return True
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        offered = [token.strip()] if scheme.lower() == "bearer" else []
        # A browser cannot set a WebSocket's headers, but it can name its subprotocols.
        offered += connection.scope.get("subprotocols", [])[:2]
        return any(hmac.compare_digest(text.encode(), self._token) for text in offered)
