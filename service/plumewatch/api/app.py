"""The application: its routers and its middleware."""

from typing import Any

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from plumewatch import __version__
from plumewatch.api import (
    access,
    alerts,
    cameras,
    channels,
    detect,
    events,
    nodes,
    scenes,
    session,
    status,
    verifier,
)
from plumewatch.api.auth import RequireToken
from plumewatch.api.console import SecurityHeaders, add_console
from plumewatch.api.refusals import Refusal, handle_refusals
from plumewatch.api.roles import DOCS_FILES, RouteRoles
from plumewatch.hub.hub import Hub

_DESCRIPTION = """
Smoke and fire detection for ordinary cameras. Press **Authorize**, and paste the token.

Events come on the WebSocket `/api/v1/events?since=SEQ`, as `{"seq", "type", "time", "data"}`.
"""
_MAX_JSON_BYTES = 64_000
"""The limit on the body of every request whose route sets no other.

It is the routers', since the app's own would answer 413 in place of 401 and 403.
"""
_REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Refusal, "description": "Refused"}}


def create_app(hub: Hub) -> FastAPI:
    """The REST API, the WebSocket and the console of a hub."""
    app = FastAPIOffline(
        title="Plumewatch",
        version=__version__,
        description=_DESCRIPTION,
        redoc_url=None,
        static_url=DOCS_FILES,
        swagger_ui_oauth2_redirect_url=f"{DOCS_FILES}/oauth2-redirect",
        # Swagger UI would otherwise show the page's address to an online validator.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.hub, app.state.sockets = hub, events.Sockets()
    hub.tokens.on_revoked = app.state.sockets.close_all_of
    # This only tells the docs about the token; `RequireToken` checks it.
    documented = [Depends(HTTPBearer(auto_error=False))]
    modules = (cameras, alerts, verifier, channels, detect, scenes, nodes, access, session, status)
    for module in modules:
        app.include_router(
            module.router,
            dependencies=documented,
            responses=_REFUSALS,
            max_body_size=_MAX_JSON_BYTES,
        )
    app.include_router(status.probes)
    app.include_router(events.router)
    add_console(app)
    handle_refusals(app)
    app.add_middleware(RequireToken, hub=hub, roles=RouteRoles(app))
    app.add_middleware(SecurityHeaders)
    return app
