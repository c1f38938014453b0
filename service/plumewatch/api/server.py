"""Starting a hub, and serving its API on a port."""

import contextlib
import gc
import logging
import os
import re
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from plumewatch.api.app import create_app
from plumewatch.api.standby import standby_server
from plumewatch.errors import InputError
from plumewatch.files import write_atomically
from plumewatch.fleet.backend import MakeBackend
from plumewatch.fleet.link import in_background
from plumewatch.hub.auth.tokens import OWNER, SCRAPER, Caller, Role
from plumewatch.hub.hub import Hub
from plumewatch.hub.settings import ADDRESS_FILE, TOKEN_VARIABLE, Settings, checked_token
from plumewatch.hub.startup import open_hub
from plumewatch.net import guard_connections
from plumewatch.store.disk_queue import attempt

log = logging.getLogger(__name__)

_CLOSE_TIMEOUT_S = 1
_POLL_S = 0.1
_REMOVAL_TIMEOUT_S = 0.3
_WEBSOCKET_MAX_BYTES = 4096


@dataclass(frozen=True)
class Service:
    """A running hub with its HTTP server, which answers once `serve` is called."""

    hub: Hub
    owner: Caller
    interrupted: threading.Event
    """Set by SIGINT and SIGTERM."""
    server: uvicorn.Server = field(repr=False)
    listener: socket.socket = field(repr=False)

    def serve(self) -> None:
        """Answer requests until SIGINT or SIGTERM, or until another hub has taken over.

        It returns without a request that is still busy, since a thread cannot be interrupted.
        """
        _favour_alarms()
        # uvicorn would cancel such a request, log a traceback, and then wait for it after all.
        self.server.config.timeout_graceful_shutdown = None
        ended = in_background(partial(self.server.run, [self.listener]))
        while not (self.interrupted.is_set() or ended.done()):
            if self.hub.leadership_lost.wait(_POLL_S):
                break
        self.server.should_exit = True
        if wait([ended], _CLOSE_TIMEOUT_S).done:
            ended.result()
        else:
            log.warning("Stopping without waiting any longer for unanswered requests")


@contextlib.contextmanager
def open_service(settings: Settings, make_backend: MakeBackend | None = None) -> Iterator[Service]:
    """Take the port and start watching. All that can fail at the start fails here."""
    # A flag, since an exception could strike anywhere, even in the middle of starting a process.
    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    given = os.environ.get(TOKEN_VARIABLE)
    token = checked_token(given, TOKEN_VARIABLE) if given else None
    guard_connections()
    _check_tls(settings)
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        host, port = listener.getsockname()[:2]
        scheme = "https" if settings.tls_cert else "http"
        url = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        named_url = re.sub(r"(?<=//)(0\.0\.0\.0|\[::\])", socket.gethostname(), url)
        public_url = (settings.public_url or named_url).rstrip("/")
        with standby_server(listener, partial(_configure, settings)) as on_standby:
            hub = stack.enter_context(
                open_hub(settings, public_url, interrupted, make_backend, on_standby)
            )
        token_path = None if token else hub.folder.token_path
        token = token or checked_token(hub.folder.token(), str(token_path))
        owner = hub.tokens.accept(token, OWNER, Role.ADMIN)
        if file := settings.metrics_token_file:
            scraper = checked_token(file.read_text("utf-8-sig", "replace"), str(file))
            hub.tokens.accept(scraper, SCRAPER, Role.METRICS)
        stack.enter_context(_address_file(hub.folder.path / ADDRESS_FILE, url))
        log.info("Listening on %s, with the console at / and the API's docs at /docs", url)
        log.info("The API token is in %s", token_path or TOKEN_VARIABLE)
        server = uvicorn.Server(_configure(settings, create_app(hub)))
        yield Service(hub, owner, interrupted, server, listener)


def _favour_alarms() -> None:
    """Shorten an alarm's waits for the interpreter, which a large scrape holds for a second."""
    # An alert waits for the interpreter's lock after each of its dozens of reads and writes.
    sys.setswitchinterval(0.0005)
    # A full collection stops all threads. What is loaded by now stays, and need not be searched.
    gc.freeze()


def _configure(settings: Settings, app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        # Left at warnings, uvicorn logs no request: a client may put a secret into a URL.
        log_config=None,
        access_log=False,
        lifespan="off",
        # Or a client could choose the address under which its wrong tokens are counted.
        proxy_headers=False,
        timeout_graceful_shutdown=_CLOSE_TIMEOUT_S,
        # Each event would be compressed again for every subscriber.
        ws_per_message_deflate=False,
        ws_max_size=_WEBSOCKET_MAX_BYTES,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )


@contextlib.contextmanager
def _address_file(path: Path, url: str) -> Iterator[None]:
    """Keep the service's URL in a file for the command-line clients. A full disk is no error."""
    own = url.replace("//0.0.0.0", "//127.0.0.1").replace("[::]", "[::1]")
    with contextlib.suppress(OSError):
        write_atomically(path, f"{own}\n".encode(), 0o600)

    def remove() -> None:
        # A hub that has taken over has written its own.
        if path.read_text() == f"{own}\n":
            path.unlink()

    try:
        yield
    finally:
        attempt(remove, _REMOVAL_TIMEOUT_S)


def _check_tls(settings: Settings) -> None:
    if not settings.tls_cert:
        return
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password=lambda: "")
    except OSError as error:
        not_pem = "they are not a PEM certificate and its unencrypted key"
        cause = not_pem if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"--tls-cert and --tls-key cannot be used: {cause}") from None


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.host, settings.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        message = f"cannot listen on {host}:{port}: {cause}; see --host and --port"
        raise InputError(message) from None
    # Accepted sockets inherit this. asyncio sets it only on sockets that it has made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
