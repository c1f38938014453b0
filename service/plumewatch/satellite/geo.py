"""Where a scene lies on the earth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS

from plumewatch.errors import InputError
from plumewatch.vision.boxes import Box, Floats

WGS84 = CRS.from_epsg(4326)
_GEOCENTRIC = CRS.from_epsg(4978)
# About a decimetre.
_DECIMALS = 6
# A metre of UTM is up to this much off a metre on the ground.
_MAP_SCALE_ERROR = 0.005
_CORNERS = np.array([(0.0, 0.0), (0.0, 1.0), (1.0, 1.0), (1.0, 0.0)])


@dataclass(frozen=True)
class Place:
    """A scene's georeferencing."""

    crs: CRS
    to_map: Affine
    """The transform from (x, y) in 0..1 of the scene to the map's coordinates."""
    shape: tuple[int, int]
    """The file's height and width in pixels."""

    @classmethod
    def of(cls, dataset: Any, name: str) -> "Place | None":
        if not dataset.crs or dataset.transform.is_identity:
            return None
        to_map = dataset.transform @ Affine.scale(dataset.width, dataset.height)
        place = cls(dataset.crs, to_map, dataset.shape)
        try:
            if all(0 < side < np.inf for side in place.pixel_m):
                return place
        except CPLE_BaseError:
            pass
        raise InputError(f"{name} is georeferenced to no place on the earth")

    @cached_property
    def pixel_m(self) -> tuple[float, float]:
        """A pixel's height and width on the ground, which a map's units need not tell."""
        height, width = self.shape
        points = self._mapped(np.add([(0, 0), (0, 1 / height), (1 / width, 0)], 0.5))
        space = np.array(warp.transform(self.crs, _GEOCENTRIC, *points.T, [0, 0, 0])).T
        sides = np.linalg.norm(space[1:] - space[0], axis=1)
        is_whole = np.abs(sides - sides.round()) < _MAP_SCALE_ERROR * sides
        tall, wide = np.where(is_whole, sides.round(), sides).tolist()
        return tall, wide

    def matches(self, other: "Place") -> bool:
        """Whether both cover the same ground, to within the coarser one's pixel."""
        slack = 1 / np.minimum(self.shape, other.shape)[::-1]
        corners = np.column_stack(~self.to_map @ other._mapped(_CORNERS).T)
        return self.crs == other.crs and bool((np.abs(corners - _CORNERS) <= slack).all())

    def geometry(self, box: Box) -> dict[str, Any]:
        """The box as RFC 7946 wants it: anticlockwise, and cut in two at the antimeridian."""
        corners = self._corners(box).tolist()
        outline = {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}
        made = warp.transform_geom(self.crs, WGS84, outline, precision=_DECIMALS)
        polygons = [made["coordinates"]] if made["type"] == "Polygon" else made["coordinates"]
        turned = [[_anticlockwise(np.array(polygon[0]))] for polygon in polygons]
        if len(turned) > 1:
            return {"type": "MultiPolygon", "coordinates": turned}
        return {"type": "Polygon", "coordinates": turned[0]}

    def locate(self, points: Floats, crs: CRS = WGS84) -> Floats:
        """(N, 2) points of another system as (x, y) in 0..1 of the scene, or beyond it."""
        try:
            mapped = np.array(warp.transform(crs, self.crs, *points.T))
        except CPLE_BaseError:
            # It is too far round the earth for the scene's projection.
            return np.full_like(points, -1.0)
        return np.column_stack(~self.to_map @ mapped)

    def box_in(self, other: "Place", box: Box) -> Floats:
        """A box of this scene, as `[x1, y1, x2, y2]` in 0..1 of another."""
        corners = other.locate(self._corners(box), self.crs)
        return np.concatenate([corners.min(0), corners.max(0)])

    def region(self, bbox: Box) -> Box:
        """The part of the scene around (west, south, east, north) in degrees."""
        corners = self._mapped(_CORNERS)
        own = warp.transform_bounds(self.crs, WGS84, *corners.min(0), *corners.max(0))
        (west, south, east, north), wanted = _unwrapped(own), np.array(_unwrapped(bbox))
        for turn in (0, 360, -360):
            moved = wanted + np.array([turn, 0, turn, 0])
            low, high = np.maximum(moved[:2], (west, south)), np.minimum(moved[2:], (east, north))
            if (low < high).all():
                grid = np.stack(np.meshgrid(*np.linspace(low, high, 9).T), 2).reshape(-1, 2)
                shares = self.locate(grid).clip(0, 1)
                (x1, y1), (x2, y2) = shares.min(0).tolist(), shares.max(0).tolist()
                if x1 < x2 and y1 < y2:
                    return x1, y1, x2, y2
        covered = ",".join(f"{degrees:.3f}" for degrees in own)
        raise InputError(f"the bbox lies outside it: its west,south,east,north are {covered}")

    def _corners(self, box: Box) -> Floats:
        return self._mapped(_CORNERS * np.subtract(box[2:], box[:2]) + box[:2])

    def _mapped(self, shares: Floats) -> Floats:
        return np.column_stack(self.to_map @ tuple(shares.T))


def _unwrapped(bbox: Box) -> Box:
    west, south, east, north = bbox
    return west, south, east + 360 * (east < west), north


def _anticlockwise(ring: Floats) -> list[list[float]]:
    x, y = (ring - ring[0]).T
    points: list[list[float]] = ring[:: 1 if x[:-1] @ y[1:] >= x[1:] @ y[:-1] else -1].tolist()
    return points
