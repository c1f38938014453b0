"""Each scene's half. Thresholds are chosen on half 0, and half 1 is reported apart."""

import re
import zlib
from pathlib import Path

from benchmarks.rising import SCENES

# Clips whose names hold the same one of these are from one place, and have one half.
_SHARED = (
    "bedroom",
    "before-parked",
    "infrared-room",
    "shopping-centre-corridor",
    "sky-over-airfield",
)
# The tower of each lookout sequence. `ridge-ignition` is from Red Mountain too.
_TOWERS = (
    ("ridge-ignition", "red-mtn-w", "red-mtn-s", "santiago-s"),
    ("high-point-n", "santa-ynez-n", "69bravo-n"),
)
# These sets are too small for a hash to split them evenly.
_PLACED = {name: half for half in (0, 1) for name in (*SCENES[half], *_TOWERS[half])}


def half_of(source: Path) -> int:
    """The half of an original clip or photo, and so of everything that is made from it."""
    name = re.sub(r"^\d{8}-", "", source.stem)
    scene = next((part for part in _SHARED if part in name), name)
    return _PLACED.get(scene, zlib.crc32(scene.encode()) % 2)
