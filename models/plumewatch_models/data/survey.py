"""Reading every picture once before a run: which are broken, and which leak into `val`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from plumewatch.errors import InputError
from plumewatch.vision.boxes import Floats
from plumewatch_models.data.example import Example

_THUMBNAIL_PX = 32
# Correlation of two thumbnails' edges. A resized, recompressed or brightened copy stays above it.
_SAME_PICTURE = 0.95


def survey(train: Sequence[Example], val: Sequence[Example]) -> list[tuple[Path, Path]]:
    """Pairs of a `val` picture and its copy in `train`, mirrored or not. Raises for bad files."""
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        results = list(pool.map(_thumbnail, [*train, *val]))
    if problems := dict.fromkeys(result for result in results if isinstance(result, str)):
        raise InputError("\n".join(problems))
    thumbnails = np.array(results, np.float32)
    trained = thumbnails[: len(train)].reshape(len(train), -1)
    pairs = []
    for example, thumbnail in zip(val, thumbnails[len(train) :], strict=True):
        likeness = np.maximum(trained @ thumbnail.ravel(), trained @ thumbnail[:, ::-1].ravel())
        if likeness.max() >= _SAME_PICTURE:
            pairs.append((example.path, train[likeness.argmax()].path))
    return pairs


def _thumbnail(example: Example) -> Floats | str:
    """The picture's edges, at unit length; or why it cannot be read."""
    try:
        picture = example.read()
    except InputError as error:
        return str(error)
    size = (_THUMBNAIL_PX, _THUMBNAIL_PX)
    small = cv2.resize(picture[..., picture.shape[2] // 2], size, interpolation=cv2.INTER_AREA)
    edges = np.asarray(cv2.Laplacian(small.astype(np.float32), cv2.CV_32F), np.float32)
    return edges / max(float(np.linalg.norm(edges)), 1.0)
