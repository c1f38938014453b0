"""A camera whose packets flow, and which is blind all the same, says so."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import av
import pytest

from plumewatch.cameras.address import Address
from plumewatch.cameras.decoding import Decoder
from plumewatch.cameras.faults import StreamError
from plumewatch.cameras.retry import PasswordGate
from plumewatch.cameras.sampler import Sampler
from plumewatch.cameras.source import Source
from plumewatch.cameras.streams import open_file
from plumewatch.clock import SimulatedClock
from plumewatch.errors import UnavailableError
from plumewatch.vision.pictures import encode_jpeg
from plumewatch.worker.batcher import Batcher
from plumewatch.worker.camera import LiveCamera
from plumewatch.worker.messages import Assignment, Batching, HealthReport, StreamRole, WorkerConfig
from plumewatch.worker.shared import Shared
from plumewatch.worker.stats import StatsCollector
from tests.support.footage import write_clip, yard_pictures

FPS = 2


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("calm") / "a.mp4", yard_pictures(0, 2)[::8], fps=FPS)


class Rig:
    """A camera with no threads. The test plays its reader, and runs its device or does not."""

    def __init__(self, detector, clip):
        self.clock, self.stats, self.reports = SimulatedClock(), StatsCollector(), []
        config = WorkerConfig(None, batching=Batching(1, 0))
        self.batcher = Batcher(detector, config.batching, self.stats, self.clock)
        parts = (self.stats, PasswordGate(), threading.Semaphore(), ThreadPoolExecutor())
        shared = Shared(config, self.batcher, *parts, self.reports.append, clock=self.clock)
        streams = {StreamRole.MAIN: Source(Address("file://a.mp4"))}
        self.camera = LiveCamera(Assignment("a", 1, streams), shared)
        with open_file(clip, trusted=True) as stream:
            self.codec, self.packets = stream.codec, list(stream.packets())
        self.connect()

    def connect(self):
        self.indices = count()
        self.camera.stream.on_connect(self.codec)

    def play(self, duration_s, *, device=False):
        for _, index in zip(range(duration_s * FPS), self.indices, strict=False):
            packet, now = self.packets[index % len(self.packets)], self.clock.monotonic()
            times = {"time_s": index / FPS, "arrived_at": now}
            self.camera.stream.on_packet(replace(packet, index=index, **times))
            while self.camera.step():
                pass
            self.clock.advance(1 / FPS)
            while device and self.batcher.waiting_s:
                self.batcher.step()
                self.camera.step()

    @property
    def reasons(self):
        return [r.fault and r.fault.reason for r in self.reports if isinstance(r, HealthReport)]


@pytest.fixture
def rig(detector, clip):
    before = set(threading.enumerate())
    rig = Rig(detector, clip)
    assert set(threading.enumerate()) <= before
    return rig


def test_frames_that_are_not_analysed_are_a_fault_until_they_are(rig):
    rig.play(3, device=True)
    assert rig.camera.preview.picture(64).jpeg
    rig.play(20)
    assert rig.reasons == [None, "not_analysed"]
    assert rig.stats.collect().cameras["a"].stale >= 1
    with pytest.raises(UnavailableError):
        rig.camera.preview.picture(64)
    rig.play(1, device=True)
    assert (rig.reasons[2:], rig.camera.status.fault) == ([None], None)


def test_a_watched_camera_gives_way_while_the_device_is_behind(rig, monkeypatch):
    take, afforded = Sampler.take, []

    def noted(self, watching, *, afford):
        afforded.extend([afford] * watching)
        return take(self, watching, afford=afford)

    monkeypatch.setattr(Sampler, "take", noted)
    rig.camera.preview.open()
    rig.play(3)
    assert afforded == [True] + [False] * 5


def test_frames_that_do_not_decode_end_in_a_new_connection(rig, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(StreamError) as raised:
        patch.setattr(Decoder, "_frames", lambda *_: [])
        rig.play(20)
    rig.camera.stream.on_failure(raised.value.fault)
    rig.connect()
    rig.play(1, device=True)
    assert rig.reasons == ["undecodable", None]
    assert rig.stats.collect().cameras["a"].reconnects == 1


def test_a_decoder_that_hangs_is_reported_by_another_thread(rig, monkeypatch):
    seen = []

    def hang(*_):
        rig.clock.advance(13)
        seen.append((rig.camera.check_busy(), rig.reasons))
        return []

    monkeypatch.setattr(Decoder, "_frames", hang)
    rig.play(1)
    assert seen[0] == (13, ["not_analysed"])


def test_a_jpeg_that_was_cut_short_is_not_looked_at(tmp_path, fire_picture):
    (tmp_path / "a.jpg").write_bytes(jpeg := encode_jpeg(fire_picture))
    with open_file(tmp_path / "a.jpg", trusted=True) as stream:
        (packet,), decoder = stream.packets(), Decoder(stream.codec)
    assert len(decoder.decode(packet)) == 1
    assert decoder.decode(replace(packet, data=av.Packet(jpeg[: len(jpeg) // 2]))) == []
