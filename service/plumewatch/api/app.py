"""The application: its routers, and what stands in front of them."""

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
    deleting,
    detect,
    events,
    held_back,
    look_alikes,
    nodes,
    scenes,
    session,
    status,
)
from plumewatch.api.auth import DOCS_FILES, RequireToken
from plumewatch.api.console import GuardBrowsers, add_console
from plumewatch.api.limits import LimitBody
from plumewatch.api.refusals import Refusal, handle_refusals
from plumewatch.hub.hub import Hub

_DESCRIPTION = """
Smoke and fire detection for ordinary cameras. Press **Authorize**, and paste the token.

Events come on the WebSocket `/api/v1/events?since=SEQ`, as `{"seq", "type", "time", "data"}`.
"""
_REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Refusal, "description": "Refused"}}


def create_app(hub: Hub) -> FastAPI:
    app = FastAPIOffline(
        title="Plumewatch",
        version=__version__,
        description=_DESCRIPTION,
        redoc_url=None,
        static_url=DOCS_FILES,
        # Swagger UI would otherwise show the page's address to an online validator.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.hub, app.state.sockets = hub, events.Sockets()
    hub.tokens.on_revoked = app.state.sockets.close_all_of
    # This only tells the docs about the token; `RequireToken` checks it.
    documented = [Depends(HTTPBearer(auto_error=False))]
    about_alarms = (cameras, alerts, deleting, held_back, look_alikes, channels, detect, scenes)
    for routes in (*about_alarms, nodes, access, session, status):
        app.include_router(routes.router, dependencies=documented, responses=_REFUSALS)
    app.include_router(status.probes)
    app.include_router(events.router)
    add_console(app)
    handle_refusals(app)
    app.add_middleware(LimitBody)
    app.add_middleware(RequireToken, hub=hub)
    app.add_middleware(GuardBrowsers)
    return app
