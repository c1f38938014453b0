"""A labelled picture on disk, and in memory."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plumewatch.errors import InputError
from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.pictures import PICTURE_SUFFIXES, read_picture

ARRAY_SUFFIX = ".npy"
EXAMPLE_SUFFIXES = PICTURE_SUFFIXES | {ARRAY_SUFFIX}


@dataclass(frozen=True)
class Example:
    """A picture's file and its labels."""

    path: Path
    objects: Floats
    """(M, 5) `[x1, y1, x2, y2, class]`, in 0..1 of the upright picture."""
    unlabelled: tuple[int, ...] = ()
    """Classes that may be in the picture without a box."""
    channels: tuple[int, ...] = (0, 1, 2)
    """The channels of the file that the model takes, in its order."""
    pixel_type: str = "uint8"

    def read(self) -> Picture:
        """(H, W, bands) pixels."""
        is_array = self.path.suffix.lower() == ARRAY_SUFFIX
        picture = _read_array(self.path) if is_array else read_picture(self.path)
        if picture.dtype != self.pixel_type:
            hint = "" if is_array else f"; only {ARRAY_SUFFIX} files keep more than 8 bits"
            raise InputError(f"{self.path} holds {picture.dtype}, not {self.pixel_type}{hint}")
        if picture.shape[2] <= max(self.channels):
            raise InputError(f"{self.path} has fewer bands than its dataset names")
        whole = self.channels == tuple(range(picture.shape[2]))
        return picture if whole else np.ascontiguousarray(picture[..., self.channels])

    @property
    def is_empty(self) -> bool:
        """Whether it is known to show nothing."""
        return not (len(self.objects) or self.unlabelled)


@dataclass(frozen=True)
class Sample:
    """A picture with its labels, both (M, 5) `[x1, y1, x2, y2, class]` in its pixels."""

    picture: Picture
    objects: Floats
    unlabelled: Floats
    """Regions in which the class may be present without a box."""

    @classmethod
    def of(cls, example: Example, picture: Picture) -> "Sample":
        """The example's labels on its picture, at whatever size that has."""
        height, width = picture.shape[:2]
        scale = np.array([width, height, width, height, 1], np.float32)
        whole = np.array([[0, 0, 1, 1, index] for index in example.unlabelled], np.float32)
        return cls(picture, example.objects * scale, whole.reshape(-1, 5) * scale)


def fingerprint(examples: Iterable[Example]) -> str:
    """A hash that changes with any picture's name or labels, but not when the dataset is moved."""
    facts = [(e.path.name, e.objects.tolist(), e.unlabelled) for e in examples]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _read_array(path: Path) -> Picture:
    try:
        picture: Picture = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is not a NumPy array: {error}") from None
    if picture.ndim != 3 or not picture.size:
        raise InputError(f"{path} must have the shape (height, width, bands)")
    return picture
