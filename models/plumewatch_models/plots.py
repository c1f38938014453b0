"""Charts as PNG files."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from plumewatch.files import write_atomically
from plumewatch.vision.boxes import Floats


def plot_history(path: Path, rows: Sequence[Mapping[str, float]]) -> None:
    """A run's loss and mAP against its epochs."""
    figure = Figure((10, 3.8), layout="constrained")
    epochs, (left, right) = [row["epoch"] for row in rows], figure.subplots(1, 2)
    left.plot(epochs, [row["loss"] for row in rows], marker=".")
    left.set(title="Training loss", xlabel="Epoch")
    for key, name in (("map50", "mAP50"), ("map50_95", "mAP50-95")):
        right.plot(epochs, [row[key] for row in rows], marker=".", label=name)
    right.set(title="On val", xlabel="Epoch", ylim=(0, None))
    right.legend()
    _save(figure, path)


def plot_precision(path: Path, curves: Mapping[str, Floats]) -> None:
    """Each class's precision at evenly spaced recalls from 0 to 1."""
    figure = Figure((6, 4.6), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(
            np.linspace(0, 1, len(curve)), curve, label=_plain(f"{name}: AP {curve.mean():.3f}")
        )
    axes.set(title="At IoU 0.5", xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    if curves:
        axes.legend()
    _save(figure, path)


def plot_confusion(
    path: Path, confusion: Mapping[str, Mapping[str, int]], min_score: float
) -> None:
    """Counts of boxes, by what they were labelled and what they were detected as."""
    names = [_plain(name) for name in confusion]
    counts = np.array([list(row.values()) for row in confusion.values()])
    figure = Figure((5.4, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.imshow(counts, cmap="Blues")
    axes.set(
        title=f"Boxes from score {min_score}, at IoU 0.5", xlabel="Detected", ylabel="Labelled"
    )
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        text = "" if row == column == len(names) - 1 else str(count)
        axes.text(column, row, text, ha="center", va="center", color=colour)
    _save(figure, path)


def _plain(text: str) -> str:
    """The text with its dollar signs escaped, between which Matplotlib would read a formula."""
    return text.replace("$", r"\$")


def _save(figure: Figure, path: Path) -> None:
    buffer = io.BytesIO()
    for axes in figure.axes:
        axes.grid(not axes.images)
    figure.savefig(buffer, format="png", dpi=110)
    write_atomically(path, buffer.getvalue())
