"""Finding plumes in a scene, tile by tile."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from plumewatch.errors import InputError, ModelError
from plumewatch.satellite.bands import parse_bands
from plumewatch.satellite.scene import NO_DATA, Raster, SatelliteScene
from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Detection, Picture, box_area, overlap
from plumewatch.vision.detector import Detector
from plumewatch.vision.letterbox import Letterbox

TILE_PX = 640
MAX_SIDE_PX = 12_000
MAX_PLUMES = 1000
# A plume that is longer than the tiles' overlap may be whole in none. A second pass over the
# scene, this many times smaller, finds those.
_COARSE = 3
_LEAST_LONG_PX = 120
# A box is a part of a longer one if it has these shares of its area inside, and of that length.
_PART_INSIDE = 0.7
_PART_LENGTH = 0.2
_LEAST_DATA_SHARE = 0.5

Parts = list[tuple[Box, list[Detection]]]


@dataclass(frozen=True)
class Scan:
    """The result of scanning a scene."""

    raster: Raster
    region: Box
    """The part that was scanned."""
    plumes: list[Detection]
    """The plumes, best first. Like `region`, they are in 0..1 of the scene."""
    notes: tuple[str, ...]


def scan(
    scene: SatelliteScene,
    detector: Detector,
    bbox: Box | None = None,
    min_score: float | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Scan:
    """Find a scene's plumes, holding one row of tiles and the scene at a third of its size."""
    info = detector.info
    if info.pixel_type != "uint16":
        raise ModelError(f"{detector.name} takes a camera's pictures, not a scene's reflectance")
    raster = scene.raster(parse_bands(info.bands), info.resolution_m)
    top, bottom, left, right = _window(raster, bbox)
    shape = bottom - top, right - left
    # Of each three pixels, the middle one.
    coarse = np.zeros((*((side + 1) // _COARSE for side in shape), len(raster.bands)), np.uint16)
    is_blank = True

    def read(first: int, last: int) -> Picture:
        nonlocal is_blank
        rows = raster.read(top + first, top + last, left, right)
        kept = rows[(1 - first) % _COARSE :: _COARSE, 1::_COARSE]
        coarse[(first + 1) // _COARSE :][: len(kept)] = kept
        is_blank = is_blank and not rows.any()
        return rows

    parts: Parts = []
    total = math.prod(len(tiles.starts(side, TILE_PX)) for side in shape)
    for part in _look(read, shape, detector, min_score):
        parts.append(part)
        on_progress(len(parts) / total)
    if max(shape) >= _LEAST_LONG_PX and coarse.size:
        parts += _look_coarsely(coarse, shape, detector, min_score)

    notes = list(raster.notes)
    if info.level and (level := scene.product.level) and level != info.level:
        notes.append(f"It is {level}, and the model was trained on {info.level}: expect mistakes.")
    if is_blank:
        notes.append("It has no data here, so nothing could be seen.")
    elif (coarse == 1).sum() > np.count_nonzero(coarse) / 2:
        notes.append(
            "Most of its reflectance is 0 or less. If that is not the sea, give --offset 0."
        )
    scores = sorted((d.score for _, found in parts for d in found), reverse=True)
    if len(scores) > MAX_PLUMES:
        notes.append(f"Only the best {MAX_PLUMES:,} boxes were kept: raise --min-score.")
        parts = [(r, [d for d in found if d.score > scores[MAX_PLUMES]]) for r, found in parts]
    plumes = _without_parts(tiles.merge(parts, info.nms_iou), np.array(shape[::-1]))
    x1, y1, x2, y2 = np.divide((left, top, right, bottom), raster.shape[::-1] * 2).tolist()
    placed = [replace(d, box=tiles.from_region(d.box, (x1, y1, x2, y2))) for d in plumes]
    return Scan(raster, (x1, y1, x2, y2), placed, tuple(notes))


def _window(raster: Raster, bbox: Box | None) -> tuple[int, int, int, int]:
    if bbox and not raster.place:
        raise InputError("it has no georeferencing, so a bbox means nothing in it")
    region = raster.place.region(bbox) if bbox and raster.place else tiles.WHOLE
    x1, y1, x2, y2 = np.multiply(region, raster.shape[::-1] * 2).tolist()
    top, bottom, left, right = int(y1), math.ceil(y2), int(x1), math.ceil(x2)
    if (side := max(bottom - top, right - left)) > MAX_SIDE_PX:
        raise InputError(
            f"it is {side:,} px across at the model's resolution, over the limit of "
            f"{MAX_SIDE_PX:,}: scan a part, with a bbox"
        )
    return top, bottom, left, right


def _look(
    read: Callable[[int, int], Picture],
    shape: Sequence[int],
    detector: Detector,
    min_score: float | None,
) -> Iterator[tuple[Box, list[Detection]]]:
    """Each tile's region and detections. Every row is read once, in order."""
    (height, width), strip, read_to = shape, None, 0
    for top in tiles.starts(height, TILE_PX):
        bottom = min(top + TILE_PX, height)
        new = read(read_to, bottom)
        strip = new if strip is None else np.concatenate([strip, new])[top - bottom :]
        read_to = bottom
        for left in tiles.starts(width, TILE_PX):
            right = min(left + TILE_PX, width)
            region = left / width, top / height, right / width, bottom / height
            yield region, _detect(strip[:, left:right], detector, min_score)


def _look_coarsely(
    coarse: Picture, shape: tuple[int, int], detector: Detector, min_score: float | None
) -> Iterator[tuple[Box, list[Detection]]]:
    """Each coarse tile's region and long plumes, in 0..1 of a scene of that `shape`."""
    # Its pixels cover one more or one fewer than the scene has.
    stretch = np.tile(np.multiply(coarse.shape[1::-1], _COARSE) / shape[::-1], 2)
    for region, found in _look(lambda a, b: coarse[a:b], coarse.shape[:2], detector, min_score):
        x1, y1, x2, y2 = np.where(np.equal(region, 1), 1, region * stretch).tolist()
        pixels = np.subtract((x2, y2), (x1, y1)) * shape[::-1]
        yield (x1, y1, x2, y2), [d for d in found if _length(d.box, pixels) >= _LEAST_LONG_PX]


def _detect(tile: Picture, detector: Detector, min_score: float | None) -> list[Detection]:
    has_data = tile[..., 0] != NO_DATA
    if not has_data.any():
        return []
    # A small scene is padded and never enlarged, since the model knows one resolution.
    fit = Letterbox((TILE_PX, TILE_PX), *has_data.shape)
    found = detector.select(detector.infer([fit.place(tile)])[0], fit, min_score)
    return [d for d in found if tiles.crop(has_data, d.box)[0].mean() >= _LEAST_DATA_SHARE]


def _length(box: Box, sides: Picture) -> float:
    return float((np.subtract(box[2:], box[:2]) * sides).max())


def _without_parts(found: list[Detection], sides: Picture) -> list[Detection]:
    """The plumes less the boxes of their parts, such as a dense head, which plain NMS leaves."""
    kept: list[Detection] = []
    for part in sorted(found, key=lambda d: -box_area(d.box)):
        for index, whole in enumerate(kept):
            if (
                whole.label == part.label
                and whole.score >= part.score / 2
                and overlap(whole.box, part.box) >= _PART_INSIDE
                and _length(part.box, sides) >= _PART_LENGTH * _length(whole.box, sides)
            ):
                kept[index] = replace(whole, score=max(whole.score, part.score))
                break
        else:
            kept.append(part)
    return sorted(kept, key=lambda d: -d.score)
