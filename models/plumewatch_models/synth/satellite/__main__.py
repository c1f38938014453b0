"""`python -m plumewatch_models.synth.satellite` writes the scene model's training set."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from plumewatch.files import check_new_folder
from plumewatch.satellite.layouts import open_scene
from plumewatch.vision.boxes import Picture, centred
from plumewatch.vision.devices import usable_cores
from plumewatch_models.sheets import tile, write_sheet
from plumewatch_models.synth.satellite import BANDS
from plumewatch_models.synth.satellite.picture import make_picture

RESOLUTION_M = 60
_SHEET_PICTURES = 30


def read_ground(path: Path) -> Picture:
    """A scene's own pixels, whatever their size: a cloud looks much the same at any."""
    with open_scene(path) as scene:
        raster = scene.raster(BANDS, None)
        return raster.read(0, raster.shape[0], 0, raster.shape[1])


def main(
    scenes: Annotated[list[Path], typer.Argument(help="Real scenes without smoke.")],
    out: Annotated[Path, typer.Option(help="A new folder for the dataset.")],
    count: Annotated[int, typer.Option(min=20, help="Pictures in train.")] = 6000,
    size_px: int = 256,
    seed: int = 0,
) -> None:
    """Write a training set. The right third of each scene is ground for `test` alone."""
    check_new_folder(out)
    thirds = [np.split(g, [2 * g.shape[1] // 3], 1) for g in map(read_ground, scenes)]
    left, right = ([np.ascontiguousarray(parts[side]) for parts in thirds] for side in (0, 1))
    splits = {"train": (left, count), "val": (left, count // 20), "test": (right, count // 20)}

    def make(split: str, number: int) -> Picture | None:
        rng = np.random.default_rng([seed, list(splits).index(split), number])
        pixels, boxes = make_picture(splits[split][0], size_px, rng)
        np.save(out / f"images/{split}/{number:06}.npy", pixels)
        classes = np.zeros((len(boxes), 1))
        rows = np.hstack([classes, centred(boxes)])
        np.savetxt(out / f"labels/{split}/{number:06}.txt", rows, "%d %.5f %.5f %.5f %.5f")
        shown = split == "train" and number < _SHEET_PICTURES
        return tile(pixels, np.hstack([boxes, classes]), ["smoke"]) if shown else None

    tiles: list[Picture] = []
    with ThreadPoolExecutor(usable_cores()) as pool:
        for split, (_, total) in splits.items():
            for kind in ("images", "labels"):
                (out / kind / split).mkdir(parents=True)
            tiles += [t for t in pool.map(make, [split] * total, range(total)) if t is not None]
    write_sheet(out / "sheet.jpg", tiles, 6)
    lines = [f"{split}: images/{split}" for split in splits]
    lines += ["names: [smoke]", f"bands: [{', '.join(BANDS)}]", f"resolution_m: {RESOLUTION_M}"]
    (out / "data.yaml").write_text("\n".join([*lines, "level: L2A\n"]))
    print(f"{out / 'data.yaml'}: look at {out / 'sheet.jpg'}")


if __name__ == "__main__":
    typer.run(main)
