"""A scan as GeoJSON, and as a picture."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from plumewatch.errors import InputError
from plumewatch.satellite.bands import TRUE_COLOUR
from plumewatch.satellite.scanning import Scan
from plumewatch.satellite.scene import SatelliteScene
from plumewatch.vision.boxes import Picture
from plumewatch.vision.drawing import annotate, true_colour

_PREVIEW_PX = (800, 2000)


def as_geojson(scene: SatelliteScene, scan: Scan, notes: Sequence[str]) -> dict[str, Any]:
    """A scan as RFC 7946 GeoJSON, with the facts of the whole scene in foreign members."""
    time, place = scene.product.sensing_time, scan.raster.place
    facts = {
        "product_id": scene.product.id,
        "sensing_time": time and time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
    }
    features = [
        {
            "type": "Feature",
            "id": number,
            "geometry": place and place.geometry(plume.box),
            "properties": {"label": plume.label, "score": plume.score, "box": plume.box, **facts},
        }
        for number, plume in enumerate(scan.plumes, 1)
    ]
    more = {"notes": notes, "checksum": _checksum(features)}
    return {"type": "FeatureCollection", **facts, **more, "features": features}


def is_untouched(path: Path) -> bool:
    """Whether it is a scan's result that nobody has corrected since."""
    try:
        found = json.loads(path.read_bytes())
        return bool(found["checksum"] == _checksum(found["features"]))
    except (ValueError, LookupError, TypeError):
        return False


def _checksum(features: object) -> str:
    return f"{zlib.crc32(json.dumps(features).encode()):08x}"


def check_preview(scene: SatelliteScene, path: Path) -> None:
    if missing := [band for band in TRUE_COLOUR if band not in scene.bands]:
        raise InputError(f"it lacks the band {', '.join(missing)}, which a preview needs")
    scene.protect(path)


def preview(scene: SatelliteScene, scan: Scan, resolution_m: float | None) -> Picture:
    """What was scanned, in true colour and with its boxes."""
    raster = scene.raster(TRUE_COLOUR, resolution_m)
    corner, sides = np.array(scan.region[:2]), np.subtract(scan.region[2:], scan.region[:2])
    longest_px = (sides * raster.shape[::-1]).max()
    width, height = np.multiply(raster.shape[::-1], np.clip(longest_px, *_PREVIEW_PX) / longest_px)
    raster = replace(raster, shape=(max(1, round(height)), max(1, round(width))))
    left, top, right, bottom = np.rint(np.multiply(scan.region, raster.shape[::-1] * 2)).astype(int)
    pixels = raster.read(top, max(bottom, top + 1), left, max(right, left + 1))
    boxes = [(np.reshape(plume.box, (2, 2)) - corner) / sides for plume in scan.plumes]
    shown = [replace(p, box=tuple(b.ravel())) for p, b in zip(scan.plumes, boxes, strict=True)]
    return annotate(true_colour(pixels), shown)
