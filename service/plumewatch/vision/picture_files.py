"""Decoding picture files with Pillow: upright, as 8-bit RGB, and with all their frames."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageSequence

from plumewatch.errors import InputError
from plumewatch.vision.boxes import Picture

MAX_PICTURE_PIXELS = 64_000_000
# Left to choose, Pillow would also hand PostScript to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "HEIF")
_KINDS = "JPEG, PNG, HEIC, AVIF, WebP, GIF, BMP or TIFF"
_ANIMATED = ("PNG", "GIF", "WEBP", "AVIF")
_PAGED = ("TIFF", "HEIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Browsers show a frame for this long if it asks for 10 ms or less.
_USUAL_FRAME_MS = 100
_SHORTEST_FRAME_MS = 10
_TIFF_OVERVIEW_OR_MASK = 0b101
_STRIP_ROWS = 64

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# They are about odd metadata, and about sizes that are refused here anyway.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class PictureFrame:
    """A still picture, one frame of an animation, or one page of several."""

    picture: Picture
    number: int | None = None
    """Its number from 1, if the file has several."""
    time_s: float | None = None
    """When an animation shows it."""
    duration_s: float = 0.0


@contextmanager
def open_picture(file: bytes | Path, name: str) -> Iterator[Image.Image]:
    """The file with only its header read. Whatever fails inside the block is an `InputError`."""
    if not file:
        raise InputError(f"{name} is empty")
    try:
        source = io.BytesIO(file) if isinstance(file, bytes) else file
        with Image.open(source, formats=_FORMATS) as image:
            yield image
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{name} has more than {MAX_PICTURE_PIXELS:,} pixels") from None
    except Exception:
        # Each of the decoders has its own exceptions for a damaged file.
        raise InputError(f"{name} is damaged, or not a {_KINDS} picture") from None


def format_of(path: Path) -> str | None:
    """Pillow's name for the kind of picture that a file holds, whatever its suffix."""
    try:
        with open_picture(path, path.name) as image:
            return image.format
    except InputError:
        return None


def decode_main(data: bytes, name: str) -> Picture:
    """The picture that a viewer shows first."""
    with open_picture(data, name) as image:
        return _still(image, data, name)


def decode_frames(data: bytes, name: str, most: int | None = None) -> Iterator[PictureFrame]:
    """Every frame or page. A file with more than `most` is refused before any is decoded."""
    with open_picture(data, name) as image:
        if image.format == "HEIF" and "sequence" in str(getattr(image, "custom_mimetype", "")):
            raise InputError(f"{name} is a HEIF sequence: save it as a video")
        # A phone's JPEG has further pictures too, but those are maps of its depth or brightness.
        count = getattr(image, "n_frames", 1) if image.format in _ANIMATED + _PAGED else 1
        if count == 1:
            yield PictureFrame(_still(image, data, name))
            return
        if most and count > most:
            raise InputError(f"{name} has more than {most} frames: use `plumewatch detect`")
        time_ms = 0.0
        for number, frame in enumerate(ImageSequence.Iterator(image), 1):
            if image.format in _ANIMATED:
                picture, asked_ms = _pixels(frame, name), frame.info.get("duration") or 0
                shown_ms = asked_ms if asked_ms > _SHORTEST_FRAME_MS else _USUAL_FRAME_MS
                yield PictureFrame(picture, number, round(time_ms) / 1000, shown_ms / 1000)
                time_ms += shown_ms
            elif number == 1 or not _is_overview_or_mask(frame):
                yield PictureFrame(_pixels(frame, name), number)


def stored_layout(image: Image.Image) -> tuple[tuple[int, int], int]:
    """A picture's width and height as it is stored, and the EXIF orientation that turns it."""
    stated = image.getexif().get(ExifTags.Base.Orientation, 1)
    orientation = image.info.get("original_orientation") or stated
    # The decoders of these two turn the picture themselves, and give its size as it is then.
    is_swapped = image.format in ("TIFF", "HEIF") and orientation in (5, 6, 7, 8)
    return (image.height, image.width) if is_swapped else image.size, orientation


def _is_overview_or_mask(page: Image.Image) -> bool:
    return bool(page.getexif().get(ExifTags.Base.NewSubfileType, 0) & _TIFF_OVERVIEW_OR_MASK)


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PICTURE_PIXELS:
        raise Image.DecompressionBombError


def _still(image: Image.Image, data: bytes, name: str) -> Picture:
    if image.format not in ("JPEG", "MPO") or image.mode != "RGB":
        return _pixels(image, name)
    _check_size(image)
    # OpenCV has the same decoder, and writes straight into an array. Pillow takes a quarter longer.
    picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
    if picture is None:
        raise OSError("the JPEG does not decode")
    return picture


def _pixels(image: Image.Image, name: str) -> Picture:
    _check_size(image)
    if image.mode in ("I", "F"):
        raise InputError(f"{name} holds measurements, not colours: save it with 8 or 16 bits")
    image.load()
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith("I;16"):
        # Pillow's own conversion would clip it to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    if turn is not None:
        image = image.transpose(turn)
    # In strips, since NumPy would get a whole picture through two more copies of it.
    picture = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _STRIP_ROWS):
        bottom = min(top + _STRIP_ROWS, image.height)
        picture[top:bottom] = np.asarray(image.crop((0, top, image.width, bottom)))
    return picture
