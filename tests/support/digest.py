"""A digest login of any algorithm, in front of an RTSP server on loopback."""

import hashlib
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from urllib.parse import urlsplit
from urllib.request import parse_http_list, parse_keqv_list

USERNAME, PASSWORD = "guard", "p@ss#1"
_REALM, _NONCE = "camera", "0123456789abcdef"


@contextmanager
def behind_digest(url: str, *algorithms: str) -> Iterator[str]:
    """Its own URL for the stream. It offers each algorithm, such as `SHA-256`, in this order."""
    port = urlsplit(url).port
    challenges = "".join(
        f'WWW-Authenticate: Digest realm="{_REALM}", nonce="{_NONCE}", algorithm="{name}"\r\n'
        for name in algorithms
    )

    def answer(server: socket.socket, client: socket.socket) -> None:
        with suppress(OSError):
            while data := server.recv(65_536):
                client.sendall(data)

    class Link(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError), self.request.makefile("rb") as requests:
                if head := self.await_login(requests):
                    with socket.create_connection(("127.0.0.1", port)) as server:
                        links = (server, self.request)
                        threading.Thread(target=answer, args=links, daemon=True).start()
                        server.sendall(f"{head}\r\n".encode())
                        while data := requests.read1():
                            server.sendall(data)
                        server.shutdown(socket.SHUT_RDWR)

        def await_login(self, requests: BufferedReader) -> str | None:
            while head := b"".join(iter(lambda: requests.readline().lstrip(), b"")).decode():
                first, *lines = head.splitlines()
                headers = dict(line.split(": ", 1) for line in lines)
                if _is_right(first.split()[0], headers.get("Authorization", ""), algorithms):
                    return head
                refusal = f"RTSP/1.0 401 Unauthorized\r\nCSeq: {headers['CSeq']}\r\n{challenges}"
                self.request.sendall(f"{refusal}\r\n".encode())
            return None

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Link) as gate:
        gate.daemon_threads = True
        threading.Thread(target=gate.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield url.replace(f":{port}/", f":{gate.server_address[1]}/")
        finally:
            gate.shutdown()


def _is_right(method: str, authorization: str, algorithms: tuple[str, ...]) -> bool:
    """As in RFC 7616, without `qop`."""
    if not authorization.startswith("Digest "):
        return False
    given = parse_keqv_list(parse_http_list(authorization.removeprefix("Digest ")))
    algorithm = given.get("algorithm", "MD5")

    def digest(*parts: str) -> str:
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    return algorithm in algorithms and given["response"] == digest(
        digest(USERNAME, _REALM, PASSWORD), _NONCE, digest(method, given["uri"])
    )
