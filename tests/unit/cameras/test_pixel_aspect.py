"""Streams whose pixels are not square."""

import io
import subprocess

import av
import pytest

from plumewatch.cameras.address import Address
from plumewatch.cameras.clips import cut_clip
from plumewatch.cameras.decoding import Decoder
from plumewatch.cameras.probe import probe
from plumewatch.cameras.recordings import every_frame
from plumewatch.cameras.source import Source
from plumewatch.cameras.streams import open_file
from plumewatch.vision.pictures import decode_picture

pytestmark = pytest.mark.needs("ffmpeg")


def squeezed(path, pixel_aspect, *options):
    """A clip of 64 x 48 pixels."""
    picture = f"testsrc=64x48:5:d=1,setsar={pixel_aspect},format=yuv420p"
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", picture, "-bf", "0", *options, path]
    subprocess.run(command, check=True)
    return path


@pytest.mark.parametrize(
    ("name", "pixel_aspect", "shape"),
    [
        ("a.mp4", "2", (48, 128)),
        ("a.h264", "3/4", (64, 64)),
        ("a.ts", "0", (48, 64)),
        ("a.mp4", "50", (48, 64)),
    ],
    ids=["wide", "tall", "not stated", "absurd"],
)
def test_pictures_have_the_shape_of_the_scene(tmp_path, name, pixel_aspect, shape):
    clip = squeezed(tmp_path / name, pixel_aspect)
    assert {frame.picture().shape[:2] for frame in every_frame(clip)} == {shape}
    found = probe(Source(Address(f"file://{name}")), tmp_path)
    assert (found.height, found.width) == decode_picture(found.jpeg, "it").shape[:2] == shape


def test_the_pixel_aspect_may_change_within_a_stream(tmp_path):
    parts = [squeezed(tmp_path / f"{aspect}.h264", aspect).read_bytes() for aspect in (1, 2)]
    (both := tmp_path / "both.h264").write_bytes(b"".join(parts))
    assert [frame.shape for frame in every_frame(both)] == [(48, 64)] * 5 + [(48, 128)] * 5


@pytest.mark.parametrize("stated_by", ["video", "container"])
def test_a_clip_keeps_the_pixel_aspect(tmp_path, stated_by):
    path = squeezed(tmp_path / "a.mkv", 2 if stated_by == "video" else 1)
    if stated_by == "container":
        remux = ["ffmpeg", "-v", "error", "-i", path, "-c", "copy", "-aspect", "8:3"]
        subprocess.run([*remux, path := tmp_path / "b.mkv"], check=True)
    with open_file(path, trusted=True) as stream:
        packets = list(stream.packets())
    (frame,) = Decoder(stream.codec).decode(packets[0])
    assert frame.shape == (48, 128)
    with av.open(io.BytesIO(cut_clip(stream.codec, packets, frame.image).mp4)) as clip:
        assert float(clip.streams.video[0].sample_aspect_ratio) == 2
