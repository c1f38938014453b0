"""The token check. It stands in front of everything, so a new route is for admins alone."""

import re
import time
from collections import OrderedDict
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from plumewatch.hub.tokens import Caller, Role, Tokens

BROWSER_PROTOCOL = "bearer"
DOCS_FILES = "/docs/files"
MAX_WRONG_TOKENS = 30
_WRONG_TOKENS_S = 60.0
_MAX_ADDRESSES = 10_000
_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})
_LESSER_ROLES = {
    r"GET /metrics": Role.METRICS,
    r"GET /api/v1/(stats|events|cameras|alerts)(/.*)?": Role.VIEWER,
    r"PATCH /api/v1/alerts/[^/]+": Role.OPERATOR,
    # The route itself lets an operator change nothing but the snooze.
    r"PATCH /api/v1/cameras/[^/]+": Role.OPERATOR,
    r"POST /api/v1/(detect|cameras/[^/]+/accept-view)": Role.OPERATOR,
}


@dataclass
class _Address:
    wrong: int = 0
    counted_from: float = 0.0
    known: set[str] = field(default_factory=set)
    """The tokens that have worked from there. A guesser beside them does not lock them out."""


class RequireToken:
    """Answers 401, 403 and 429 before any routing, and before a body is read."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens
        self._addresses: OrderedDict[str, _Address] = OrderedDict()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        is_open = path in _OPEN_PATHS or path.startswith(f"{DOCS_FILES}/")
        refusal = None if is_open else self._refusal(HTTPConnection(scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, connection: HTTPConnection) -> JSONResponse | None:
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        offered = [token.strip()] if scheme.lower() == "bearer" and token.strip() else []
        # A browser cannot set a WebSocket's headers, but it can name its subprotocols.
        offered += connection.scope.get("subprotocols", [])[:2]
        caller = next(filter(None, map(self._tokens.caller, offered)), None)
        if offered and self._is_guessing(connection, caller):
            detail = f"over {MAX_WRONG_TOKENS} wrong tokens came from this address; wait a minute"
            return JSONResponse({"detail": detail}, 429, {"Retry-After": f"{_WRONG_TOKENS_S:.0f}"})
        if caller is None:
            detail = "the token is missing or wrong: send the header 'Authorization: Bearer TOKEN'"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        request = f"{connection.scope.get('method', 'GET')} {connection.scope['path']}"
        needed = next(
            (role for rule, role in _LESSER_ROLES.items() if re.fullmatch(rule, request)),
            Role.ADMIN,
        )
        if not caller.role.covers(needed):
            return JSONResponse({"detail": f"this needs the role {needed}"}, 403)
        connection.scope["user"] = caller
        return None

    def _is_guessing(self, connection: HTTPConnection, caller: Caller | None) -> bool:
        host = connection.client.host if connection.client else ""
        address = self._addresses.setdefault(host, _Address())
        self._addresses.move_to_end(host)
        if len(self._addresses) > _MAX_ADDRESSES:
            self._addresses.popitem(last=False)
        if time.monotonic() - address.counted_from > _WRONG_TOKENS_S:
            address.wrong, address.counted_from = 0, time.monotonic()
        if address.wrong >= MAX_WRONG_TOKENS:
            return caller is None or caller.id not in address.known
        if caller:
            address.known.add(caller.id)
        else:
            address.wrong += 1
        return False
