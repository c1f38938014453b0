"""Prove a recipe's loss and decoding: it must learn 32 photos by heart.

python benchmarks/overfit.py plume-n ../shared/data/photos/data.yaml
"""

import argparse
import logging
import random
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from plumewatch_models.data.dataset import Dataset, label_file
from plumewatch_models.recipes import load_recipe
from plumewatch_models.training import Run

PHOTOS = 32
WANTED_MAP50 = 0.9
PLAIN = [
    "augment={mosaic: 0, scale: [1, 1], stretch: 1, mirror: 0, colour: 0, grey: 0, blur: 0}",
    "schedule={epochs: 100, batch_size: 8, warmup_steps: 20}",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    dataset = Dataset(options.data)
    labelled = [e for e in dataset.examples("train") if len(e.objects) and not e.unlabelled]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for example in random.Random(0).sample(labelled, PHOTOS):
            shutil.copy(example.path, folder)
            shutil.copy(label_file(example.path), folder)
        description = folder / "data.yaml"
        description.write_text(yaml.dump({"train": ".", "val": ".", "names": [*dataset.classes]}))
        run = Run(load_recipe(options.recipe, PLAIN), Dataset(description), folder / "run")
        run.train()
    map50 = run.header.best_map50 or 0.0
    print(f"mAP50 {map50:.3f} on the {PHOTOS} photos that it was trained on")
    sys.exit(map50 < WANTED_MAP50)


if __name__ == "__main__":
    main()
