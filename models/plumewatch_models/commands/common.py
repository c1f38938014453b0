"""Options and helpers that the training commands share."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich import progress
from rich.console import Console

from plumewatch.errors import InputError, PlumewatchError

T = TypeVar("T")

DataOption = Annotated[Path, typer.Option(help="A dataset: its data.yaml, or its folder.")]
TrainingData = Annotated[
    list[Path],
    typer.Option("--data", help="A data.yaml or a dataset's folder. Later ones add to train only."),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", help="Change a field, as in schedule.epochs=3.")
]


@contextmanager
def needs_train_extra() -> Iterator[None]:
    """Turn a missing training library into the way to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise PlumewatchError(
            f"this command needs the 'train' extra ({error.name} is missing): "
            "run pip install '.[train]' in the Plumewatch checkout"
        ) from None


def budget_s(max_minutes: float | None) -> float:
    """`--max-minutes` in seconds."""
    if max_minutes is not None and not max_minutes > 0:
        raise InputError("--max-minutes must be more than 0")
    return 60 * (max_minutes or math.inf)


def track(items: Sequence[T], title: str) -> Iterable[T]:
    """The items, with a progress bar on a terminal."""
    console = Console(stderr=True)
    return progress.track(
        items, title, console=console, transient=True, disable=not console.is_terminal
    )


@contextmanager
def training_bar(title: str) -> Iterator[Callable[[float, float], None]]:
    """A progress bar, as the `on_step` of a run."""
    columns = (*progress.Progress.get_default_columns(), progress.TextColumn("{task.fields[loss]}"))
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title.replace("[", r"\["), total=1.0, loss="")
        yield lambda done, loss: bar.update(task, completed=done, loss=f"loss {loss:.2f}")
