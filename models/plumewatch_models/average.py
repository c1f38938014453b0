"""The mean of checkpoints that descend from one run, which often beats each of them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
import typer

from plumewatch.errors import InputError, PlumewatchError
from plumewatch_models.checkpoints import Checkpoint


def average(checkpoints: Sequence[Checkpoint]) -> Checkpoint:
    """The mean checkpoint, with the first one's recipe and no score: `evaluate` measures it."""
    first, states = checkpoints[0].header, [c.network().state_dict() for c in checkpoints]
    kinds = {
        (c.header.classes, *((k, v.shape) for k, v in state.items()))
        for c, state in zip(checkpoints, states, strict=True)
    }
    if len(kinds) > 1:
        raise InputError("these checkpoints differ in their network or their classes")
    mean = {
        name: torch.stack([s[name] for s in states]).mean(0) if own.is_floating_point() else own
        for name, own in states[0].items()
    }
    # An ancestor's time is counted in `earlier_cpu_s` already.
    siblings = [c.header for c in checkpoints if c.header.earlier_cpu_s == first.earlier_cpu_s]
    spent = {
        field: sum(getattr(header, field) for header in siblings)
        for field in ("steps", "trained_s", "cpu_s")
    }
    return Checkpoint(first.model_copy(update=spent | {"best_map50": None}), {"model": mean})


def main(
    checkpoints: list[Path], out: Annotated[Path, typer.Option(help="A new checkpoint.")]
) -> None:
    """Average checkpoints that descend from one run, the newest first."""
    if out.exists():
        raise InputError(f"{out} would be overwritten: choose another --out")
    average([Checkpoint.load(path) for path in checkpoints]).save(out)


if __name__ == "__main__":
    try:
        typer.run(main)
    except (PlumewatchError, OSError) as error:
        sys.exit(str(error))
