"""What a hub answers while another holds the database."""

import logging
import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

log = logging.getLogger(__name__)


async def _answer(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http" and scope["path"] == "/healthz":
        reply = JSONResponse({"status": "standby"})
    else:
        reply = JSONResponse({"detail": "this hub is on standby: another one is in charge"}, 503)
    # A proxy's kept connection would otherwise be cut at the takeover, in mid-request.
    reply.headers["Connection"] = "close"
    await reply(scope, receive, send)


class Standby:
    """A standby's server: `/healthz` passes, lest it be restarted, and all else is 503."""

    def __init__(
        self, listener: socket.socket, configure: Callable[[ASGIApp], uvicorn.Config]
    ) -> None:
        self._listener, self._configure = listener, configure
        self._running: tuple[uvicorn.Server, threading.Thread] | None = None

    def begin(self) -> None:
        """Start answering, unless it does already."""
        if not self._running:
            log.info("On standby: another hub holds the database, or did a moment ago")
            server = uvicorn.Server(self._configure(_answer))
            thread = threading.Thread(
                target=server.run, args=([self._listener.dup()],), daemon=True
            )
            self._running = server, thread
            thread.start()

    def close(self) -> None:
        if self._running:
            self._running[0].should_exit = True
            self._running[1].join()
            self._running = None
