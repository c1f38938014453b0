"""The shipped scene model on the real scenes, and a scan's time and memory on a generated tile."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from plumewatch.vision.boxes import iou
from plumewatch_models.synth.satellite.ground import farmland
from tests.support.scenes import metadata, raised, split, write_raster
from tests.support.service import PLUMEWATCH

_TILE_PX = 10_980
# Model-labelled, in pixels of 1222 x 864.
_REAL_PLUME = np.array([[590, 190, 930, 480]]) / (1222, 864, 1222, 864)


def scan(scene: Path, *options: str) -> tuple[list[dict[str, Any]], float, float]:
    """Each plume's properties, the seconds, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        out, began_at = Path(folder, "plumes.geojson"), time.monotonic()
        command = [*PLUMEWATCH, "scan", str(scene), "--out", str(out), *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            usage = os.wait4(child.pid, 0)[2]
        plumes = [feature["properties"] for feature in json.loads(out.read_text())["features"]]
    return plumes, time.monotonic() - began_at, usage.ru_maxrss / 1000


def real(folder: Path, *options: str) -> None:
    print("| Scene without smoke | Boxes in the two thirds trained on | In the held-out third |")
    for scene in (*folder.glob("*.SAFE"), folder / "earth-search-cogs", folder / "l1c-bands"):
        middles = [(p["box"][0] + p["box"][2]) / 2 for p in scan(scene, *options)[0]]
        held_out = sum(x > 2 / 3 for x in middles)
        print(f"| {scene.name} | {len(middles) - held_out} | {held_out} |")
    plumes = scan(folder / "field-fire", *options)[0]
    print(f"field-fire: {len(plumes)} boxes")
    for plume in plumes:
        fit = iou(np.array([plume["box"]]), _REAL_PLUME).item()
        print(f"  score {plume['score']:.2f}, IoU with the plume {fit:.2f}, box {plume['box']}")


def write_tile(folder: Path) -> None:
    """Write a tile as lossless JP2 at 10 m, and B06 at 20 m."""
    rng = np.random.default_rng(0)
    patch = (farmland(_TILE_PX // 6, rng).clip(0.01) * 10_000).astype(np.uint16)
    for band, pixels in split(patch).items():
        times = 3 if band == "B06" else 6
        whole = np.tile(pixels, (times, times))
        whole += rng.integers(0, 60, whole.shape, np.uint16)
        write_raster(folder / f"{band}.jp2", raised(whole), 60 / times)
    (folder / "MTD_MSIL2A.xml").write_text(metadata())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real scenes")
    parser.add_argument("--model")
    parser.add_argument("--tile", type=Path, help="time a whole tile, which is kept in this folder")
    arguments = parser.parse_args()
    options = ["--model", arguments.model] if arguments.model else []
    real(arguments.data, *options)
    if tile := arguments.tile:
        if not (tile / "MTD_MSIL2A.xml").exists():
            # In a process of its own, or its memory would count as the scan's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_tile, tile).result()
        megabytes = sum(file.stat().st_size for file in tile.iterdir()) / 1e6
        plumes, took_s, peak_mb = scan(tile, *options)
        print(
            f"A tile of {megabytes:.0f} MB: {took_s:.0f} s, {peak_mb:.0f} MB, {len(plumes)} boxes"
        )


if __name__ == "__main__":
    main()
