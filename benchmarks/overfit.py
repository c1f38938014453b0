"""Prove a recipe's loss and decoding: it must learn 32 photos by heart, and then see them live.

python -m benchmarks.overfit yolov5s-vit ../shared/data/photos/data.yaml --set size_px=160

Its export is served, and must raise an alert on an RTSP camera that shows one photo shimmering.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import yaml

from plumewatch.vision.boxes import Picture, area
from plumewatch.vision.pictures import resize
from plumewatch_models.data.conditions import blotches
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.data.example import Example
from plumewatch_models.data.layouts import label_files
from tests.support.footage import write_clip
from tests.support.mediamtx import MediaMtx
from tests.support.publisher import Publisher
from tests.support.service import PLUMEWATCH, Service, run

PHOTOS = 32
WANTED_MAP50 = 0.9
_OFF = "mosaic shift rotate_deg mirror brightness contrast saturation grey blur noise cutout night"
PLAIN = [
    *(f"augment.{name}=0" for name in [*_OFF.split(), "infrared", "h264"]),
    "augment={scale: [1, 1], stretch: 1}",
    "schedule={epochs: 100, batch_size: 8, warmup_steps: 20}",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()

    dataset = Dataset(options.data)
    labelled = [e for e in dataset.examples("train") if len(e.objects) and not e.unlabelled]
    photos = random.Random(0).sample(labelled, PHOTOS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for example in photos:
            shutil.copy(example.path, folder)
            shutil.copy(next(filter(Path.exists, label_files(example.path))), folder)
        data, out = folder / "data.yaml", folder / ".run"
        data.write_text(yaml.dump({"train": ".", "val": ".", "names": [*dataset.classes]}))
        overrides = [f"--set={override}" for override in [*PLAIN, *options.set]]
        train = [*PLUMEWATCH, "train", options.recipe, f"--data={data}", f"--out={out}"]
        subprocess.run([*train, *overrides], check=True)
        report = run("evaluate", "--data", data, "--model", out / "model.onnx", "--json")
        map50 = json.loads(report.stdout)["map50"]
        print(f"mAP50 {map50:.3f} on the {PHOTOS} photos that it was trained on", flush=True)
        print(f"On RTSP it raised a {serve(out, max(photos, key=flame_area))} alert")
    sys.exit(map50 < WANTED_MAP50)


def flame_area(example: Example) -> float:
    return float(area(example.objects[example.objects[:, 4] == 1, :4]).max(initial=0))


def shimmer(picture: Picture, seed: int) -> Picture:
    """The photo in hot air, since what holds still is not taken for a fire."""
    rng, places = np.random.default_rng(seed), np.indices(picture.shape[:2], np.float32)
    rows, columns = (axis + 5 * blotches(picture.shape, 16, rng) for axis in places)
    return cv2.remap(picture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def serve(out: Path, example: Example) -> str:
    """The label of the first alert."""
    picture = example.read()
    picture = resize(picture, picture.shape[0] // 2 * 2, picture.shape[1] // 2 * 2)
    write_clip(out / "photo.mp4", [shimmer(picture, seed) for seed in range(60)])
    with (
        MediaMtx(out) as rtsp,
        Publisher(out / "photo.mp4", rtsp.url("open1")) as camera,
        Service(out, "--model", out / "model.onnx") as service,
        service.events() as events,
    ):
        service.add(camera.url)
        return str(events.next("alert.opened")["data"]["label"])


if __name__ == "__main__":
    main()
