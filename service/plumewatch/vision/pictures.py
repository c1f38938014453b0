"""Reading and writing still pictures."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

import cv2
import numpy as np

from plumewatch import MAX_PICTURE_PIXELS
from plumewatch.errors import InputError
from plumewatch.vision.boxes import Picture

PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff"})
_JPEG_QUALITY = 88


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of these kinds at any depth, in order, but for hidden files and folders."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and os.path.realpath(Path(parent, name)) not in visited
        ]
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def decode_picture(data: bytes, name: str) -> Picture:
    """An encoded picture as RGB, turned upright by its EXIF data."""
    if not data:
        raise InputError(f"{name} is empty")
    try:
        picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error:
        raise InputError(f"{name} has more than {MAX_PICTURE_PIXELS:,} pixels") from None
    if picture is None:
        raise InputError(f"{name} is damaged, or not a JPEG, PNG, WebP, BMP or TIFF picture")
    return picture


def read_picture(path: Path) -> Picture:
    """A picture file as RGB."""
    try:
        return decode_picture(path.read_bytes(), str(path))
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
