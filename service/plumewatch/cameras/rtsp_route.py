"""Finding where an RTSP camera's stream really is, and over which transport it comes.

FFmpeg follows any redirect, to wherever it leads, and no option stops that. So all the requests
that a camera can redirect (OPTIONS, DESCRIBE and SETUP) are first made from here.
"""

import contextlib
import io
import itertools
import random
import re
import socket
import time
from dataclasses import dataclass, replace
from email.message import Message
from email.parser import HeaderParser
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from plumewatch import net
from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import Reason, StreamError, cannot_connect, refusal, unreachable
from plumewatch.cameras.library import USER_AGENT
from plumewatch.cameras.redirects import MAX_REDIRECTS, redirected, too_many_redirects
from plumewatch.cameras.retry import Turn, once_free
from plumewatch.cameras.rtsp_login import Signer, answer_challenge
from plumewatch.cameras.source import Source, Transport
from plumewatch.cameras.streams import READ_TIMEOUT_S

_MAX_REPLY_BYTES = 65_536
# Not every camera answers a TEARDOWN.
_LEAVING_S = 0.5
_HEADER = re.compile(rb"[\w-]+:")
_OK = 200
_UNAUTHORIZED = 401
_FORBIDDEN = 403
# These say nothing of the transport: the camera has too many viewers.
_BUSY = (453, 503)


@dataclass(frozen=True)
class _Reply:
    status: int
    headers: Message
    body: str


class _RedirectError(Exception):
    def __init__(self, target: Address) -> None:
        self.target = target


def find_route(source: Source, turn: Turn) -> Source:
    """The source with the address and the transport at which its camera is ready to play."""
    route = source
    for redirects in range(MAX_REDIRECTS + 1):
        try:
            # A redirect may lead back to a camera that has yet to free its only connection.
            negotiate = partial(_negotiate, route, turn)
            return once_free(negotiate) if redirects else negotiate()
        except _RedirectError as redirect:
            if route.address.is_secure > redirect.target.is_secure:
                raise unreachable(route.address, "redirects from rtsps to plain rtsp") from None
            route = replace(route, address=redirect.target)
    raise too_many_redirects(source.address)


def _negotiate(source: Source, turn: Turn) -> Source:
    try:
        with _connect(source) as link:
            dialogue = _Dialogue(link, source.address, turn)
            dialogue.require("OPTIONS", dialogue.url)
            description = dialogue.require("DESCRIBE", dialogue.url, Accept="application/sdp")
            base = description.headers.get("content-base", dialogue.url)
            track = _video_track(description.body, base)
            return replace(source, transport=_set_up(dialogue, source, base, track))
    except (OSError, UnicodeError) as error:
        raise cannot_connect(source.address, net.explain(error)) from None


def _connect(source: Source) -> socket.socket:
    name, port = source.address.endpoint
    # FFmpeg may choose another of the name's addresses than Python does.
    for *_, found in socket.getaddrinfo(name, port):
        net.check_connection("socket.connect", (None, found))
    tls = source.tls() if source.address.is_secure else None
    link = socket.create_connection((name, port), READ_TIMEOUT_S)
    return tls.wrap_socket(link, server_hostname=name) if tls else link


def _video_track(description: str, base: str) -> str:
    """The URL of the first video track of a session description."""
    session, *tracks = re.split(r"^m=", description, flags=re.M)
    video = next((track for track in tracks if track.startswith("video")), None)
    if video is None:
        raise StreamError(Reason.NO_VIDEO, "its stream has no video")
    url = base
    for section in (session, video):
        control = re.search(r"^a=control:[ \t]*(\S+)", section, re.M)
        if control and "://" in control[1]:
            url = control[1]
        elif control and section is video:
            url = f"{url.removesuffix('/')}/{control[1]}"
    return url


def _set_up(dialogue: "_Dialogue", source: Source, base: str, track: str) -> Transport:
    """The source's own transport if the camera takes it, or else the other one."""
    # Nothing is played, so no port needs to be open.
    port = random.randrange(10_000, 60_000, 2)
    offers = {
        Transport.TCP: "RTP/AVP/TCP;unicast;interleaved=0-1",
        Transport.UDP: f"RTP/AVP/UDP;unicast;client_port={port}-{port + 1}",
    }
    # With rtsps the video must stay inside the encrypted connection.
    usable = [Transport.TCP] if source.address.is_secure else list(Transport)
    usable.sort(key=lambda transport: transport is not source.transport)
    for transport in usable:
        reply = dialogue.ask("SETUP", track, Transport=offers[transport])
        if reply.status == _OK:
            dialogue.leave(base, reply.headers.get("session", "").partition(";")[0].strip())
            # Some agree to anything, and name what they will really do.
            over_tcp = "/TCP" in reply.headers.get("transport", "").upper()
            given = Transport.TCP if over_tcp else Transport.UDP
            return given if given in usable else transport
        if reply.status in _BUSY:
            raise refusal(source.address, reply.status)
    # FFmpeg may still come to terms with it.
    return usable[0]


