"""Reading and writing still pictures."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from plumewatch.errors import InputError
from plumewatch.vision.boxes import Picture

# Pillow is loaded with the first picture, which most commands never read.
if TYPE_CHECKING:
    from plumewatch.vision.picture_files import PictureFrame

_KINDS = "apng avif bmp gif heic heif hif jfif jpe jpeg jpg mpo png tif tiff webp"
PICTURE_SUFFIXES = frozenset(f".{kind}" for kind in _KINDS.split())
_JPEG_QUALITY = 88


def files_in(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """The files of these kinds, or of all, at any depth and in order. Hidden ones are left out."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and os.path.realpath(Path(parent, name)) not in visited
        ]
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(path for path in found if suffixes is None or path.suffix.lower() in suffixes)


def is_picture(path: Path) -> bool:
    """Whether a file is a picture or an animation, by its suffix or else by its content."""
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return True
    from plumewatch.vision.picture_files import format_of

    # Raw MJPEG video begins as a JPEG does. What is read from a pipe would be lost.
    return path.is_file() and format_of(path) not in (None, "JPEG")


def decode_picture(data: bytes, name: str) -> Picture:
    """An encoded picture as upright RGB. Of several frames, it is the one that is shown first."""
    from plumewatch.vision.picture_files import decode_main

    return decode_main(data, name)


def read_picture(path: Path) -> Picture:
    """A picture file as upright RGB."""
    return decode_picture(_read(path), str(path))


def read_frames(path: Path) -> Iterator["PictureFrame"]:
    """Every frame or page of a picture file."""
    from plumewatch.vision.picture_files import decode_frames

    return decode_frames(_read(path), str(path))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def encode_jpeg(picture: Picture, quality: int = _JPEG_QUALITY) -> bytes:
    """An RGB picture as a JPEG file."""
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def by_bands(change: Callable[[Picture], Picture], picture: Picture) -> Picture:
    """Apply an OpenCV function, which takes four bands at most and drops the axis of one."""
    parts = [change(picture[..., first : first + 4]) for first in range(0, picture.shape[2], 4)]
    return np.dstack(parts) if len(parts) > 1 else np.atleast_3d(parts[0])


def resize(picture: Picture, height: int, width: int) -> Picture:
    """A (H, W, bands) picture at another size, averaged where it shrinks."""
    if picture.shape[:2] == (height, width):
        return picture
    method = cv2.INTER_AREA if picture.shape[1] > width else cv2.INTER_LINEAR
    return by_bands(lambda part: cv2.resize(part, (width, height), interpolation=method), picture)
