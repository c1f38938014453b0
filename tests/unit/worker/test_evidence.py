"""Each frame's brightness is its number, so a test can tell which pictures a clip holds."""

import io
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import av
import numpy as np
import pytest

from plumewatch.cameras import buffer
from plumewatch.cameras.sampler import Pace, Sampler
from plumewatch.cameras.streams import open_file
from plumewatch.clock import SimulatedClock
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.policy import Preset
from plumewatch.worker.evidence import Recorder
from plumewatch.worker.looks import pace_of
from plumewatch.worker.messages import ClipReport
from tests.support.footage import write_clip

FPS = 2
OPENING = SimpleNamespace(alert_id="a", change=Change.OPENED, subject=SimpleNamespace(box=(0,) * 4))


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    pictures = [np.full((64, 64, 3), (n, n, n + 4), np.uint8) for n in range(125 * FPS)]
    return write_clip(tmp_path_factory.mktemp("ramp") / "a.ts", pictures, "h264", FPS, 60)


@pytest.fixture(params=["bytes", "packets"])
def stream(request, footage, monkeypatch):
    """Keyframes 60 s apart and a buffer that holds about 25 s, as it does at 20 Mb/s."""
    with open_file(footage, trusted=True) as opened:
        packets = list(opened.packets())
    if request.param == "bytes":
        padded = [av.Packet(bytes(p.data).ljust(1000, b"\0")) for p in packets]
        packets = [replace(p, data=data) for p, data in zip(packets, padded, strict=True)]
        monkeypatch.setattr(buffer, "_MAX_BYTES", 25 * FPS * 1000)
    else:
        monkeypatch.setattr(buffer, "_MAX_PACKETS", 25 * FPS)
    return opened.codec, packets


def looks(sampler, packets):
    for packet in packets:
        sampler.buffer.add(packet)
        assert len(sampler.buffer.packets()) <= 25 * FPS
        if sampler.may_be_due(watching=False):
            yield from sampler.take(watching=False).frames


def record(codec, packets, alert_s):
    """The showing times of the whole clip's frames, and the times at which they were filmed."""
    reports, sampler = [], Sampler(codec, Pace())
    recorder = Recorder(reports.append, lambda work: work(), SimulatedClock())
    for frame in looks(sampler, packets):
        if frame.time_s >= alert_s and not reports:
            recorder.begin(OPENING, sampler, frame)
        recorder.observe(sampler, frame, [], {})
        recorder.tick()
    first, whole = (report for report in reports if isinstance(report, ClipReport))
    assert (first.whole, whole.whole, whole.clip.playable) == (False, True, True)
    with av.open(io.BytesIO(whole.clip.mp4)) as clip:
        frames = list(clip.decode(video=0))
    filmed_s = [frame.to_ndarray(format="rgb24")[..., 0].mean() / FPS for frame in frames]
    return np.array([frame.time for frame in frames]), np.array(filmed_s)


@pytest.mark.parametrize("alert_s", [14, 26, 45, 58, 61, 72])
def test_an_alert_has_its_clip_wherever_it_falls_between_distant_keyframes(stream, alert_s):
    shown_s, filmed_s = record(*stream, alert_s)
    assert filmed_s[0] < alert_s - 7
    assert filmed_s[-1] > alert_s + 8
    assert shown_s - shown_s[0] == pytest.approx(filmed_s - filmed_s[0], abs=1.5)


def test_video_that_mp4_cannot_hold_has_a_clip_too(stream):
    codec, packets = stream
    _, filmed_s = record(replace(codec, template=None), packets, 12)
    assert filmed_s[0] < 5 < 20 < filmed_s[-1]


def test_a_lookout_keeps_looking_between_distant_keyframes(stream):
    codec, packets = stream
    frames = list(looks(Sampler(codec, pace_of(Preset.LOOKOUT)), packets))
    assert max(b.time_s - a.time_s for a, b in pairwise(frames)) <= 38
    for frame in frames:
        assert frame.picture()[..., 0].mean() / FPS == pytest.approx(frame.time_s, abs=2)
