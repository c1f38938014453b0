"""What an analyst has marked in a scene: GeoJSON, YOLO boxes, or a sheet of points."""

import json
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from plumewatch.errors import InputError
from plumewatch.satellite.geo import WGS84
from plumewatch.satellite.scene import Raster
from plumewatch.spreadsheets import read_sheet
from plumewatch.vision.boxes import Box, Floats
from plumewatch.vision.metadata import class_name

log = logging.getLogger(__name__)

SMOKE = "smoke"
MAX_BYTES = 50_000_000
_SHEETS = (".csv", ".xlsx", ".xls", ".ods")
_SUFFIXES = (".geojson", ".txt", *_SHEETS)
_LABEL_KEYS = ("label", "class", "cover")
_COLUMNS = {
    **dict.fromkeys(_LABEL_KEYS, "label"),
    **dict.fromkeys(("lon", "long", "lng", "longitude"), "lon"),
    **dict.fromkeys(("lat", "latitude"), "lat"),
    **dict.fromkeys(("col", "column"), "column"),
    "row": "row",
    # As GDAL and QGIS write them. Pixels that are given so would lie far outside the scene.
    "x": "lon",
    "y": "lat",
}


@dataclass(frozen=True)
class Mark:
    """One point or polygon that an analyst has marked."""

    label: str | None
    origin: str
    """Where it is in its file, for messages."""
    rings: Sequence[Floats]
    """Its points, (N, 2) in 0..1 of the scene: one point, or an outline and its holes."""

    @property
    def is_point(self) -> bool:
        return len(self.rings[0]) == 1

    @property
    def box(self) -> Box:
        (x1, y1), (x2, y2) = self.rings[0].min(0).tolist(), self.rings[0].max(0).tolist()
        return x1, y1, x2, y2


def pair(scenes: Sequence[Path], given: Sequence[Path], option: str) -> list[tuple[Path, Path]]:
    """Each scene with its marks: those given, or else the file of its name that lies beside it."""
    if given and len(given) != len(scenes):
        raise InputError(f"give {option} once for each scene, in their order")
    return list(zip(scenes, given or [_beside(scene, option) for scene in scenes], strict=True))


def _beside(scene: Path, option: str) -> Path:
    whole = scene.absolute()
    folder, stems = whole.parent, (whole.name, whole.stem, whole.stem.removesuffix(".SAFE"))
    files = {folder / f"{stem}{suffix}" for stem in stems for suffix in _SUFFIXES}
    found = sorted(file for file in files if file.is_file() and file != whole)
    if len(found) > 1:
        raise InputError(f"{found[0].name} and {found[1].name} both lie there: give {option}")
    if not found:
        raise InputError(f"there is no {stems[-1]}.geojson or .txt beside {scene}: give {option}")
    return found[0]


