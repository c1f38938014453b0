"""Each frame's brightness is its number, so a test can tell which pictures a clip holds."""

import io
from dataclasses import replace

import av
import numpy as np
import pytest

from plumewatch.cameras.clips import cut_clip
from plumewatch.cameras.decoding import Decoder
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
