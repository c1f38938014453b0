"""A dataset that a tiny network learns in seconds: red blocks are fire, white ones smoke."""

from pathlib import Path

import numpy as np

from plumewatch.vision.pictures import encode_jpeg

TINY = [
    "size_px=96",
    "backbone={name: test_resnet, pretrained: false}",
    "neck.widths=[16, 16, 16]",
    "augment={mosaic: 0, scale: [0.9, 1.1], grey: 0, infrared: 0, night: 0, h264: 0}",
    "schedule={batch_size: 8, warmup_steps: 5, learning_rate: 0.006, backbone_rate: 1, hold: 0}",
]
"""Overrides that make `plume-n` tiny, and need no download."""
NARROW = [TINY[0], "width=0.125", "depth=0.33", *TINY[3:]]
"""The same for the recipes that build on YOLOv5."""


def write_squares(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    for number in range(16):
        picture = np.zeros((96, 96, 3), np.uint8)
        (x, y), (width, height) = rng.integers(0, 56, 2), rng.integers(24, 40, 2)
        picture[y : y + height, x : x + width] = (255, 0, 0) if number % 2 else (255, 255, 255)
        (folder / f"{number}.jpg").write_bytes(encode_jpeg(picture))
        box = np.array([x + width / 2, y + height / 2, width, height]) / 96
        (folder / f"{number}.txt").write_text(" ".join(map(str, [number % 2, *box.tolist()])))
    (folder / "data.yaml").write_text("train: .\nval: .\nnames: [smoke, fire]\n")
    return folder / "data.yaml"
