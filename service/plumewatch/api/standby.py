"""What a hub answers while another holds the database."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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


@contextmanager
def standby_server(
    listener: socket.socket, configure: Callable[[ASGIApp], uvicorn.Config]
) -> Iterator[Callable[[], None]]:
    """Give the function that starts a standby's server, which then runs until the block ends.

    `/healthz` passes, lest the standby be restarted, and all else is 503.
    """
    server = uvicorn.Server(configure(_answer))
    thread = threading.Thread(target=lambda: server.run([listener.dup()]), daemon=True)

    def start_once() -> None:
        if thread.ident is None:
            log.info("On standby: another hub holds the database, or did a moment ago")
            thread.start()

    try:
        yield start_once
    finally:
        server.should_exit = True
        if thread.is_alive():
            thread.join()
