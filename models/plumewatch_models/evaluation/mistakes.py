"""The pictures on which a detector and the labels disagree most. Either may be the wrong one."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plumewatch.files import write_atomically
from plumewatch.vision.boxes import Detection, area, intersection
from plumewatch.vision.metadata import ModelInfo
from plumewatch_models.evaluation.results import Result
from plumewatch_models.sheets import tile, write_sheet

_SHEET_PICTURES = 24
# Labels of smoke are loose, so a box that lies this much in another agrees with it.
_AGREEING_OVERLAP = 0.3


@dataclass(frozen=True)
class Mistake:
    result: Result
    kind: str
    """Which mistake: `false` for a box where no label is, `missed` for labels that no box touches.
    """
    label: str
    score: float
    """The score of the false box, or the best on any label of the missed class."""


def find_mistakes(results: Iterable[Result], info: ModelInfo) -> list[Mistake]:
    """The surest false boxes, then the worst misses: at most one of a kind and class a picture."""
    mistakes = []
    for result in results:
        for index, label in enumerate(info.classes):
            found, wanted = (rows[rows[:, 4] == index] for rows in (result.found, result.wanted))
            sizes = area(found[:, :4])[:, None], area(wanted[:, :4])
            agree = intersection(found[:, :4], wanted[:, :4]) >= _AGREEING_OVERLAP * np.minimum(
                *sizes
            )
            false, true = (
                float(found[on, 5].max(initial=0)) for on in (~agree.any(1), agree.any(1))
            )
            if false >= info.min_score:
                mistakes.append(Mistake(result, "false", label, false))
            if len(wanted) and true < info.min_score:
                mistakes.append(Mistake(result, "missed", label, true))
    return sorted(mistakes, key=lambda m: (m.kind, -m.score if m.kind == "false" else m.score))


def write_mistakes(folder: Path, mistakes: Sequence[Mistake], info: ModelInfo) -> None:
    """Write all the mistakes as `mistakes.csv`, and the worst of both kinds as `mistakes.jpg`."""
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["kind", "label", "score", "picture"])
    for mistake in mistakes:
        label = f"'{mistake.label}" if mistake.label[0] in "=+-@" else mistake.label
        writer.writerow([mistake.kind, label, mistake.score, mistake.result.example.path])
    write_atomically(folder / "mistakes.csv", table.getvalue().encode("utf-8-sig", "replace"))

    tiles = []
    for kind in ("false", "missed"):
        worst = {m.result.example.path: m for m in reversed(mistakes) if m.kind == kind}
        once = [
            mistake for mistake in mistakes if worst.get(mistake.result.example.path) is mistake
        ]
        for mistake in once[: _SHEET_PICTURES // 2]:
            example = mistake.result.example
            found = [
                Detection(info.classes[int(index)], score, (x1, y1, x2, y2))
                for x1, y1, x2, y2, index, score in mistake.result.found.tolist()
                if score >= info.min_score
            ]
            name = example.path.name.encode("ascii", "replace").decode()[-26:]
            caption = f"{kind} {mistake.label} {mistake.score:.2f}  {name}"
            tiles.append(tile(example.read(), example.objects, info.classes, found, caption))
    if tiles:
        write_sheet(folder / "mistakes.jpg", tiles, 6)
    else:
        (folder / "mistakes.jpg").unlink(missing_ok=True)
