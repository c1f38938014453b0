"""A small RTSP camera on loopback, with the habits that no real server can be set to have."""

import base64
import itertools
import re
import socket
import socketserver
import ssl
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from plumewatch.cameras.streams import open_file

USERNAME, PASSWORD = "guard", "p@ss#1"
_LOGIN = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
_DESCRIPTION = (
    "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n"
    "a=rtpmap:96 H264/90000\r\na=control:video\r\n"
)
_FRAME_S = 0.04


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: dict[str, str]


@dataclass
class RtspCamera:
    """Plays a raw H.264 file of small pictures, from its start for each viewer."""

    clip: Path
    host: str = "127.0.0.1"
    locked: bool = False
    """It wants `USERNAME` and `PASSWORD`."""
    frees_after_s: float | None = None
    """It takes one connection, and the next only this long after that has closed."""
    tls: ssl.SSLContext | None = None
    instead: Callable[[Request], str | None] = lambda _: None
    """May give a status, with lines of headers, to a request that has passed the login."""
    more_headers: str = ""
    """Lines for the reply that holds its description."""
    requests: list[Request] = field(default_factory=list)
    refusals: int = 0
    """Of passwords."""

    def __enter__(self) -> Self:
        with open_file(self.clip, trusted=True) as stream:
            self._frames = [bytes(packet.data) for packet in stream.packets()]
        self._place = threading.Lock()
        accept = self._accept

        class Link(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                accept(self.request)

        self._server = socketserver.ThreadingTCPServer((self.host, 0), Link)
        self._server.daemon_threads = True
        self._server.socket.listen(64)
        scheme = "rtsps" if self.tls else "rtsp"
        self.url = f"{scheme}://{self.host}:{self._server.server_address[1]}/live"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _accept(self, link: socket.socket) -> None:
        if self.frees_after_s is not None and not self._place.acquire(blocking=False):
            return
        with (
            suppress(OSError),
            self.tls.wrap_socket(link, server_side=True) if self.tls else link as link,
        ):
            self._converse(link)
        if self.frees_after_s is not None:
            time.sleep(self.frees_after_s)
            self._place.release()

    def _converse(self, link: socket.socket) -> None:
        udp_port = None
        with link.makefile("r", newline="") as lines:
            while head := list(itertools.takewhile(str.strip, lines)):
                method, url, _ = head[0].split()
                request = Request(method, url, dict(h.strip().split(": ", 1) for h in head[1:]))
                self.requests.append(request)
                status, body = self._answer(request)
                link.sendall(
                    f"RTSP/1.0 {status}\r\nCSeq: {request.headers['CSeq']}\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
                if port := re.search(r"client_port=(\d+)", request.headers.get("Transport", "")):
                    udp_port = int(port[1])
                if method == "PLAY" and status.startswith("200"):
                    self._play(link, udp_port)
                    return

    def _answer(self, request: Request) -> tuple[str, str]:
        login = request.headers.get("Authorization")
        if self.locked and request.method != "OPTIONS" and login != _LOGIN:
            self.refusals += login is not None
            return '401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"', ""
        if status := self.instead(request):
            return status, ""
        if request.method == "SETUP":
            return f"200 OK\r\nSession: 1\r\nTransport: {request.headers['Transport']}", ""
        if request.method == "DESCRIBE":
            return f"200 OK\r\n{self.more_headers}".strip(), _DESCRIPTION
        return "200 OK", ""

    def _play(self, link: socket.socket, udp_port: int | None) -> None:
        """Until the viewer leaves. Each NAL unit must fit into one RTP packet."""
        sequence = itertools.count()
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            for number, frame in enumerate(itertools.cycle(self._frames)):
                units = re.split(b"\0?\0\0\1", frame)[1:]
                for place, unit in enumerate(units, 1):
                    kind, stamp = 96 | (place == len(units)) << 7, round(number * _FRAME_S * 90_000)
                    packet = struct.pack("!BBHII", 0x80, kind, next(sequence), stamp, 1) + unit
                    if udp_port:
                        udp.sendto(packet, (link.getpeername()[0], udp_port))
                    else:
                        link.sendall(struct.pack("!cBH", b"$", 0, len(packet)) + packet)
                link.settimeout(_FRAME_S)
                with suppress(TimeoutError):
                    if (said := link.recv(4096)).startswith(b"TEARDOWN") or not said:
                        return
