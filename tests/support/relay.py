"""A relay in front of an RTSP server on loopback, which changes what the server sends."""

import itertools
import re
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from urllib.parse import urlsplit


@contextmanager
def relayed(url: str, *, first_track: bytes = b"", loses_one_in: int = 0) -> Iterator[str]:
    """Its own URL for the stream, with one more track described, or with RTP packets missing."""
    port = urlsplit(url).port

    def changed(server: BufferedReader) -> Iterator[bytes]:
        packets = itertools.count(1)
        while mark := server.peek(1)[:1]:
            if mark == b"$":
                head = server.read(4)
                packet = head + server.read(int.from_bytes(head[2:]))
                if not loses_one_in or next(packets) % loses_one_in:
                    yield packet
                continue
            head, body = b"".join(iter(lambda: server.readline().lstrip(), b"")), b""
            if length := re.search(rb"Content-Length: (\d+)", head):
                body = server.read(int(length[1])).replace(b"m=video", first_track + b"m=video")
                head = head.replace(length[0], b"Content-Length: %d" % len(body))
            yield head + b"\r\n" + body

    def ask(client: socket.socket, server: socket.socket) -> None:
        with suppress(OSError):
            while request := client.recv(4096):
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)

    class Link(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with (
                suppress(OSError),
                socket.create_connection(("127.0.0.1", port)) as server,
                server.makefile("rb") as replies,
            ):
                threading.Thread(target=ask, args=(self.request, server), daemon=True).start()
                for message in changed(replies):
                    self.request.sendall(message)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Link) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield url.replace(f":{port}/", f":{relay.server_address[1]}/")
        finally:
            relay.shutdown()
