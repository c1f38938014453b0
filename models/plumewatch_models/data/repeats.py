"""A list that drops some training pictures and shows others more often."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from plumewatch.errors import InputError
from plumewatch_models.data.example import Example
from plumewatch_models.data.labels import read_lines

_MAX_TIMES = 100


def apply_repeats(files: Sequence[Path], examples: Sequence[Example]) -> list[Example]:
    """The examples, each as often as the files say.

    Each line is a count an epoch and the end of a picture's path: `0 train/wrong.jpg`.

    Of two lines for one picture, the later counts.
    """
    by_name: dict[str, set[Path]] = {}
    for example in examples:
        by_name.setdefault(example.path.name, set()).add(example.path)
    times = {}
    for origin, line in chain.from_iterable(map(read_lines, files)):
        if line.startswith("#"):
            continue
        match = re.fullmatch(r"([0-9]{1,9})\s+(.+)", line)
        if not match or int(match[1]) > _MAX_TIMES:
            raise InputError(f"{origin}: expected a count up to {_MAX_TIMES}, then a picture")
        tail = Path(match[2].replace("\\", "/"))
        paths = [p for p in by_name.get(tail.name, ()) if p.parts[-len(tail.parts) :] == tail.parts]
        if len(paths) != 1:
            raise InputError(f"{origin}: {len(paths)} training pictures are called {tail}")
        times[paths[0]] = int(match[1])
    return [example for example in examples for _ in range(times.get(example.path, 1))]
