"""Cameras on HTTP: FLV and the like, MJPEG, and a snapshot URL that is polled.

The bytes come through Python, and never FFmpeg's own client, so that every connection is checked.
"""

import contextlib
import io
import itertools
import threading
import time
from collections.abc import Iterator

import av
import av.error
import httpx
from av.container import InputContainer

from plumewatch import net
from plumewatch.cameras import faults
from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import Reason, StreamError
from plumewatch.cameras.library import open_input
from plumewatch.cameras.redirects import MAX_REDIRECTS, redirected, too_many_redirects
from plumewatch.cameras.retry import Turn
from plumewatch.cameras.sampler import Pace
from plumewatch.cameras.source import Source
from plumewatch.cameras.streams import SELF_CONTAINED_FORMATS, Live, Packet, Stream

_MAX_SNAPSHOT_BYTES = 25_000_000
# By their first bytes, since cameras are careless with Content-Type.
_PICTURE_FORMATS = {b"\xff\xd8": "jpeg_pipe", b"\x89P": "png_pipe"}
# Half of a patrol's interval, so that watching gets more pictures than a patrol.
_POLL_SHARE = 0.5
_OPENING_BYTES = 16


@contextlib.contextmanager
def open_http(source: Source, pace: Pace, stop: threading.Event, turn: Turn) -> Iterator[Live]:
    """Connect, and read whichever kind the reply turns out to be."""
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(contextlib.closing(_Client(source, pace.frame_gap_s)))
        with turn():
            body = stack.enter_context(client.get())
        multipart = body.content_type.startswith("multipart/")
        if not multipart and body.start(2) in _PICTURE_FORMATS:
            interval_s = pace.patrol_s * (_POLL_SHARE if pace.watch_s else 1)
            yield _Snapshots(body.whole(), client, interval_s, stop)
            return
        if multipart:
            body.prepend(_missing_opening(body.start(_OPENING_BYTES).lstrip()))
        with _demux(body, "mpjpeg" if multipart else None) as container:
            yield _HttpStream(Stream(container, pace.frame_gap_s), body)


class _Body(io.RawIOBase):
    """A reply as a file for FFmpeg. A failure looks like its end, and is kept in `failure`."""

    def __init__(self, response: httpx.Response, address: Address, gap_s: float) -> None:
        self.content_type = response.headers.get("content-type", "").lower()
        self.failure: StreamError | None = None
        self._address, self._gap_s = address, gap_s
        self._chunks, self._held = response.iter_bytes(), b""
        self.allow_time()

    def allow_time(self) -> None:
        """Renew the deadline, after a frame. Bytes prove nothing: sound may outlast the video."""
        self._deadline = time.monotonic() + self._gap_s

    def readable(self) -> bool:
        return True

    def start(self, count: int) -> bytes:
        while len(self._held) < count and (chunk := self._next()):
            self._held += chunk
        return self._held[:count]

    def prepend(self, data: bytes) -> None:
        self._held = data + self._held.lstrip()

    def read(self, size: int = -1) -> bytes:
        data = self._held or self._next()
        self._held = data[size:]
        return data[:size]

    def whole(self) -> bytes:
        data = bytearray()
        while chunk := self.read(_MAX_SNAPSHOT_BYTES):
            data += chunk
            if len(data) > _MAX_SNAPSHOT_BYTES:
                message = f"a picture is over {_MAX_SNAPSHOT_BYTES:,} bytes"
                raise StreamError(Reason.TOO_LARGE, message)
        if self.failure:
            raise self.failure
        return bytes(data)

    def _next(self) -> bytes:
        try:
            if time.monotonic() < self._deadline:
                return next(self._chunks, b"")
            self.failure = self.failure or faults.stalled(self._gap_s)
        except httpx.TimeoutException:
            self.failure = faults.stalled(self._gap_s)
        except httpx.HTTPError:
            self.failure = faults.unreachable(self._address, "broke off the stream")
        return b""


class _Client:
    """Fetches a camera's URL. It follows redirects itself, to choose who gets the password."""

    def __init__(self, source: Source, gap_s: float) -> None:
        self._address, self._tls, self._gap_s = source.address, source.tls(), gap_s
        self._by_login: dict[tuple[str | None, str | None], httpx.Client] = {}

    def close(self) -> None:
        for client in self._by_login.values():
            client.close()

    @contextlib.contextmanager
    def get(self) -> Iterator[_Body]:
        address = self._address
        for _ in range(MAX_REDIRECTS + 1):
            with contextlib.closing(self._send(address)) as response:
                if response.is_success:
                    yield _Body(response, address, self._gap_s)
                    return
                if not response.has_redirect_location:
                    raise faults.refusal(address, response.status_code)
                address = redirected(address, response.headers["location"])
        raise too_many_redirects(self._address)

    def _send(self, address: Address) -> httpx.Response:
        login = (address.username, address.password)
        if login not in self._by_login:
            self._by_login[login] = net.http_client(self._gap_s, *login, self._tls, use_proxy=False)
        client = self._by_login[login]
        try:
            return client.send(client.build_request("GET", address.url), stream=True)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise faults.cannot_connect(address, net.explain(error)) from None


def _missing_opening(start: bytes) -> bytes:
    """What FFmpeg needs before an MJPEG stream that sends each boundary after its picture."""
    if start.startswith(b"--"):
        return b""
    return b"--\r\n" + b"Content-Type: image/jpeg\r\n\r\n" * (start[:2] in _PICTURE_FORMATS)


def _demux(body: _Body, kind: str | None) -> InputContainer:
    options = {
        "format_whitelist": f"{SELF_CONTAINED_FORMATS},mpjpeg",
        "protocol_whitelist": "none",
        "analyzeduration": "500000",
        "fpsprobesize": "0",
    }
    if kind:
        options["probesize"] = "32"
    try:
        container = open_input(body, kind, options)
    except av.error.FFmpegError:
        page = "it gives a web page or a playlist, not FLV, MJPEG or a picture"
        raise body.failure or StreamError(Reason.NO_VIDEO, page) from None
    body.allow_time()
    return container


class _HttpStream:
    """A stream whose end may have been a failure of its connection."""

    def __init__(self, stream: Stream, body: _Body) -> None:
        self.codec, self._stream, self._body = stream.codec, stream, body

    def packets(self) -> Iterator[Packet]:
        for packet in self._stream.packets():
            self._body.allow_time()
            yield packet
        if self._body.failure:
            raise self._body.failure


class _Snapshots:
    """Pictures as a stream of keyframes."""

    def __init__(
        self, first: bytes, client: _Client, interval_s: float, stop: threading.Event
    ) -> None:
        self._first, self._client, self._interval_s, self._stop = first, client, interval_s, stop
        try:
            with av.open(io.BytesIO(first), "r", _PICTURE_FORMATS[first[:2]]) as container:
                self.codec = Stream(container, interval_s).codec
        except av.error.FFmpegError:
            raise StreamError(Reason.UNDECODABLE, "its picture is damaged") from None

    def packets(self) -> Iterator[Packet]:
        began_at, data = time.monotonic(), self._first
        for index in itertools.count():
            now = time.monotonic()
            yield Packet(index, now - began_at, True, av.Packet(data), now)  # type: ignore[arg-type]
            if self._stop.wait(self._interval_s - (time.monotonic() - began_at) % self._interval_s):
                return
            with self._client.get() as body:
                data = body.whole()