def read_marks(path: Path, raster: Raster) -> list[Mark]:
    """The marks in a file that touch the scene."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over {MAX_BYTES // 10**6} MB")
    readers = {".geojson": _geojson, ".json": _geojson, ".txt": _yolo}
    readers |= dict.fromkeys(_SHEETS, _points)
    if not (reader := readers.get(path.suffix.lower())):
        raise InputError(
            f"{path.name} is not .geojson, YOLO's .txt, or a spreadsheet: export it as GeoJSON"
        )
    try:
        marks = list(reader(path.read_bytes(), path.name, raster))
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8 text") from None
    inside = [mark for mark in marks if max(mark.box[:2]) < 1 and min(mark.box[2:]) >= 0]
    if marks and not inside:
        raise InputError(f"all of {path.name} lies outside it: is longitude before latitude?")
    if outside := len(marks) - len(inside):
        log.warning("%s: %d of %d lie outside the scene", path.name, outside, len(marks))
    return inside


def check_one_level(levels: Iterable[str | None]) -> str | None:
    """The level of scenes that are used together, if it is known."""
    if len(known := set(filter(None, levels))) > 1:
        raise InputError("the scenes are of both L1C and L2A, whose reflectances differ")
    return next(iter(known), None)


def _label(text: object) -> str | None:
    name = class_name(str(text)) if text is not None else ""
    return SMOKE if name == "plume" else name or None


def _outline(box: Sequence[float]) -> list[Floats]:
    x1, y1, x2, y2 = box
    return [np.array([(x1, y1), (x1, y2), (x2, y2), (x2, y1), (x1, y1)], float)]


def _geojson(data: bytes, name: str, raster: Raster) -> Iterator[Mark]:
    origin = name
    try:
        root = json.loads(data.decode("utf-8-sig"))
        features = root["features"] if root["type"] == "FeatureCollection" else [root]
        # QGIS keeps a layer's own system, and names it as GeoJSON did before RFC 7946.
        crs = CRS.from_string(root["crs"]["properties"]["name"]) if root.get("crs") else WGS84
        keys = [*_LABEL_KEYS, *_fields_that_say_smoke(features)]
        for number, feature in enumerate(features, 1):
            origin = f"{name}, feature {number}"
            facts = {k.strip().lower(): v for k, v in (feature.get("properties") or {}).items()}
            label = next(filter(None, (_label(facts.get(key)) for key in keys)), None)
            for rings in _shapes(feature["geometry"], facts, crs, raster, origin):
                if not all(np.isfinite(ring).all() for ring in rings):
                    raise ValueError
                yield Mark(label, origin, rings)
    except json.JSONDecodeError as error:
        raise InputError(f"{name} is not JSON: {error}") from None
    except UnicodeError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(f"{origin} is not GeoJSON of points or polygons") from None


def _fields_that_say_smoke(features: Any) -> list[str]:
    """The properties that some feature sets to smoke, whatever they are called.

    Such a field is where the other features say `cloud`.
    """
    facts = (pair for feature in features for pair in (feature.get("properties") or {}).items())
    return sorted({key.strip().lower() for key, value in facts if _label(value) == SMOKE})


def _shapes(
    geometry: Any, facts: dict[str, Any], crs: CRS, raster: Raster, origin: str
) -> Iterator[list[Floats]]:
    if geometry is None and "box" not in facts:
        raise InputError(f"{origin} has no geometry")
    if geometry is None or (raster.place is None and "box" in facts):
        # As `scan` writes it for a scene with no georeferencing.
        yield _outline(facts["box"])
        return
    if raster.place is None:
        raise InputError(
            f"it has no georeferencing to place {origin} by: use YOLO boxes, or a CSV with "
            "label, column and row"
        )
    kind, coordinates = geometry["type"], geometry["coordinates"]
    for shape in coordinates if kind.startswith("Multi") else [coordinates]:
        rings = {"Point": [[shape]], "Polygon": shape}[kind.removeprefix("Multi")]
        points = [np.array(ring, float)[:, :2] for ring in rings]
        if not all(np.isfinite(ring).all() for ring in points):
            raise InputError(f"{origin} has a coordinate that is no number")
        if crs.is_geographic and (np.abs(points[0]) > (360, 90)).any():
            raise InputError(f"{origin} is not in degrees of longitude and latitude")
        yield [raster.place.locate(ring, crs) for ring in points]


def _yolo(data: bytes, name: str, _: Raster) -> Iterator[Mark]:
    for number, line in enumerate(data.decode("utf-8-sig").splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        origin = f"{name}, line {number}"
        try:
            index, x, y, width, height = map(float, line.split())
        except ValueError:
            raise InputError(f"{origin}: expected class, x, y, width and height") from None
        if not all(0 <= value <= 1 for value in (x, y, width, height)):
            raise InputError(f"{origin}: a box is in 0..1 of the scene")
        if index != 0:
            raise InputError(f"{origin}: the only class is 0, smoke")
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        yield Mark(SMOKE, origin, _outline(box))


def _points(data: bytes, name: str, raster: Raster) -> Iterator[Mark]:
    def is_header(columns: set[str]) -> bool:
        return columns >= {"label", "lon", "lat"} or columns >= {"label", "column", "row"}

    wanted = "label, lon and lat, or label, column and row"
    for row in read_sheet(data, name, _COLUMNS, is_header, wanted).rows:
        origin, in_degrees = f"{name}, line {row.line}", {"lon", "lat"} <= row.cells.keys()
        cells = [row.cells[key] for key in (("lon", "lat") if in_degrees else ("column", "row"))]
        try:
            # In a column's number a comma can only be a thousands mark, which is not guessed at.
            x, y = (float(c.replace(",", ".").rstrip("°")) if in_degrees else int(c) for c in cells)
            if row.overflows or not math.isfinite(x + y):
                raise ValueError
        except (ValueError, OverflowError):
            kind = "decimal degrees" if in_degrees else "whole pixels"
            raise InputError(f"{origin}: expected a label and two numbers, in {kind}") from None
        if not in_degrees:
            point = np.array([[x + 0.5, y + 0.5]]) / raster.shape[::-1]
        elif raster.place and (abs(x) > 360 or abs(y) > 90):
            raise InputError(f"{origin} is not in degrees of longitude and latitude")
        elif raster.place:
            point = raster.place.locate(np.array([[x, y]]))
        else:
            raise InputError(f"it has no georeferencing, so {name} needs column and row")
        yield Mark(_label(row.cells["label"]), origin, [point])
