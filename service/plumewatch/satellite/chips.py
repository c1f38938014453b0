"""Cutting labelled scenes into the square pictures of a training set."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from plumewatch.errors import InputError
from plumewatch.files import check_new_folder
from plumewatch.satellite.labels import SMOKE, Mark, check_one_level, read_marks
from plumewatch.satellite.layouts import open_scene
from plumewatch.satellite.scene import NO_DATA, Raster
from plumewatch.satellite.splits import Labelled, Strip, divide, inside
from plumewatch.vision.boxes import Floats, Picture, area, centred, enclosing

log = logging.getLogger(__name__)

# Less of a plume than this at a picture's edge gets no box.
_LEAST_VISIBLE = 0.1


@dataclass(frozen=True)
class Cut:
    """How a scene is cut into training pictures."""

    bands: tuple[str, ...]
    resolution_m: float
    side_px: int
    empties: float
    """The number of pictures without smoke for each one with."""
    offset: int | None = None


def write_set(
    pairs: Sequence[tuple[Path, Path]], cut: Cut, out: Path, on_progress: Callable[[float], None]
) -> str:
    """Write the set of these scenes and their labels, `data.yaml` last. Gives a summary."""
    check_new_folder(out)
    if len({path.resolve() for path, _ in pairs}) < len(pairs):
        raise InputError("a scene is given twice, so its plumes could be on two sides")
    scenes, levels, scaled = [], set(), set()
    for path, labels in pairs:
        with open_scene(path, offset=cut.offset) as scene:
            raster = scene.raster(cut.bands, cut.resolution_m)
            time, boxes = scene.product.sensing_time, _boxes(read_marks(labels, raster))
            scenes.append(Labelled(scene.name, time and time.date(), raster.place, boxes))
            levels.add(scene.product.level)
            scaled.add(raster.is_resampled)
            for note in raster.notes:
                log.warning("%s: %s", scene.name, note)
    level = check_one_level(levels)
    if len(scaled) > 1:
        raise InputError(
            "some scenes can be resampled and some cannot, so their pixels would differ"
        )
    way, strips = divide(scenes)

    pictures, plumes = Counter[str](), Counter[str]()
    for done, strip in enumerate(strips, 1):
        boxes = inside(scenes[strip.scene].boxes, strip)
        plumes[strip.split] += len(boxes)
        stem = re.sub(r"[^\w-]+", "_", scenes[strip.scene].name)[:80]
        with open_scene(pairs[strip.scene][0], offset=cut.offset) as scene:
            raster = scene.raster(cut.bands, cut.resolution_m)
            for (x, y), pixels, found in _chips(raster, strip, boxes, cut):
                _save(out, strip.split, f"{strip.scene}-{stem}-x{x}-y{y}", pixels, found)
                pictures[strip.split] += 1
        on_progress(done / len(strips))
    if barren := [split for split in plumes if not pictures[split]]:
        raise InputError(f"the scenes have no data where {barren[0]} was to be cut")

    facts: dict[str, object] = {split: f"images/{split}" for split in pictures}
    facts |= {"names": [SMOKE], "bands": cut.bands, "level": level}
    facts |= {"resolution_m": cut.resolution_m if any(scaled) else None}
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in facts.items() if value)
    (out / "data.yaml").write_text("".join(lines))
    counts = (f"{split} {plumes[split]} plumes in {n} pictures" for split, n in pictures.items())
    return f"split by {way}; {', '.join(counts)}"


def _boxes(marks: Sequence[Mark]) -> Floats:
    if unnamed := [mark for mark in marks if mark.label is None]:
        if len(unnamed) < len(marks):
            raise InputError(f"{unnamed[0].origin} has no label, and others have one")
        log.warning("No feature has a label, class or cover, so all %d are smoke", len(marks))
    plumes = [mark for mark in marks if mark.label in (None, SMOKE)]
    if others := sorted({str(mark.label) for mark in marks if mark.label not in (None, SMOKE)}):
        if not plumes:
            raise InputError(f"its labels are {', '.join(others)}, and none is smoke")
        log.warning("Not smoke, and so taught as background: %s", ", ".join(others))
    # The parts of one feature are one plume.
    parts = {o: [mark.box for mark in own] for o, own in groupby(plumes, lambda m: m.origin)}
    boxes = np.reshape([enclosing(own) for own in parts.values()], (-1, 4)).clip(0, 1)
    for origin, size in zip(parts, area(boxes), strict=True):
        if not size:
            raise InputError(f"{origin} has no area: a plume needs a box or a polygon")
    return boxes


def _chips(
    raster: Raster, strip: Strip, boxes: Floats, cut: Cut
) -> Iterator[tuple[list[int], Picture, Floats]]:
    """Each chip's corner, pixels and boxes in 0..1: each plume whole if it fits, then empties."""
    (height, width), side = raster.shape, cut.side_px
    low = np.array([round(strip.left * width), 0])
    high = np.array([round(strip.right * width), height])
    boxes, rng = boxes * (width, height, width, height), np.random.default_rng(strip.scene)

    def seen_from(corner: Picture) -> Floats:
        seen: Floats = (boxes - np.tile(corner, 2)).clip(0, side)
        return seen

    def read(corner: Picture) -> Picture:
        (left, top), (right, bottom) = corner, np.minimum(corner + side, high)
        # A strip that is narrower is filled up with no data, never with its neighbour's pixels.
        pixels = np.full((side, side, len(raster.bands)), NO_DATA, np.uint16)
        if right > left:
            pixels[: bottom - top, : right - left] = raster.read(top, bottom, left, right)
        return pixels

    last, covered, count = np.maximum(high - side, low), np.zeros(len(boxes), bool), 0
    for index in boxes[:, 1].argsort():
        if not covered[index]:
            ends = np.sort([boxes[index, :2], boxes[index, 2:] - side], 0)
            corner = np.rint(rng.uniform(*ends)).astype(int).clip(low, last)
            seen = seen_from(corner)
            shares = area(seen) / area(boxes)
            covered |= shares > 0.98
            count += 1
            is_visible = (shares >= _LEAST_VISIBLE) | (area(seen) >= _LEAST_VISIBLE * side**2)
            yield corner.tolist(), read(corner), seen[is_visible] / side

    columns, rows = (np.unique(np.arange(low[i], high[i], side).clip(max=last[i])) for i in (0, 1))
    wanted = round(cut.empties * (count or 3))
    for corner in rng.permutation(np.array([(x, y) for y in rows for x in columns], int)):
        if wanted and not area(seen_from(corner)).any() and (pixels := read(corner)).any():
            wanted -= 1
            yield corner.tolist(), pixels, np.zeros((0, 4))


def _save(out: Path, split: str, name: str, pixels: Picture, boxes: Floats) -> None:
    for kind in ("images", "labels"):
        (out / kind / split).mkdir(parents=True, exist_ok=True)
    np.save(out / f"images/{split}/{name}.npy", pixels)
    np.savetxt(out / f"labels/{split}/{name}.txt", centred(boxes), "0 %.6f %.6f %.6f %.6f")
