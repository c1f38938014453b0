"""Connecting to an RTSP camera.

FFmpeg's exceptions quote the URL, so none leaves this module: each becomes a `StreamError`.
"""

import contextlib
import errno
import re
import socket
import tempfile
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

import av
import av.error
from av.container import InputContainer

from plumewatch import net
from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import Reason, StreamError, refused_password
from plumewatch.cameras.library import ANY_METADATA, SPEAKS_SHA_DIGEST
from plumewatch.cameras.source import Source
from plumewatch.cameras.streams import READ_TIMEOUT_S, Stream
from plumewatch.errors import InputError

_MAX_REDIRECTS = 3
_MAX_REPLY_BYTES = 16_384


@contextlib.contextmanager
def open_rtsp(source: Source, frame_gap_s: float) -> Iterator[Stream]:
    """Connect to a camera, which has stalled if it sends no frame for `frame_gap_s`."""
    address, reply = _follow_redirects(source)
    options = {
        "rtsp_transport": source.transport.value,
        "allowed_media_types": "video",
        "protocol_whitelist": "rtsp,rtsps,rtp,tcp,udp,tls",
        "tls_verify": str(int(source.verify_tls)),
        # The session description names the codec, so there is little to learn by waiting.
        "analyzeduration": "100000",
        "fpsprobesize": "0",
    }
    with _authorities(source) as options["ca_file"]:
        try:
            container = _open(address, options, frame_gap_s)
        except av.error.FFmpegError as error:
            raise _explain_refusal(error, address, reply, frame_gap_s) from None
    with container:
        yield Stream(container, max_gap_s=frame_gap_s)


def _open(address: Address, options: dict[str, str], timeout_s: float) -> InputContainer:
    # FFmpeg's own `timeout` watches only the socket, and so waits for ever on a camera whose video
    # has stopped while its RTCP reports go on. PyAV's watches the whole call.
    timeout = (timeout_s, timeout_s)
    attempt = partial(av.open, address.secret_url, "r", "rtsp", timeout=timeout, **ANY_METADATA)
    try:
        return attempt(container_options=options)
    except (av.error.HTTPServerError, av.error.HTTPOtherClientError):
        # That is also the answer to playing no track at all. With its sound, it shows what it has.
        with_sound = options | {"allowed_media_types": "video+audio"}
        return attempt(container_options=with_sound)


@contextlib.contextmanager
def _authorities(source: Source) -> Iterator[str]:
    if not (source.ca_certificate and source.address.is_secure):
        yield net.system_authorities()
        return
    with tempfile.NamedTemporaryFile("w", suffix=".pem") as file:
        print(source.ca_certificate, file=file, flush=True)
        yield file.name


def _follow_redirects(source: Source) -> tuple[Address, str]:
    """The stream's last address, and its reply to a request without a password.

    FFmpeg would follow any redirect, to wherever it leads.
    """
    address = source.address
    for _ in range(_MAX_REDIRECTS + 1):
        reply = _describe(address, source)
        moved = re.match(r"RTSP/\S+ 3\d\d.*?^location:\s*(\S+)", reply, re.I | re.M | re.S)
        if not moved:
            if re.search(r"^m=", reply, re.M) and not re.search(r"^m=video", reply, re.M):
                raise StreamError(Reason.NO_VIDEO, "its stream has sound or data, but no video")
            return address, reply
        try:
            target = Address.parse(moved[1])
        except InputError as error:
            raise StreamError(Reason.UNREACHABLE, f"{address.host} redirects: {error}") from None
        if not target.is_rtsp or address.is_secure > target.is_secure:
            raise StreamError(Reason.UNREACHABLE, f"{address.host} redirects to another scheme")
        same_host = urlsplit(target.url).hostname == urlsplit(address.url).hostname
        address = Address(target.url, address.username, address.password) if same_host else target
    raise StreamError(Reason.UNREACHABLE, f"{source.address.host} redirects too often")


def _describe(address: Address, source: Source) -> str:
    """The reply to a DESCRIBE, with its body. An odd reply is left for FFmpeg to explain."""
    name, port = address.endpoint
    request = f"DESCRIBE {address.url} RTSP/1.0\r\nCSeq: 1\r\nAccept: application/sdp\r\n\r\n"
    try:
        with contextlib.ExitStack() as stack:
            link = stack.enter_context(socket.create_connection((name, port), READ_TIMEOUT_S))
            # FFmpeg may choose another of the name's addresses than Python did.
            for *_, found in socket.getaddrinfo(name, port):
                net.check_connection("socket.connect", (link, found))
            if address.is_secure:
                link = stack.enter_context(source.tls().wrap_socket(link, server_hostname=name))
            link.sendall(request.encode())
            reader, head = stack.enter_context(link.makefile("rb")), b""
            while (
                len(head) < _MAX_REPLY_BYTES and (line := reader.readline(_MAX_REPLY_BYTES)).strip()
            ):
                head += line
            length = re.search(rb"^content-length:\s*(\d{1,4})\s*$", head, re.I | re.M)
            body = reader.read(int(length[1])) if length and head.startswith(b"RTSP/") else b""
    except (OSError, UnicodeError) as error:
        message = f"cannot connect to {address.host}: {net.explain(error)}"
        raise StreamError(Reason.UNREACHABLE, message) from None
    return (head + b"\n" + body).decode(errors="replace")


def _unsupported_digest(reply: str) -> str | None:
    """The digest algorithm that a reply asks for, if this FFmpeg lacks it."""
    offers = re.findall(r"^www-authenticate:\s*digest\b.*", reply, re.I | re.M)
    if SPEAKS_SHA_DIGEST or not offers:
        return None
    # FFmpeg 8 heeds only the last offer, even if an earlier one is for MD5.
    algorithm = re.search(r'algorithm="?(SHA-[\d-]{3,7})', offers[-1], re.I)
    return algorithm[1].upper() if algorithm else None


def _explain_refusal(
    error: av.error.FFmpegError, address: Address, reply: str, waited_s: float
) -> StreamError:
    host = address.host
    match error:
        case av.error.HTTPUnauthorizedError() if digest := _unsupported_digest(reply):
            message = (
                f"{host} asks for a {digest} digest, which needs PyAV 19, not {av.__version__}"
            )
            return StreamError(Reason.UNSUPPORTED_LOGIN, message)
        case av.error.HTTPUnauthorizedError() | av.error.HTTPForbiddenError():
            return refused_password(address)
        case av.error.HTTPNotFoundError() | av.error.HTTPBadRequestError():
            return StreamError(Reason.WRONG_PATH, f"{host} has no stream at this path")
        case av.error.HTTPServerError() | av.error.HTTPOtherClientError():
            cause = "it may have too many viewers"
            return StreamError(Reason.UNREACHABLE, f"{host} refused to play the stream: {cause}")
        case av.error.ExitError() | av.error.TimeoutError():
            return StreamError(Reason.UNREACHABLE, f"{host} did not answer in {waited_s:g} s")
        case av.error.InvalidDataError() | av.error.EOFError():
            return StreamError(Reason.UNREACHABLE, f"{host} does not answer as an RTSP camera")
    message = f"cannot connect to {host}: {error.strerror}"
    if error.errno == errno.EIO:
        # FFmpeg has this one code for a failed look-up and a failed TLS handshake.
        message += "; check the host's name" + " and certificate" * address.is_secure
    return StreamError(Reason.UNREACHABLE, message)
