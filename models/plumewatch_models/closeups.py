"""`python -m plumewatch_models.closeups`: crops like those of the service's second look.

Training shrinks pictures far more often than it enlarges them, so an enlarged dark figure or lamp
is new to a detector. This cuts out what fools it in the empty pictures, and as many small true
objects, lest it learn that a blur is never a fire.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.random import Generator

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.files import check_new_folder
from plumewatch.vision.boxes import Box, Floats, Picture, area, centred
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.pictures import encode_jpeg
from plumewatch.vision.tiles import crop, region_around
from plumewatch_models.commands.common import track
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.data.example import Example
from plumewatch_models.data.repeats import apply_repeats
from plumewatch_models.sheets import tile, write_sheet

_SIDES = (0.3, 0.55)
_TRIES_A_PICTURE = 2
_FOOLING_SCORE = 0.15
_SMALL_SIDE = 0.2
# A crop with less of an object in it than this would teach a sliver, or teach it as background.
_LEAST_VISIBLE = 0.3
_SHEET_PICTURES = 48


@dataclass(frozen=True)
class CloseUp:
    picture: Picture
    objects: Floats
    """(M, 5) `[x1, y1, x2, y2, class]` in 0..1 of the crop."""


def cut(example: Example, region: Box) -> CloseUp | None:
    """The region with its labels, unless it has only a sliver of some object."""
    picture, exact = crop(example.read(), region)
    corner, sides = np.tile(exact[:2], 2), np.tile(np.subtract(exact[2:], exact[:2]), 2)
    boxes = (example.objects[:, :4] - corner) / sides
    inside = boxes.clip(0, 1)
    # A plume that fills much of the crop is still a plume.
    visible = np.maximum(area(inside) / area(boxes), area(inside))
    if ((visible > 0) & (visible < _LEAST_VISIBLE)).any():
        return None
    return CloseUp(picture, np.hstack([inside, example.objects[:, 4:]])[visible > 0])


def _fooling(empties: Sequence[Example], detector: Detector, rng: Generator) -> list[CloseUp]:
    """Each picture's most fooling crop, the worst first."""
    scored = []
    for example in track(empties, "Looking for false boxes"):
        picture, tries = example.read(), []
        for x, y in rng.random((_TRIES_A_PICTURE, 2)):
            part = crop(picture, region_around((x, y, x, y), rng.uniform(*_SIDES)))[0]
            tries += [(found.score, part) for found in detector.detect(part, _FOOLING_SCORE)]
        if tries:
            score, part = max(tries, key=lambda pair: pair[0])
            scored.append((score, CloseUp(part.copy(), example.objects)))
    return [close_up for _, close_up in sorted(scored, key=lambda pair: -pair[0])]


def _true(examples: Sequence[Example], rng: Generator) -> Iterator[CloseUp]:
    for index in rng.permutation(len(examples)):
        boxes = examples[index].objects[:, :4]
        small = boxes[(boxes[:, 2:] - boxes[:, :2]).max(1) < _SMALL_SIDE]
        if len(small) and not examples[index].unlabelled:
            region = region_around(tuple(rng.choice(small).tolist()), rng.uniform(*_SIDES))
            if close_up := cut(examples[index], region):
                yield close_up


def main(
    data: Annotated[Path, typer.Argument(help="A dataset; only its train is read.")],
    out: Annotated[Path, typer.Option(help="A new folder for the crops.")],
    count: Annotated[int, typer.Option(min=1, help="Of each kind, at most.")] = 600,
    repeats: list[Path] | None = None,
    model: Path = SHIPPED_MODEL,
    seed: int = 0,
) -> None:
    """Write the crops as a dataset, for a further `--data` of `plumewatch train`."""
    check_new_folder(out)
    dataset, rng = Dataset(data), np.random.default_rng(seed)
    examples = dataset.examples("train")
    if repeats:
        examples = list({e.path: e for e in apply_repeats(repeats, examples)}.values())
    detector = Detector(ModelFile.read(model), Device.CPU, cores=1)
    false = _fooling([e for e in examples if e.is_empty], detector, rng)[:count]
    true = [close_up for _, close_up in zip(false, _true(examples, rng), strict=False)]
    for kind in ("images", "labels"):
        (out / kind / "train").mkdir(parents=True)
    for kind, close_ups in (("false", false), ("true", true)):
        for number, close_up in enumerate(close_ups):
            name, objects = f"train/{kind}-{number:04}", close_up.objects
            (out / f"images/{name}.jpg").write_bytes(encode_jpeg(close_up.picture))
            rows = np.hstack([objects[:, 4:], centred(objects[:, :4])])
            np.savetxt(out / f"labels/{name}.txt", rows, "%d %.5f %.5f %.5f %.5f")
        shown = [tile(c.picture, c.objects, dataset.classes) for c in close_ups[:_SHEET_PICTURES]]
        write_sheet(out / f"{kind}.jpg", shown, 8)
    (out / "data.yaml").write_text(f"train: images/train\nnames: [{', '.join(dataset.classes)}]\n")
    print(f"{out / 'data.yaml'}: {len(false)} false and {len(true)} true close-ups")


if __name__ == "__main__":
    typer.run(main)
