"""Each frame's brightness is its number, so a test can tell which picture a look got."""

from dataclasses import replace
from itertools import pairwise

import av
import numpy as np
import pytest

from plumewatch.cameras.sampler import Pace, Sampler
from plumewatch.cameras.streams import open_file
from tests.support.footage import write_clip, yard_pictures

FPS = 8


class Rig:
    def __init__(self, folder, **encoding):
        pictures = [np.full((64, 64, 3), (n, n, n + 4), np.uint8) for n in range(30 * FPS)]
        clip = write_clip(folder / "ramp.mp4", pictures, fps=FPS, **encoding)
        with open_file(clip, trusted=True) as stream:
            self.packets, self.sampler = list(stream.packets()), Sampler(stream.codec, Pace())
        self.decoded, decode = 0, self.sampler.decoder.decode

        def counted(packet):
            self.decoded += 1
            return decode(packet)

        self.sampler.decoder.decode = counted

    def feed(self, until_s):
        while self.packets and self.packets[0].time_s <= until_s:
            packet = self.packets.pop(0)
            self.sampler.buffer.add(replace(packet, arrived_at=packet.time_s))
            yield

    def play(self, until_s, watching=False, afford=True):
        frames = []
        for _ in self.feed(until_s):
            if self.sampler.may_be_due(watching):
                looks = self.sampler.take(watching, afford=afford)
                assert not (looks.skipped and afford)
                frames += looks.frames
        return checked(frames)


def checked(frames):
    """Their times, once each is shown to be the picture of that time, but for reordering."""
    for frame in frames:
        assert frame.picture()[..., 0].mean() == pytest.approx(frame.time_s * FPS - 1, abs=4)
    return [frame.time_s for frame in frames]


@pytest.mark.parametrize("encoding", [{}, {"b_frames": 2}, {"codec": "hevc", "b_frames": 2}])
def test_a_patrol_decodes_only_keyframes_and_a_watch_looks_four_times_a_second(tmp_path, encoding):
    rig = Rig(tmp_path, **encoding)
    assert rig.play(9) == pytest.approx([0, 2, 4, 6, 8], abs=0.3)
    assert rig.decoded == 5
    rig.play(10, watching=True)
    assert len(rig.play(20, watching=True)) == 40
    rig.decoded = 0
    assert len(rig.play(29)) == rig.decoded == 4
    assert rig.sampler.decoder.damaged == 0


@pytest.mark.parametrize("gap_s", [0.125, 1, 1.5, 2.5, 3, 10, 60])
def test_a_patrol_keeps_its_pace_at_any_keyframe_gap(tmp_path, gap_s):
    rig = Rig(tmp_path, keyframe_gap_s=gap_s)
    looks = rig.play(30)
    assert max(later - earlier for earlier, later in pairwise([*looks, 30])) <= 2.7
    assert len(looks) <= 20
    if gap_s <= 2.5:
        assert rig.decoded == len(looks)
    else:
        assert rig.decoded <= 30 * FPS + len(looks)


def test_a_patrol_at_the_frame_rate_looks_at_every_frame(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [np.zeros((32, 32, 3), np.uint8)] * 200, fps=25)
    with open_file(clip, trusted=True) as stream:
        sampler, looked = Sampler(stream.codec, Pace(patrol_s=0.04)), 0
        for packet in stream.packets():
            sampler.buffer.add(packet)
            looked += len(sampler.take(watching=False).frames)
    # One goes by before it is clear that keyframes will not do.
    assert looked == 199


def test_a_watch_begins_by_looking_back(tmp_path):
    rig = Rig(tmp_path)
    rig.play(6.5)
    looks = rig.sampler.take(watching=True)
    assert looks.catching_up
    assert checked(looks.frames) == [4.25, 4.5, 4.75, 5, 5.25, 5.5, 5.75, 6.25, 6.5]


def test_a_late_watch_jumps_to_the_newest_frame(tmp_path):
    rig = Rig(tmp_path)
    rig.play(4, watching=True)
    list(rig.feed(20.5))
    rig.decoded = 0
    looks = rig.sampler.take(watching=True)
    assert checked(looks.frames) == [20.5]
    assert looks.skipped > 20
    assert rig.decoded == 5
    assert len(rig.sampler.buffer.packets()) < 13 * FPS


def test_a_watch_that_cannot_be_afforded_keeps_its_patrol(tmp_path):
    rig = Rig(tmp_path)
    assert rig.play(9, watching=True, afford=False) == [0, 2, 4, 6, 8]
    assert rig.decoded == 5


def test_a_stream_joined_midway_starts_at_a_keyframe(tmp_path):
    rig = Rig(tmp_path, codec="hevc")
    del rig.packets[:3]
    assert rig.play(3, watching=True)[0] == 2


def test_a_bad_packet_is_counted_and_the_stream_goes_on(tmp_path):
    rig = Rig(tmp_path)
    rig.packets[5] = replace(rig.packets[5], data=av.Packet(b"\xff" * 40))
    rig.play(1.9, watching=True)
    assert rig.sampler.decoder.damaged >= 1
    assert len(rig.play(5.9, watching=True)) >= 15


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("watching", [False, True])
def test_nothing_built_on_a_cut_keyframe_is_looked_at(tmp_path, codec, watching):
    clip = write_clip(tmp_path / "yard.ts", yard_pictures(0, 6), codec)
    with open_file(clip, trusted=True) as stream:
        sampler, looks = Sampler(stream.codec, Pace()), []
        for packet in stream.packets():
            if packet.keyframe and packet.time_s < 3:
                packet = replace(
                    packet, data=av.Packet(bytes(packet.data)[: packet.data.size // 3])
                )
            sampler.buffer.add(packet)
            looks += [frame.time_s for frame in sampler.take(watching).frames]
    assert looks[0] == pytest.approx(4)
    assert sampler.decoder.damaged >= 2


def test_the_buffer_tells_which_keyframe_a_time_follows(tmp_path):
    rig = Rig(tmp_path)
    list(rig.feed(20))
    found = [rig.sampler.buffer.keyframe_before(time_s) for time_s in (1, 17.9, 18, 19.9)]
    assert found == [None, 16 * FPS, 18 * FPS, 18 * FPS]
