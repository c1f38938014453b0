"""Serving the console, and the headers that tell a browser what to allow."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

CONSOLE_FILES = "/console"

_FOLDER = Path(__file__).parents[1] / "console"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
# Swagger UI starts from an inline script.
_DOCS_POLICY = "default-src 'self' 'unsafe-inline' data: blob:; frame-ancestors 'none'"


def add_console(app: FastAPI) -> None:
    """Serve the console's page at `/`, and its files."""
    app.add_api_route("/", lambda: FileResponse(_FOLDER / "index.html"), include_in_schema=False)
    app.mount(CONSOLE_FILES, StaticFiles(directory=_FOLDER))


class SecurityHeaders:
    """Middleware whose headers bar other pages from framing or embedding, and stale caches."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _DOCS_POLICY if path == "/docs" else _POLICY
                headers["Cross-Origin-Resource-Policy"] = "same-origin"
                headers["Referrer-Policy"] = "same-origin"
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Cache-Control"] = "no-store" if path.startswith("/api/") else "no-cache"
            await send(message)

        await self._app(scope, receive, send_with_headers)
