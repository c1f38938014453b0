"""The token check. It stands in front of everything, so a new route is for admins alone."""

import re
import time
import zlib
from collections import OrderedDict
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from plumewatch.api.console import CONSOLE_FILES
from plumewatch.hub.auth.tokens import Caller, Role
from plumewatch.hub.hub import Hub

BROWSER_PROTOCOL = "bearer"
DOCS_FILES = "/docs/files"
MAX_WRONG_TOKENS = 30
_WRONG_TOKENS_S = 60.0
_MAX_ADDRESSES = 10_000
_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})
_LESSER_ROLES = {
    r"GET /metrics": Role.METRICS,
    r"GET /api/v1/((stats|events|cameras|alerts|scenes|nodes)(/.*)?|alerts\.csv)": Role.VIEWER,
    r"GET /api/v1/(held-back|look-alikes)(/.*)?": Role.VIEWER,
    r"\w+ /api/v1/session(/link)?": Role.VIEWER,
    r"PATCH /api/v1/alerts/[^/]+": Role.OPERATOR,
    # The route itself lets an operator change nothing but the snooze.
    r"PATCH /api/v1/cameras/[^/]+": Role.OPERATOR,
    r"POST /api/v1/(detect|scenes|cameras/[^/]+/accept-view)": Role.OPERATOR,
}


def cookie_name(connection: HTTPConnection) -> str:
    """Cookies know no ports, so two services on one machine would sign each other out."""
    return f"plumewatch_{zlib.crc32(connection.headers.get('host', '').encode()):08x}"


@dataclass
class _Address:
    wrong: int = 0
    counted_from: float = 0.0
    known: set[str] = field(default_factory=set)
    """The tokens that have worked from there. A guesser beside them does not lock them out."""


class RequireToken:
    """Answers 401, 403 and 429 before any routing, and before a body is read."""

    def __init__(self, app: ASGIApp, hub: Hub) -> None:
        self._app, self._hub = app, hub
        self._addresses: OrderedDict[str, _Address] = OrderedDict()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        is_open = path in _OPEN_PATHS or path.startswith((f"{DOCS_FILES}/", f"{CONSOLE_FILES}/"))
        refusal = None if is_open else self._refusal(HTTPConnection(scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, connection: HTTPConnection) -> JSONResponse | None:
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        offered = [token.strip()] if scheme.lower() == "bearer" and token.strip() else []
        # A browser cannot set a WebSocket's headers, but it can name its subprotocols.
        offered += connection.scope.get("subprotocols", [])[:2]
        request = f"{connection.scope.get('method', 'GET')} {connection.scope['path']}"
        caller = next(filter(None, map(self._hub.tokens.caller, offered)), None)
        if not offered:
            # A cookie is not guessed at, and a page that was signed out must lock nobody out.
            caller = self._hub.sessions.caller(connection.cookies.get(cookie_name(connection), ""))
            if caller and not self._is_own_page(connection):
                detail = "this came from another site's page; behind a proxy, set --public-url"
                return JSONResponse({"detail": detail}, 403)
        elif not caller and request == "POST /api/v1/session":
            caller = self._hub.sessions.redeem(offered[0])
        if offered and self._is_guessing(connection, caller):
            detail = f"over {MAX_WRONG_TOKENS} wrong tokens came from this address; wait a minute"
            return JSONResponse({"detail": detail}, 429, {"Retry-After": f"{_WRONG_TOKENS_S:.0f}"})
        if caller is None:
            detail = "the token is missing or wrong: send the header 'Authorization: Bearer TOKEN'"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        needed = next(
            (role for rule, role in _LESSER_ROLES.items() if re.fullmatch(rule, request)),
            Role.ADMIN,
        )
        if not caller.role.covers(needed):
            return JSONResponse({"detail": f"this needs the role {needed}"}, 403)
        connection.scope["user"] = caller
        return None

    def _is_own_page(self, connection: HTTPConnection) -> bool:
        """SameSite lets a page on another port or subdomain send the cookie, so this is checked."""
        origin = connection.headers.get("origin")
        if origin is None:
            return connection.scope.get("method") in ("GET", "HEAD")
        hosts = (connection.headers.get("host", ""), urlsplit(self._hub.url).netloc)
        return origin.partition("://")[2].lower() in {host.lower() for host in hosts if host}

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
