"""The part of a picture that is watched."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from plumewatch.vision.boxes import Box, Picture

_CELLS = 200
# A box is drawn around a thing with room to spare, so it pokes out of a zone that holds the thing.
_LEAST_SHARE_OF_BOX = 0.3
# However large the part in an excluded zone, this much of the picture outside it has spread.
_AMPLE_SHARE_OF_PICTURE = 0.05
# A plume may be far larger than an included zone that it covers.
_LEAST_SHARE_OF_ZONE = 0.5

_Share = Annotated[float, Field(ge=0, le=1, strict=True)]
_Points = tuple[tuple[_Share, _Share], ...]


def _has_area(points: _Points) -> _Points:
    if cv2.contourArea(cv2.convexHull(np.array(points, np.float32))) < 1 / _CELLS**2:
        raise ValueError("the polygon has no area")
    return points


Polygon = Annotated[_Points, Field(min_length=3, max_length=64), AfterValidator(_has_area)]


class Zones:
    """The included polygons, or the whole picture, less the excluded ones."""

    def __init__(self, include: Sequence[Polygon], exclude: Sequence[Polygon]) -> None:
        self._all = _cover(include, exclude) if include or exclude else None
        self._each = [_cover([polygon], exclude) for polygon in include]

    @property
    def is_blind(self) -> bool:
        """Whether the zones leave nothing to watch."""
        return self._all is not None and not self._all.any()

    def unwatched(self, height: int, width: int) -> NDArray[np.bool_]:
        """Which pixels of a picture of this shape are not watched."""
        if self._all is None:
            return np.zeros((height, width), bool)
        mask = cv2.resize(self._all, (width, height), interpolation=cv2.INTER_NEAREST)
        return np.logical_not(mask)

    def watches(self, box: Box) -> bool:
        """Whether enough of the box lies in the watched part."""
        if self._all is None:
            return True
        x1, y1 = (min(int(value * _CELLS), _CELLS - 1) for value in box[:2])
        x2, y2 = max(round(box[2] * _CELLS), x1 + 1), max(round(box[3] * _CELLS), y1 + 1)
        watched = np.count_nonzero(self._all[y1:y2, x1:x2])
        enough = min(
            _LEAST_SHARE_OF_BOX * (x2 - x1) * (y2 - y1), _AMPLE_SHARE_OF_PICTURE * _CELLS**2
        )
        return bool(watched >= enough) or any(
            np.count_nonzero(zone[y1:y2, x1:x2]) > _LEAST_SHARE_OF_ZONE * np.count_nonzero(zone)
            for zone in self._each or [self._all]
        )


def _cover(include: Sequence[Polygon], exclude: Sequence[Polygon]) -> Picture:
    mask = np.full((_CELLS, _CELLS), not include, np.uint8)
    for polygons, value in ((include, 1), (exclude, 0)):
        # One at a time: where two polygons of one call overlap, OpenCV leaves a hole.
        for polygon in polygons:
            cv2.fillPoly(mask, [np.rint(np.multiply(polygon, _CELLS - 1)).astype(np.int32)], value)
    return mask
