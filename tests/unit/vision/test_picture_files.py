"""Pictures as phones, scanners and editors save them."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from plumewatch.errors import InputError
from plumewatch.vision.boxes import Detection
from plumewatch.vision.picture_files import decode_frames, open_picture, stored_layout
from plumewatch.vision.pictures import PICTURE_SUFFIXES, decode_picture, files_in, is_picture
from plumewatch.vision.uploads import MAX_UPLOAD_FRAMES, detect_in_upload

COLOURS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], np.uint8)
QUARTERS = Image.fromarray(COLOURS.repeat(64, 0).repeat(96, 1))
# QUARTERS as a phone stores it: on its side, in tiles of 64 px. pi-heif cannot write one.
HEIC = (Path(__file__).parents[2] / "support/pictures/turned-grid.heic").read_bytes()
ANIMATIONS = ["GIF", "PNG", "WEBP", "AVIF"]


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def several(kind, colours, **options):
    first, *others = (Image.new("RGB", (32, 16), colour) for colour in colours)
    return saved(first, kind, save_all=True, append_images=others, **options)


def turning(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def assert_quarters(picture):
    assert (picture.shape, picture.dtype, picture.flags.writeable) == ((128, 192, 3), "u1", True)
    assert picture[32::64, 48::96] == pytest.approx(COLOURS.astype(int), abs=12)


def test_a_phones_heic_is_whole_and_upright():
    assert_quarters(decode_picture(HEIC, "a"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_every_orientation_comes_upright(kind):
    for orientation in range(1, 9):
        stored = QUARTERS.copy()
        stored.info["exif"] = turning({6: 8, 8: 6}.get(orientation, orientation)).tobytes()
        stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(stored)))
        data = saved(stored, kind, exif=turning(orientation))
        assert_quarters(decode_picture(data, "a"))
        with open_picture(data, "a") as image:
            assert stored_layout(image) == (stored.size, orientation)


def test_the_stored_layout_of_a_heic():
    with open_picture(HEIC, "a") as image:
        assert stored_layout(image) == ((128, 192), 6)


@pytest.mark.parametrize(
    ("kind", "mode"), [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "P"), ("BMP", "RGB")]
)
def test_other_colour_models(kind, mode):
    assert_quarters(decode_picture(saved(QUARTERS.convert(mode), kind), "a"))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_sixteen_bits_are_scaled_not_clipped(suffix, shape):
    data = cv2.imencode(suffix, np.full(shape, 100 * 257, np.uint16))[1].tobytes()
    assert decode_picture(data, "a")[0, 0].tolist() == [100] * 3


def test_what_is_transparent_is_not_seen():
    pixels = np.array([[[255, 90, 0, 0], [255, 90, 0, 255]]], np.uint8)
    picture = decode_picture(saved(Image.fromarray(pixels), "PNG"), "a")
    assert picture.tolist() == [[[0, 0, 0], [255, 90, 0]]]


@pytest.mark.parametrize("kind", ANIMATIONS)
def test_an_animation_gives_every_frame_at_its_time(kind):
    data = several(kind, ["black", "blue", "red"], duration=[200, 500, 100])
    frames = list(decode_frames(data, "a"))
    assert [(frame.number, frame.time_s) for frame in frames] == [(1, 0), (2, 0.2), (3, 0.7)]
    assert frames[2].picture[8, 8].tolist() == pytest.approx([255, 0, 0], abs=12)


@pytest.mark.parametrize(("kind", "numbers"), [("TIFF", [1, 2]), ("MPO", [None])])
def test_pages_count_and_a_jpegs_gain_map_does_not(kind, numbers):
    frames = decode_frames(several(kind, ["black", "red"]), "a")
    assert [(frame.number, frame.time_s) for frame in frames] == [(n, None) for n in numbers]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP", "HEIF"])
@pytest.mark.filterwarnings("ignore")
def test_a_file_that_is_cut_short_is_refused(kind):
    data = HEIC if kind == "HEIF" else saved(QUARTERS, kind)
    for share in (0.05, 0.5, 0.9):
        with pytest.raises(InputError, match="a is damaged"):
            list(decode_frames(data[: int(share * len(data))], "a"))


@pytest.mark.parametrize("side", [8001, 10_000, 60_000])
@pytest.mark.filterwarnings("ignore")
def test_too_many_pixels_are_refused_by_the_header(side):
    data = bytearray(saved(QUARTERS, "JPEG"))
    at = data.index(b"\xff\xc0") + 5
    data[at : at + 4] = side.to_bytes(2) * 2
    with pytest.raises(InputError, match="more than 64,000,000 pixels"):
        decode_picture(bytes(data), "a")


def test_floats_and_other_formats_are_refused():
    with pytest.raises(InputError, match="holds measurements"):
        decode_picture(saved(Image.new("F", (8, 8), 0.5), "TIFF"), "a")
    with pytest.raises(InputError, match="not a JPEG"):
        decode_picture(saved(QUARTERS, "EPS"), "a")


def test_a_picture_is_known_in_a_folder_and_under_another_name(tmp_path):
    files = {"a.HEIC": HEIC, "b.avif": b"", "download": HEIC, "e.mjpeg": saved(QUARTERS, "JPEG")}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert [path.name for path in files_in(tmp_path, PICTURE_SUFFIXES)] == ["a.HEIC", "b.avif"]
    assert [is_picture(tmp_path / name) for name in files] == [True, True, True, False]


def red_is_fire_and_blue_is_smoke(picture):
    scores = {"fire": picture[8, 8, 0] / 255, "smoke": picture[8, 8, 2] / 255}
    return [Detection(label, s, (0, 0, 1, 1)) for label, s in scores.items() if s > 0.2]


@pytest.mark.parametrize("kind", [*ANIMATIONS, "TIFF"])
def test_an_upload_gives_each_label_from_its_best_frame(kind):
    data = several(kind, ["black", "#800000", "#000080", "red", "black"])
    found = detect_in_upload(data, red_is_fire_and_blue_is_smoke, lambda _, found: found)
    assert [(each.label, each.frame) for each in found] == [("fire", 4), ("smoke", 3)]


def test_an_upload_with_too_many_frames_is_refused_not_cut_short():
    data = several("GIF", [(n, 0, 0) for n in range(MAX_UPLOAD_FRAMES + 1)])
    with pytest.raises(InputError, match="more than 100 frames"):
        detect_in_upload(data, pytest.fail, pytest.fail)
