"""The check of a request's token or cookie, in front of every route."""

import zlib
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from plumewatch.api.roles import RouteRoles, is_open
from plumewatch.hub.auth.rate_limit import MAX_WRONG_TOKENS, WINDOW_S
from plumewatch.hub.auth.tokens import Caller
from plumewatch.hub.hub import Hub

BROWSER_PROTOCOL = "bearer"


def cookie_name(connection: HTTPConnection) -> str:
    """The session cookie's name, which depends on the host and port.

    Cookies know no ports, so two services on one machine would otherwise sign each other out.
    """
    return f"plumewatch_{zlib.crc32(connection.headers.get('host', '').encode()):08x}"


class RequireToken:
    """Middleware that finds the caller, and answers 401, 403 or 429 before a body is read."""

    def __init__(self, app: ASGIApp, hub: Hub, roles: RouteRoles) -> None:
        self._app, self._hub, self._roles = app, hub, roles

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if not is_open(scope["path"]):
            connection = HTTPConnection(scope)
            try:
                scope["user"] = self._authenticate(connection)
                await self._roles.check(connection)
            except HTTPException as refusal:
                body = {"detail": refusal.detail}
                answer = JSONResponse(body, refusal.status_code, refusal.headers)
        await answer(scope, receive, send)

    def _authenticate(self, connection: HTTPConnection) -> Caller:
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        offered = [token.strip()] if scheme.lower() == "bearer" and token.strip() else []
        # A browser cannot set a WebSocket's headers, but it can name its subprotocols.
        offered += connection.scope.get("subprotocols", [])[:2]
        caller = self._by_token(connection, offered) if offered else self._by_cookie(connection)
        if caller is None:
            detail = "the token is missing or wrong: send the header 'Authorization: Bearer TOKEN'"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        return caller

    def _by_token(self, connection: HTTPConnection, offered: list[str]) -> Caller | None:
        """The holder of one of the tokens. To sign in, a sign-in code will do too."""
        scope, host = connection.scope, connection.client.host if connection.client else ""
        caller = next(filter(None, map(self._hub.tokens.caller, offered)), None)
        if not caller and (scope.get("method"), scope["path"]) == ("POST", "/api/v1/session"):
            caller = self._hub.sessions.redeem(offered[0])
        if not self._hub.tokens.limit.admits(host, caller.id if caller else None):
            detail = f"over {MAX_WRONG_TOKENS} wrong tokens came from this address; wait a minute"
            raise HTTPException(429, detail, {"Retry-After": f"{WINDOW_S:.0f}"})
        return caller

    def _by_cookie(self, connection: HTTPConnection) -> Caller | None:
        """The cookie's holder. Wrong ones are not counted: a signed-out page locks nobody out."""
        caller = self._hub.sessions.caller(connection.cookies.get(cookie_name(connection), ""))
        if caller and not self._is_own_page(connection):
            detail = "this came from another site's page; behind a proxy, set --public-url"
            raise HTTPException(403, detail)
        return caller

    def _is_own_page(self, connection: HTTPConnection) -> bool:
        """Whether the console sent the request. SameSite also admits other ports and subdomains."""
        origin = connection.headers.get("origin")
        if origin is None:
            return connection.scope.get("method") in ("GET", "HEAD")
        hosts = (connection.headers.get("host", ""), urlsplit(self._hub.url).netloc)
        return origin.partition("://")[2].lower() in {host.lower() for host in hosts if host}
