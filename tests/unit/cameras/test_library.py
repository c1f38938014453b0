"""What must hold on every version of PyAV."""

import io
from fractions import Fraction

import av
import pytest

from benchmarks import variants
from plumewatch.cameras.clips import cut_clip
from plumewatch.cameras.decoding import Decoder
from plumewatch.cameras.recordings import every_frame
from plumewatch.cameras.streams import open_file
from tests.support.footage import write_clip, yard_pictures


def test_a_recording_whose_tags_are_not_utf_8_is_read(tmp_path, media):
    data = (media / "calm.mp4").read_bytes()
    assert b"VideoHandler" in data
    (tmp_path / "a.mp4").write_bytes(data.replace(b"VideoHandler", "Caméra n° 12".encode("cp1252")))
    assert len(list(every_frame(tmp_path / "a.mp4"))) == 30


def test_packets_are_decoded_and_cut_after_their_stream_has_closed(tmp_path):
    source = write_clip(tmp_path / "a.mp4", yard_pictures(0, 4), b_frames=2)
    with open_file(source, trusted=True) as stream:
        codec, packets = stream.codec, list(stream.packets())
    decoder = Decoder(codec)
    frames = [frame for packet in packets for frame in decoder.decode(packet)]
    with av.open(io.BytesIO(cut_clip(codec, packets, frames[0].image).mp4)) as clip:
        times_s = [frame.time for frame in clip.decode(video=0)]
    assert [time_s - times_s[0] for time_s in times_s] == pytest.approx([n / 15 for n in range(60)])


def test_a_frame_rate_that_is_no_whole_number_is_kept(tmp_path):
    source = write_clip(tmp_path / "a.mp4", yard_pictures(0, 1), fps=Fraction(30_000, 1001))
    variants.rewrite(source, tmp_path / "b.mp4", variants.unchanged)
    with open_file(tmp_path / "b.mp4", trusted=True) as stream:
        assert stream.frame_s == pytest.approx(1001 / 30_000)
