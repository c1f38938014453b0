"""Reading one camera for as long as it is wanted: drain it, and reconnect when it fails."""

import logging
import random
import threading
import time
import traceback
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Protocol

from plumewatch.cameras.faults import Fault, Reason, StreamError, unreachable
from plumewatch.cameras.retry import PasswordGate, Turn, backoff_s
from plumewatch.cameras.rtsp import open_rtsp
from plumewatch.cameras.sampler import Pace
from plumewatch.cameras.source import Source
from plumewatch.cameras.streams import Codec, Live, Packet, open_file
from plumewatch.cameras.web import open_http
from plumewatch.errors import InputError

log = logging.getLogger(__name__)

# A connection that lasted this long was stable, and its loss starts the backoff afresh.
_STABLE_S = 10.0


def connect(
    source: Source, pace: Pace, stop: threading.Event, turn: Turn = nullcontext
) -> AbstractContextManager[Live]:
    """Open a camera's stream, or raise `StreamError`.

    Setting `stop` ends a camera that is polled between two pictures.
    """
    if source.address.is_rtsp:
        return open_rtsp(source, pace.frame_gap_s, turn)
    return open_http(source, pace, stop, turn)


class Sink(Protocol):
    """The receiver of a reader's packets. It is called on that thread, and must return at once.

    A `StreamError` from `on_packet` drops the connection.
    """

    def on_connect(self, codec: Codec) -> None: ...
    def on_packet(self, packet: Packet) -> None: ...
    def on_failure(self, fault: Fault) -> None: ...


class Reader:
    """Feeds a sink until `stop` is set. It decodes nothing, so it never falls behind."""

    def __init__(
        self,
        source: Source,
        pace: Pace,
        sink: Sink,
        stop: threading.Event,
        gate: PasswordGate,
        media_dir: Path | None,
    ) -> None:
        self._source, self._address, self._pace = source, source.address, pace
        self._sink, self._stop, self._gate, self._media_dir = sink, stop, gate, media_dir

    def run(self) -> None:
        failures = 0
        while not self._stop.is_set():
            began_at = time.monotonic()
            fault = self._attempt()
            if fault is None:
                return
            self._sink.on_failure(fault)
            # Some cameras refuse a password in the URL with a page that says so, and status 200.
            page = fault.reason is Reason.NO_VIDEO and self._address.url != self._address.public_url
            if fault.reason is Reason.WRONG_PASSWORD or page:
                self._wait_for_gate()
            else:
                failures = 1 if time.monotonic() - began_at > _STABLE_S else failures + 1
                self._stop.wait(backoff_s(failures))

    def _attempt(self) -> Fault | None:
        try:
            self._loop_file() if self._address.is_file else self._read_live()
        except StreamError as error:
            return error.fault
        except InputError as error:
            return Fault(Reason.WRONG_PATH, str(error))
        except Exception:
            log.error("Reading a camera failed:\n%s", self._address.redact(traceback.format_exc()))
            return Fault(Reason.UNDECODABLE, "reading failed unexpectedly; the log has more")
        return None

    def _read_live(self) -> None:
        self._gate.check(self._address)
        turn = partial(self._gate.turn, self._address)
        with connect(self._source, self._pace, self._stop, turn) as stream:
            self._gate.accepted(self._address)
            self._sink.on_connect(stream.codec)
            for packet in stream.packets():
                if self._stop.is_set():
                    return
                self._sink.on_packet(packet)
        if not self._stop.is_set():
            raise unreachable(self._address, "ended the stream")

    def _loop_file(self) -> None:
        """Play a recording at its own pace, over and over, as one endless stream."""
        began_at, count, start_s = time.monotonic(), 0, 0.0
        codec = None
        while True:
            with open_file(self._address.file_in(self._media_dir), trusted=False) as stream:
                if codec != stream.codec:
                    self._sink.on_connect(codec := stream.codec)
                time_s = None
                for packet in stream.packets():
                    time_s = start_s + packet.time_s
                    if self._stop.wait(began_at + time_s - time.monotonic()):
                        return
                    now = time.monotonic()
                    self._sink.on_packet(Packet(count, time_s, packet.keyframe, packet.data, now))
                    count += 1
            if time_s is None:
                raise StreamError(Reason.UNDECODABLE, "the file holds no video")
            start_s = time_s + stream.frame_s

    def _wait_for_gate(self) -> None:
        self._gate.refused(self._address)
        # The jitter lets each of a host's cameras win the one retry in its turn.
        while not self._stop.wait(random.uniform(0.5, 1.5)):
            if self._gate.claim_retry(self._address):
                return
