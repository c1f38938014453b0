"""RTSP cameras on loopback, for a machine that has no RTSP server. They send H.264 over TCP."""

import base64
import contextlib
import itertools
import re
import socketserver
import struct
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from av.bitstream import BitStreamFilterContext

from plumewatch.cameras.streams import open_file

_CLOCK_HZ = 90_000
_PAYLOAD_TYPE = 96
_PAYLOAD_BYTES = 1400
_SPS = 7
_PPS = 8
_FRAGMENT = 28


class Recording:
    """An H.264 file with no B-frames, as the RTP payloads of each frame."""

    def __init__(self, path: Path) -> None:
        with open_file(path, trusted=True) as stream:
            to_annex_b = BitStreamFilterContext("h264_mp4toannexb", stream.codec.template)
            frames = [
                re.split(b"\0*\0\0\1", bytes(converted))[1:]
                for packet in stream.packets()
                for converted in to_annex_b.filter(packet.data)
            ]
        self.frame_s = stream.frame_s
        self.frames = [[part for unit in units for part in _payloads(unit)] for units in frames]
        sets = [base64.b64encode(u).decode() for u in frames[0] if u[0] & 0x1F in (_SPS, _PPS)]
        self.description = (
            "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
            f"m=video 0 RTP/AVP {_PAYLOAD_TYPE}\r\na=rtpmap:{_PAYLOAD_TYPE} H264/{_CLOCK_HZ}\r\n"
            f"a=fmtp:{_PAYLOAD_TYPE} packetization-mode=1;sprop-parameter-sets={','.join(sets)}\r\n"
        )


def _payloads(unit: bytes) -> Iterator[bytes]:
    """A NAL unit, whole or as the FU-A fragments of RFC 6184."""
    if len(unit) <= _PAYLOAD_BYTES:
        yield unit
        return
    for start in range(1, len(unit), _PAYLOAD_BYTES):
        end = start + _PAYLOAD_BYTES
        marks = (start == 1) << 7 | (end >= len(unit)) << 6
        yield bytes([unit[0] & 0xE0 | _FRAGMENT, marks | unit[0] & 0x1F]) + unit[start:end]


class _Connection(socketserver.StreamRequestHandler):
    """One viewer, for whom the recording starts at its beginning, and then loops."""

    server: "_Server"

    def handle(self) -> None:
        self._writing = threading.Lock()
        with contextlib.suppress(OSError):
            while request := self._read_request():
                self._answer(request)

    def _read_request(self) -> str:
        # A viewer's RTCP reports come between its requests.
        while (first := self.rfile.read(1)) == b"$":
            self.rfile.read(int.from_bytes(self.rfile.read(3)[1:]))
        lines = itertools.takewhile(bytes.strip, self.rfile)
        return (first + b"".join(lines)).decode()

    def _answer(self, request: str) -> None:
        method, url, _ = request.split(maxsplit=2)
        recording, body = self.server.recordings[url.split("/")[3]], ""
        lines = ["RTSP/1.0 200 OK", *re.findall(r"CSeq: \d+", request), "Session: 1"]
        if method == "DESCRIBE":
            body = recording.description
            lines += ["Content-Type: application/sdp", f"Content-Length: {len(body)}"]
        elif method == "SETUP":
            lines.append("Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
        self._send("\r\n".join([*lines, "", body]).encode())
        if method == "PLAY":
            threading.Thread(target=self._play, args=(recording,), daemon=True).start()

    def _play(self, recording: Recording) -> None:
        began_at, sequence = time.monotonic(), itertools.count()
        with contextlib.suppress(OSError):
            for number, payloads in enumerate(itertools.cycle(recording.frames)):
                time.sleep(max(0.0, began_at + number * recording.frame_s - time.monotonic()))
                stamp, data = round(number * recording.frame_s * _CLOCK_HZ) % 2**32, bytearray()
                for place, payload in enumerate(payloads, 1):
                    kind = (place == len(payloads)) << 7 | _PAYLOAD_TYPE
                    head = struct.pack("!BBHII", 0x80, kind, next(sequence) % 2**16, stamp, 1)
                    data += struct.pack("!cBH", b"$", 0, len(head) + len(payload)) + head + payload
                self._send(data)

    def _send(self, data: bytes | bytearray) -> None:
        with self._writing:
            self.connection.sendall(data)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128
    recordings: Mapping[str, Recording]


@contextlib.contextmanager
def rtsp_cameras(**clips: Path) -> Iterator[dict[str, str]]:
    """Each clip's URL, by its name. Any number of viewers may open one."""
    with _Server(("127.0.0.1", 0), _Connection) as server:
        server.recordings = {name: Recording(path) for name, path in clips.items()}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {name: f"rtsp://127.0.0.1:{server.server_address[1]}/{name}" for name in clips}
        finally:
            server.shutdown()
