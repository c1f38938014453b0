"""Each frame's brightness is its number, so a test can tell which pictures a clip holds."""

import io
from dataclasses import replace

import av
import numpy as np
import pytest

from plumewatch.cameras.clips import cut_clip
from plumewatch.cameras.decoding import Decoder
from plumewatch.cameras.live_timeline import LiveTimeline
from plumewatch.cameras.streams import open_file
from tests.support.footage import write_clip

FPS = 8


@pytest.mark.parametrize("container", ["mp4", "ts", "mkv"])
@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("b_frames", [0, 2])
def test_a_clip_shows_the_cameras_own_frames_in_order_even_across_a_jump_in_timestamps(
    tmp_path, container, codec, b_frames
):
    pictures = [np.full((64, 64, 3), (4 * n, 4 * n, 4 * n + 9), np.uint8) for n in range(6 * FPS)]
    source = write_clip(tmp_path / f"ramp.{container}", pictures, codec, FPS, 2, b_frames)
    with open_file(source, trusted=True) as stream:
        packets = list(stream.packets())
    decoder = Decoder(stream.codec)
    image = (decoder.decode(packets[0]) + decoder.drain(packets[0]))[0].image
    looped = packets + [replace(packet, time_s=packet.time_s + 6) for packet in packets]

    clip = cut_clip(stream.codec, looped, image)
    assert clip.playable == (codec == "h264")
    with av.open(io.BytesIO(clip.mp4)) as played:
        assert played.duration / 1e6 == pytest.approx(12, abs=0.4)
        frames = list(played.decode(video=0))
    numbers = [frame.to_ndarray(format="rgb24")[..., 0].mean() / 4 for frame in frames]
    assert numbers == pytest.approx([*range(6 * FPS)] * 2, abs=0.7)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12 * FPS) / FPS, abs=0.3)


@pytest.mark.parametrize("clock", [1, 0.1, 0.8, 10.5])
@pytest.mark.parametrize(("codec", "b_frames"), [("h264", 0), ("h264", 2), ("hevc", 2)])
def test_a_live_clip_plays_at_true_speed_whatever_the_rate_of_its_timestamps(
    tmp_path, clock, codec, b_frames
):
    pictures = [np.full((64, 64, 3), (2 * n, 2 * n, 2 * n + 9), np.uint8) for n in range(15 * FPS)]
    source = write_clip(tmp_path / "ramp.mp4", pictures, codec, FPS, 2, b_frames)
    with open_file(source, trusted=True) as stream:
        packets, live = list(stream.packets()), LiveTimeline(FPS)
    image = av.VideoFrame(64, 64)
    for number, packet in enumerate(packets):
        packet.data.pts = round(packet.data.pts * clock)
        stamp_s = packet.data.pts * stream.tick_s
        if not number:
            # As FFmpeg gives the first packet of an RTSP stream.
            packet.data.pts = stamp_s = None
        time_s = live.advance(stamp_s, number / FPS)
        packets[number] = replace(packet, time_s=time_s)

    with av.open(io.BytesIO(cut_clip(stream.codec, packets, image).mp4)) as played:
        frames = list(played.decode(video=0))
    numbers = [frame.to_ndarray(format="rgb24")[..., 0].mean() / 2 for frame in frames]
    assert numbers == pytest.approx(range(15 * FPS), abs=1.5)
    times_s = np.array([frame.time for frame in frames])
    assert (np.diff(times_s) > 0.4 / FPS).all()
    assert times_s == pytest.approx(np.arange(15 * FPS) / FPS, abs=0.8)
