"""One stream of a live camera: its present connection, and its health."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from plumewatch.cameras.behind import BehindCheck
from plumewatch.cameras.faults import Fault, StreamError
from plumewatch.cameras.sampler import Pace, Sampler
from plumewatch.cameras.streams import Codec, Packet
from plumewatch.clock import Clock
from plumewatch.worker.stream_health import StreamHealth


@dataclass
class OpenStream:
    """One session with the camera. Its time begins at 0."""

    sampler: Sampler
    start_s: float = 0.0
    """The camera's time at this connection's 0."""
    drop_for: Fault | None = None
    """The fault for which the reader is to give it up."""


class StreamOwner(Protocol):
    """What a stream asks of its camera, on the reader's thread."""

    @property
    def is_recording(self) -> bool: ...
    def post(self, task: Callable[[], None]) -> None: ...
    def on_video(self, sampler: Sampler) -> None: ...
    def on_lost(self) -> None: ...


class LiveStream:
    """A reader's sink. The reader calls the `on_` methods, and the judging thread all others."""

    def __init__(self, owner: StreamOwner, pace: Pace, clock: Clock, *, nvdec: bool) -> None:
        self._owner, self._pace, self._clock, self._nvdec = owner, pace, clock, nvdec
        self._began_at = clock.monotonic()
        self._behind = BehindCheck(pace.frame_gap_s)
        self._filling: OpenStream | None = None
        """The reader's connection, which may be one ahead of the judging thread's."""
        self.connection: OpenStream | None = None
        self.health = StreamHealth(pace.frame_gap_s, self._began_at)
        self.time_s = 0.0
        """The camera's time at the newest analysed frame."""

    def on_connect(self, codec: Codec) -> None:
        self._filling = OpenStream(Sampler(codec, self._pace, nvdec=self._nvdec))
        self._owner.post(partial(self._connected, self._filling))

    def on_packet(self, packet: Packet) -> None:
        connection, behind = self._filling, self._behind
        assert connection is not None
        behind.observe(packet)
        # A new connection drops what has queued up, but it would cut a clip short.
        must_catch_up = behind.wants_reconnect and not self._owner.is_recording
        if fault := connection.drop_for or (behind.fault if must_catch_up else None):
            raise StreamError(fault.reason, fault.message)
        self.health.on_packet()
        connection.sampler.buffer.add(packet)
        self._owner.on_video(connection.sampler)

    def on_failure(self, fault: Fault) -> None:
        self._filling = None
        self._owner.post(partial(self._disconnected, fault))
        self._owner.on_lost()

    def note_analysed(self, connection: OpenStream, time_s: float) -> bool:
        """Count a frame towards the stream's health, and say whether it is the newest."""
        if connection is not self.connection:
            return False
        self.health.on_analysed(self._clock.monotonic(), self._behind.fault)
        self.time_s = max(self.time_s, time_s)
        return time_s == self.time_s

    def check(self) -> None:
        """Bring the health up to date, and give up a connection that will not mend."""
        connection, packet_at, gap_s = self.connection, None, 0.0
        if connection and (newest := connection.sampler.buffer.newest):
            packet_at, gap_s = newest.arrived_at, connection.sampler.buffer.keyframe_gap_s
        fault = self.health.check(self._clock.monotonic(), packet_at, gap_s)
        if connection and fault:
            connection.drop_for = fault

    def _connected(self, connection: OpenStream) -> None:
        now = self._clock.monotonic()
        connection.start_s = max(self.time_s, now - self._began_at)
        self.connection = connection
        self.health.on_connect(now)

    def _disconnected(self, fault: Fault) -> None:
        self.connection = None
        self.health.on_lost(fault)
