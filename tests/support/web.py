"""An HTTP server on loopback that plays a receiver, a relay or a camera."""

import contextlib
import json
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from tests.support.network import free_port


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict[str, str]
    body: bytes
    status: int
    at: float


class Web:
    """Leaving and entering it again is an outage. `answer` gives a status, or answers itself."""

    def __init__(
        self, answer: Callable[[BaseHTTPRequestHandler, bytes], int | None] = lambda *_: 200
    ) -> None:
        self.port, self.answer = free_port(), answer
        self.url = f"http://127.0.0.1:{self.port}"
        self.calls: list[Call] = []

    def events(self, path: str = "/") -> list[dict[str, Any]]:
        """The bodies that it has accepted."""
        return [json.loads(c.body) for c in self.calls if c.status == 200 and c.path == path]

    def __enter__(self) -> Self:
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                with contextlib.suppress(OSError):
                    length = int(self.headers.get("content-length", 0))
                    if len(body := self.rfile.read(length)) < length:
                        return
                    status, headers = (
                        web.answer(self, body),
                        {k.lower(): v for k, v in self.headers.items()},
                    )
                    web.calls.append(Call(self.path, headers, body, status or 0, time.monotonic()))
                    if status:
                        begin(self, status)

            do_POST = do_GET

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


def begin(request: BaseHTTPRequestHandler, status: int, **headers: str) -> None:
    """Send a reply's head."""
    request.send_response(status)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()


def drip(request: socketserver.StreamRequestHandler, first: bytes, again: bytes) -> None:
    """Send the beginning of a reply, and then a little more of it until the client hangs up."""
    request.wfile.write(first)
    while True:
        time.sleep(0.05)
        request.wfile.write(again)


@contextlib.contextmanager
def dripping(first: bytes, again: bytes) -> Iterator[tuple[str, threading.Event]]:
    """A server of any protocol that only drips: its address, and whether a client has hung up."""
    hung_up = threading.Event()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(OSError):
                drip(self, first, again)
            hung_up.set()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", hung_up
        finally:
            server.shutdown()
