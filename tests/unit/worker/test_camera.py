"""A camera whose packets flow, and which is blind all the same, says so."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import av

from plumewatch.cameras.address import Address
from plumewatch.cameras.decoding import Decoder
from plumewatch.cameras.retry import PasswordGate
from plumewatch.cameras.sampler import Pace, Sampler
from plumewatch.cameras.source import Source
from plumewatch.cameras.streams import open_file
from plumewatch.vision.pictures import encode_jpeg
from plumewatch.worker import camera
from plumewatch.worker.batcher import Batcher
from plumewatch.worker.messages import Assignment, WorkerConfig
from plumewatch.worker.stats import StatsCollector
from tests.support.network import eventually


@contextmanager
def without_a_device(detector, media, monkeypatch):
    """A camera whose batcher never runs, and a function for its present reason."""
    monkeypatch.setattr(camera, "_BLIND_AFTER_GAPS", 3 / Pace().frame_gap_s)
    config, tally, reports = WorkerConfig(None, media_dir=media), StatsCollector(), []
    batcher = Batcher(detector, config.batching, tally)
    budget = threading.Semaphore()
    shared = camera.Shared(
        config, batcher, tally, PasswordGate(), budget, ThreadPoolExecutor(), reports.append
    )
    live = camera.Camera(Assignment("a", 1, {"main": Source(Address("file://calm.mp4"))}), shared)
    try:
        yield live, tally, lambda: reports and reports[-1].fault.reason
    finally:
        live.stop()


def test_frames_that_are_not_analysed(detector, media, monkeypatch):
    with without_a_device(detector, media, monkeypatch) as (_, tally, reason):
        eventually(lambda: reason() == "not_analysed")
        assert tally.collect().cameras["a"].stale >= 1


def test_a_watch_gives_way_while_the_device_is_behind(detector, media, monkeypatch):
    with without_a_device(detector, media, monkeypatch) as (live, _, reason):
        eventually(lambda: reason() == "not_analysed")
        take, afforded = Sampler.take, []

        def noted(self, watching, *, afford):
            afforded.extend([afford] * watching)
            return take(self, watching, afford=afford)

        monkeypatch.setattr(Sampler, "take", noted)
        eventually(lambda: live.view.open() or len(afforded) > 10)
        assert not any(afforded)


def test_frames_that_do_not_decode_end_in_a_new_connection(detector, media, monkeypatch):
    monkeypatch.setattr(Decoder, "_frames", lambda *_: [])
    monkeypatch.setattr(camera, "_RECONNECT_AFTER_S", 4)
    with without_a_device(detector, media, monkeypatch) as (_, tally, reason):
        eventually(lambda: reason() == "undecodable")
        eventually(lambda: any(c.reconnects for c in tally.collect().cameras.values()))


def test_a_decoder_that_hangs(detector, media, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(Decoder, "_frames", lambda *_: release.wait() and [])
    with without_a_device(detector, media, monkeypatch) as (live, _, reason):
        eventually(lambda: live.check_busy() > 3)
        assert reason() == "not_analysed"
    release.set()


def test_a_jpeg_that_was_cut_short_is_not_looked_at(tmp_path, fire_picture):
    (tmp_path / "a.jpg").write_bytes(jpeg := encode_jpeg(fire_picture))
    with open_file(tmp_path / "a.jpg", trusted=True) as stream:
        (packet,), decoder = stream.packets(), Decoder(stream.codec)
    assert len(decoder.decode(packet)) == 1
    assert decoder.decode(replace(packet, data=av.Packet(jpeg[: len(jpeg) // 2]))) == []
