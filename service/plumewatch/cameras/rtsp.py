"""Connecting to an RTSP camera.

FFmpeg's exceptions quote the URL, so none leaves this module: each becomes a `StreamError`.
"""

import contextlib
import errno
import tempfile
from collections.abc import Iterator
from functools import partial

import av.error
from av.container import InputContainer

from plumewatch import net
from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import StreamError, cannot_connect, refusal, unreachable
from plumewatch.cameras.library import open_input
from plumewatch.cameras.retry import Turn, once_free
from plumewatch.cameras.rtsp_route import find_route
from plumewatch.cameras.source import Source, Transport
from plumewatch.cameras.streams import Stream


@contextlib.contextmanager
def open_rtsp(
    source: Source, frame_gap_s: float, turn: Turn = contextlib.nullcontext
) -> Iterator[Stream]:
    """Connect to a camera, which has stalled if it sends no frame for `frame_gap_s`."""
    route = find_route(source, turn)
    options = {
        "rtsp_transport": route.transport.value,
        "allowed_media_types": "video",
        "protocol_whitelist": "rtsp,rtsps,rtp,tcp,udp,tls",
        "tls_verify": str(int(source.verify_tls)),
        # The session description names the codec, so there is little to learn by waiting.
        "analyzeduration": "100000",
        "fpsprobesize": "0",
    }
    with _authorities(route) as options["ca_file"]:
        container = once_free(partial(_open, route.address, options, frame_gap_s))
    with container:
        yield Stream(container, max_gap_s=frame_gap_s, lossy=route.transport is Transport.UDP)


def _open(address: Address, options: dict[str, str], timeout_s: float) -> InputContainer:
    # FFmpeg's own `timeout` watches only the socket, and so waits for ever on a camera whose video
    # has stopped while its RTCP reports go on. PyAV's watches the whole call.
    try:
        return open_input(address.secret_url, "rtsp", options, timeout_s)
    except av.error.FFmpegError as error:
        raise _explain_refusal(error, address, timeout_s) from None


@contextlib.contextmanager
def _authorities(source: Source) -> Iterator[str]:
    if not (source.ca_certificate and source.address.is_secure):
        yield net.system_authorities()
        return
    with tempfile.NamedTemporaryFile("w", suffix=".pem") as file:
        print(source.ca_certificate, file=file, flush=True)
        yield file.name


def _explain_refusal(error: av.error.FFmpegError, address: Address, waited_s: float) -> StreamError:
    match error:
        case av.error.HTTPUnauthorizedError() | av.error.HTTPForbiddenError():
            return refusal(address, 401)
        case av.error.HTTPNotFoundError() | av.error.HTTPBadRequestError():
            return refusal(address, 404)
        case av.error.HTTPServerError() | av.error.HTTPOtherClientError():
            return unreachable(address, "refused to play the stream: it may have too many viewers")
        case av.error.ExitError() | av.error.TimeoutError():
            return unreachable(address, f"did not answer in {waited_s:g} s")
        case av.error.InvalidDataError() | av.error.EOFError():
            return unreachable(address, "broke off before it played the stream")
    if error.errno == errno.EIO:
        # FFmpeg has this one code for a failed look-up and a failed TLS handshake.
        suspects = "name and certificate" if address.is_secure else "name"
        return cannot_connect(address, f"{error.strerror}; check the host's {suspects}")
    return cannot_connect(address, str(error.strerror))