class _Dialogue:
    """The requests on one connection. It logs in when the camera asks for that."""

    def __init__(self, link: socket.socket, address: Address, turn: Turn) -> None:
        self._link, self._address, self._turn = link, address, turn
        self._numbers = itertools.count(1)
        self._sign: Signer | None = None
        self._offers: list[str] = []
        parts = urlsplit(address.url)
        # FFmpeg always names the port.
        host = parts.netloc if parts.port else f"{parts.netloc}:{address.endpoint[1]}"
        self.url = address.url.replace(parts.netloc, host, 1)

    def require(self, method: str, url: str, **headers: str) -> _Reply:
        reply = self.ask(method, url, **headers)
        if reply.status != _OK:
            raise refusal(self._address, reply.status)
        return reply

    def ask(self, method: str, url: str, **headers: str) -> _Reply:
        """Send a request and return its reply. Raises for a refused password and for a redirect."""
        reply = self._exchange(method, url, headers)
        offers = reply.headers.get_all("www-authenticate", [])
        stale = any(re.search(r'stale="?true', offer, re.I) for offer in offers)
        if reply.status == _UNAUTHORIZED and (stale or not self._sign):
            self._sign, self._offers = answer_challenge(self._address, offers), offers
            with self._turn():
                reply = self._exchange(method, url, headers)
                self._check_login(reply)
        self._check_login(reply)
        if reply.status // 100 == 3:
            raise _RedirectError(redirected(self._address, reply.headers.get("location", "")))
        return reply

    def leave(self, url: str, session: str) -> None:
        """End a session, which the camera might otherwise count as a viewer for a minute."""
        with contextlib.suppress(OSError, StreamError):
            self._exchange("TEARDOWN", url, {"Session": session}, _LEAVING_S)

    def _check_login(self, reply: _Reply) -> None:
        if reply.status in (_UNAUTHORIZED, _FORBIDDEN):
            raise refusal(self._address, reply.status)

    def _exchange(
        self, method: str, url: str, headers: dict[str, str], timeout_s: float = READ_TIMEOUT_S
    ) -> _Reply:
        headers = headers | {"CSeq": str(next(self._numbers)), "User-Agent": USER_AGENT}
        if self._sign:
            headers["Authorization"] = self._sign(method, url)
        lines = [f"{method} {url} RTSP/1.0", *map(": ".join, headers.items()), "", ""]
        self._link.settimeout(timeout_s)
        self._link.sendall("\r\n".join(lines).encode())
        reply = self._read_reply(io.BufferedReader(_Timed(self._link, timeout_s)))
        info = reply.headers.get("authentication-info", "")
        if self._sign and (nonce := re.search(r'nextnonce="?([^",\s]+)', info, re.I)):
            self._sign = answer_challenge(self._address, self._offers, nonce[1])
        return reply

    def _read_reply(self, reader: io.BufferedReader) -> _Reply:
        first = next(filter(bytes.strip, reader), b"")
        if not first:
            raise unreachable(self._address, "closed the connection with no answer")
        status = re.match(rb"RTSP/\S+ +(\d{3})", first)
        if not status:
            raise unreachable(self._address, "does not answer as an RTSP camera")
        # The parser would take any line that is no header for the end of them.
        lines = [line for line in itertools.takewhile(bytes.strip, reader) if _HEADER.match(line)]
        headers = HeaderParser().parsestr(b"".join(lines).decode(errors="replace"))
        length = re.fullmatch(r"\s*([0-9]{1,5})\s*", headers.get("content-length", ""))
        body = reader.read(int(length[1])) if length else b""
        return _Reply(int(status[1]), headers, body.decode(errors="replace"))


class _Timed(io.RawIOBase):
    """One reply's bytes, with a deadline for the whole of it. It ends at `_MAX_REPLY_BYTES`."""

    def __init__(self, link: socket.socket, timeout_s: float) -> None:
        self._link, self._room = link, _MAX_REPLY_BYTES
        self._deadline = time.monotonic() + timeout_s

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (left_s := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._link.settimeout(left_s)
        count = self._link.recv_into(buffer) if self._room > 0 else 0
        self._room -= count
        return count
