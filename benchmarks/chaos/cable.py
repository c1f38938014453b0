"""A TCP link on loopback that can be cut or silenced, and that can bend a camera's clock."""

import contextlib
import re
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from io import BufferedReader
from typing import Literal, Self

from tests.support.network import free_port

TamperKind = Literal["cut", "silent", "no video"]


class Cable:
    """It leads from its own `port` to the server's."""

    def __init__(self, server_port: int) -> None:
        self.port, self._server_port = free_port(), server_port
        self._trouble: TamperKind | None = None
        self._clients: set[socket.socket] = set()

    def __enter__(self) -> Self:
        cable = self

        class Link(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                cable._carry(self.request)

        self._listener = socketserver.ThreadingTCPServer(("127.0.0.1", self.port), Link)
        self._listener.daemon_threads = True
        threading.Thread(target=self._listener.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        threading.Thread(target=self._listener.shutdown, daemon=True).start()

    @property
    def is_in_use(self) -> bool:
        return bool(self._clients)

    @contextlib.contextmanager
    def troubled(self, trouble: TamperKind) -> Iterator[None]:
        """A `silent` one holds back all that the server sends, and keeps its connections."""
        self._trouble = trouble
        for client in self._clients.copy() if trouble == "cut" else ():
            _hang_up(client)
        try:
            yield
        finally:
            self._trouble = None

    def _carry(self, client: socket.socket) -> None:
        if self._trouble == "cut":
            return
        self._clients.add(client)
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._server_port)) as server,
            server.makefile("rb") as replies,
        ):
            threading.Thread(target=_pass_on, args=(client, server), daemon=True).start()
            for message in self._messages(replies):
                while self._trouble == "silent":
                    time.sleep(0.1)
                client.sendall(message)
        self._clients.discard(client)

    def _messages(self, server: BufferedReader) -> Iterator[bytes]:
        return iter(server.read1, b"")


class CameraCable(Cable):
    """For RTSP with its video interleaved."""

    clock_rate = 1.0
    """How fast the timestamps run, against real time."""
    video_at = 0.0
    """When video last went through."""

    def _messages(self, server: BufferedReader) -> Iterator[bytes]:
        previous, bent = None, 0.0
        while mark := server.peek(1)[:1]:
            if mark != b"$":
                head = b"".join(iter(lambda: server.readline().lstrip(), b""))
                length = re.search(rb"Content-Length: (\d+)", head)
                yield head + b"\r\n" + (server.read(int(length[1])) if length else b"")
                continue
            head = server.read(4)
            packet = server.read(int.from_bytes(head[2:]))
            # The other channel has RTCP, whose reports would give the true clock away.
            if head[1:2] == b"\0":
                stamp = int.from_bytes(packet[4:8])
                bent += self.clock_rate * ((stamp - (previous or stamp)) % 2**32)
                previous = stamp
                if self._trouble != "no video":
                    yield head + packet[:4] + (round(bent) % 2**32).to_bytes(4) + packet[8:]
                    self.video_at = time.monotonic()


def _pass_on(client: socket.socket, server: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while request := client.recv(65536):
            server.sendall(request)
    _hang_up(server)


def _hang_up(link: socket.socket) -> None:
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
