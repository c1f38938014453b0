"""Writing synthetic scenes as a dataset in YOLO layout."""

import io
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from plumewatch.vision.boxes import Picture, centred
from plumewatch.vision.devices import usable_cores
from plumewatch.vision.picture_files import open_picture
from plumewatch.vision.pictures import read_picture, resize
from plumewatch_models.sheets import tile, write_sheet
from plumewatch_models.synth.photos.scene import CLASSES, make_scene
from plumewatch_models.synth.photos.stock import Stock, Tracker

log = logging.getLogger(__name__)

_LONGEST_PX = 1280
_SHEET_PICTURES = 24
_CHUNK = 16
_JPEG_QUALITIES = (75, 96)


def write_dataset(
    backgrounds: Sequence[Path],
    stock: Stock,
    folder: Path,
    count: int,
    val_share: float,
    seed: int,
    track: Tracker,
) -> None:
    """Write `count` scenes as a dataset, `data.yaml` last.

    No background is in both splits, unless there is only one.
    """
    distinct = sorted(set(backgrounds))
    shuffled = [distinct[i] for i in np.random.default_rng(seed).permutation(len(distinct))]
    val_count = max(1, round(val_share * count)) if val_share > 0 else 0
    held = shuffled[: max(1, round(val_share * len(distinct)))] if val_count else []
    rest = set(distinct) - set(held)
    pools = {"val": held, "train": [path for path in backgrounds if path in rest] or held}
    if val_count and len(distinct) == 1:
        log.warning("There is one background, so train and val share it")
    splits = ["train"] * (count - val_count) + ["val"] * val_count
    for split in set(splits):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)

    def make(number: int) -> Picture | None:
        rng, split = np.random.default_rng([seed, number]), splits[number]
        source = pools[split][rng.integers(len(pools[split]))]
        picture, objects = make_scene(_read_background(source), stock, rng)
        name = f"{split}/synth-{seed}-{number:06}"
        (folder / f"images/{name}.jpg").write_bytes(_encode_like(picture, source, rng))
        rows = np.hstack([objects[:, 4:], centred(objects[:, :4])])
        np.savetxt(folder / f"labels/{name}.txt", rows, "%d %.5f %.5f %.5f %.5f")
        return tile(picture, objects, CLASSES) if number < _SHEET_PICTURES else None

    tiles: list[Picture] = []
    with ThreadPoolExecutor(usable_cores()) as pool:
        for first in track(range(0, count, _CHUNK), "Making pictures"):
            made = pool.map(make, range(first, min(first + _CHUNK, count)))
            tiles += [picture for picture in made if picture is not None]
    write_sheet(folder / "sheet.jpg", tiles, 6)
    lines = [f"{split}: images/{split}\n" for split in dict.fromkeys(splits)]
    (folder / "data.yaml").write_text("".join([*lines, f"names: [{', '.join(CLASSES)}]\n"]))


def _read_background(path: Path) -> Picture:
    picture = read_picture(path)
    height, width = picture.shape[:2]
    scale = min(1.0, _LONGEST_PX / max(height, width))
    return resize(picture, round(height * scale), round(width * scale))


def _encode_like(picture: Picture, source: Path, rng: np.random.Generator) -> bytes:
    """A JPEG with its background's own quantisation tables, where that has any."""
    with open_picture(source, str(source)) as original:
        tables = getattr(original, "quantization", None)
    options = {"qtables": tables} if tables else {"quality": int(rng.integers(*_JPEG_QUALITIES))}
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", **options)
    return buffer.getvalue()
