"""A whole evaluation: its figures as JSON or a table, and its charts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from plumewatch.vision.verifier import Verifier
from plumewatch_models.data.example import Example
from plumewatch_models.evaluation import scores, slices
from plumewatch_models.evaluation.mistakes import find_mistakes, write_mistakes
from plumewatch_models.evaluation.results import Detects, examine
from plumewatch_models.plots import plot_confusion, plot_precision

Tracker = Callable[[Sequence[Example], str], Iterable[Example]]
_FIGURES = [field.name for field in fields(scores.Scores)]


def evaluate(
    detector: Detects,
    examples: Sequence[Example],
    track: Tracker,
    simulate: bool,
    out: Path | None,
    verifier: Verifier | None = None,
) -> dict[str, Any]:
    """The figures that docs/evaluation.md lists. With `out`, the charts and mistakes go there."""
    info = detector.info
    results = examine(detector, track(examples, "Evaluating"), verifier=verifier)
    by_class = scores.score(results, info.classes, info.min_score)
    confusion = scores.confusion(results, info.classes, info.min_score)
    sliced = slices.real_slices(results, info)
    for name, change in slices.SIMULATIONS.items() if simulate and info.takes_photos else ():
        changed = examine(detector, track(examples, f"Simulating {name}"), change)
        sliced[name] = slices.measure(changed, info, simulated=True)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        plot_precision(out / "precision-recall.png", by_class.curves)
        plot_confusion(out / "confusion.png", confusion, info.min_score)
        write_mistakes(out, find_mistakes(results, info), info)
    means = asdict(by_class.mean) if by_class.scores else dict.fromkeys(_FIGURES)
    return means | {
        "classes": {name: asdict(figures) for name, figures in by_class.scores.items()},
        "slices": {name: _flatten(part) for name, part in sliced.items()},
        "confusion": confusion,
        "pictures": len(results),
        "min_score": info.min_score,
        "empty_with_detection": scores.empty_with_detection(results, info.min_score),
        "separation": scores.separation(results),
        "verified_separation": scores.separation(results, verified=True) if verifier else None,
        "fps": len(results) / sum(result.took_s for result in results),
    }


def _flatten(part: slices.Slice) -> dict[str, Any]:
    flat = asdict(part)
    return (flat.pop("scores") or dict.fromkeys(_FIGURES)) | flat


def as_table(report: dict[str, Any]) -> str:
    """The report for a terminal."""

    def row(name: str, figures: dict[str, Any]) -> str:
        cells = [figures.get(key) for key in (*_FIGURES, "empty_with_detection")]
        text = "".join(f"{'-' if cell is None else f'{cell:.3f}':>10}" for cell in cells)
        return f"{name:22}{text}{figures.get('objects', ''):>9}".rstrip()

    titles = ("mAP50", "mAP50-95", "precision", "recall", "empty hit")
    lines = [
        f"{report['pictures']} pictures at {report['fps']:.0f} a second, one at a time",
        f"Precision, recall and empty pictures hit count from score {report['min_score']}",
        f"{'':22}{''.join(f'{title:>10}' for title in titles)}{'objects':>9}",
        *(row(name, figures) for name, figures in report["classes"].items()),
        row("all", report),
        "",
        *(row(name + " (simulated)" * s["simulated"], s) for name, s in report["slices"].items()),
    ]
    if (separation := report["separation"]) is not None:
        lines += [
            "",
            f"{separation:.1%} of the pictures with an object outscore 98% of the empty ones",
        ]
    if (separation := report["verified_separation"]) is not None:
        lines.append(f"{separation:.1%} do with the verifier")
    return "\n".join(lines)
