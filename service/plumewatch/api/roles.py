"""The role that a route needs, which it declares as `dependencies=[VIEWER]` or the like."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from fastapi import Depends, FastAPI, HTTPException
from fastapi.routing import RouteContext, iter_route_contexts
from starlette.requests import HTTPConnection
from starlette.routing import Match

from plumewatch.api.console import CONSOLE_FILES
from plumewatch.hub.auth.tokens import Role

DOCS_FILES = "/docs/files"
_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})


@dataclass(frozen=True)
class RequireRole:
    """The dependency that refuses a caller who has neither this role nor a higher one."""

    role: Role

    async def __call__(self, connection: HTTPConnection) -> None:
        if not connection.user.role.covers(self.role):
            raise HTTPException(403, f"this needs the role {self.role}")


METRICS = Depends(RequireRole(Role.METRICS))
VIEWER = Depends(RequireRole(Role.VIEWER))
OPERATOR = Depends(RequireRole(Role.OPERATOR))
ADMIN = Depends(RequireRole(Role.ADMIN))


def is_open(path: str) -> bool:
    """Whether a path needs no token: the probes, and the files of the console and the docs."""
    return path in _OPEN_PATHS or f"{path}/".startswith((f"{DOCS_FILES}/", f"{CONSOLE_FILES}/"))


class RouteRoles:
    """The role of each of an app's routes. A route that is not open must declare exactly one."""

    def __init__(self, app: FastAPI) -> None:
        routes = [r for r in iter_route_contexts(app.routes) if not is_open(r.path or "?")]
        self._required = [(route, _declared_by(route)) for route in routes]
        self._plain_openapi = app.openapi
        app.openapi = cache(self._openapi)  # type: ignore[method-assign]

    async def check(self, connection: HTTPConnection) -> None:
        """Run the route's dependency ahead of FastAPI, which would read the body first.

        A request that matches no route needs an admin.
        """
        # With a slash at its end, the router redirects to the route.
        scope = {**connection.scope, "path": connection.scope["path"].rstrip("/")}
        found = (each for route, each in self._required if route.matches(scope)[0] is Match.FULL)
        await next(found, RequireRole(Role.ADMIN))(connection)

    def _openapi(self) -> dict[str, Any]:
        """The app's OpenAPI document, with the role in each operation's description."""
        document = self._plain_openapi()
        for route, required in self._required:
            note = f"Needs the role `{required.role}`."
            for method, operation in document["paths"].get(route.path_format, {}).items():
                if method.upper() in (route.methods or ()):
                    operation["description"] = f"{route.description}\n\n{note}".lstrip()
        return document


def _declared_by(route: RouteContext) -> RequireRole:
    dependencies = [each.dependency for each in getattr(route, "dependencies", ())]
    declared = [each for each in dependencies if isinstance(each, RequireRole)]
    if len(declared) != 1:
        raise TypeError(f"the route {route.name} at {route.path} must declare exactly one role")
    return declared[0]
