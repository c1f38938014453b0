"""`plumewatch ablate`."""

from pathlib import Path
from typing import Annotated

import typer

from plumewatch_models.commands.common import (
    Overrides,
    TrainingData,
    budget_s,
    needs_train_extra,
    training_bar,
)


def ablate(
    grid: Annotated[str, typer.Argument(help="A shipped grid, such as paper1-table2, or a file.")],
    data: TrainingData,
    out: Annotated[Path, typer.Option(help="The folder of all runs. What is there resumes.")],
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs of each row.")] = 2,
    rows: Annotated[
        list[str] | None, typer.Option("--row", help="Train this row.", show_default="all")
    ] = None,
    narrow: Annotated[
        bool, typer.Option(help="Shrink every row as the grid says, to what a CPU can afford.")
    ] = False,
    max_minutes: Annotated[float | None, typer.Option(help="For each run.")] = None,
    overrides: Overrides = None,
) -> None:
    """Train a grid of recipes under one budget, and write their table."""
    max_s = budget_s(max_minutes)
    with needs_train_extra():
        from plumewatch_models.grids import load_grid
        from plumewatch_models.training.ablation import Ablation

    loaded, shared = load_grid(grid), overrides or []
    if narrow:
        loaded, shared = loaded.with_narrow_rows(), [*loaded.narrow, *shared]
    ablation = Ablation(loaded, shared, max_s, data, out)
    for row, seed in ablation.plan(rows or (), seeds):
        with training_bar(f"{row}, seed {seed}") as on_step:
            ablation.run(row, seed, on_step)
    print(ablation.write_table(), end="")
