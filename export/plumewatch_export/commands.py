"""`plumewatch export`, and `plumewatch train`, which is here because it ends with an export.

Like every command module, this one must load without the `train` extra.
"""

import math
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, TextColumn

from plumewatch.errors import InputError
from plumewatch_models.commands import DataOption, needs_train_extra

_PARITY_PICTURES = 64


def train(
    recipe: Annotated[str, typer.Argument(help="A name from `plumewatch recipes`, or a file.")],
    data: DataOption,
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there resumes.")],
    max_minutes: Annotated[
        float | None, typer.Option(help="Fit the whole run, resumed parts too, into this time.")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="Change a field, as in schedule.epochs=3.")
    ] = None,
) -> None:
    """Train a detector, and export the best of the run as model.onnx."""
    if max_minutes is not None and not max_minutes > 0:
        raise InputError("--max-minutes must be more than 0")
    with needs_train_extra():
        from plumewatch_export import onnx_export  # noqa: F401 (fail now, not after hours)
        from plumewatch_models.data.dataset import Dataset
        from plumewatch_models.recipes import load_recipe
        from plumewatch_models.training import Run

    run = Run(load_recipe(recipe, overrides or ()), Dataset(data), out)
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[loss]}"))
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Training", total=1.0, loss="")
        run.train(
            60 * (max_minutes or math.inf),
            lambda done, loss: progress.update(task, completed=done, loss=f"loss {loss:.2f}"),
        )
    print(f"{run.best_path}: mAP50 {run.header.best_map50:.3f} on val")
    export(run.best_path, out / "model.onnx", data)


def export(
    checkpoint: Annotated[Path, typer.Argument(help="A .safetensors file from `train`.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.", dir_okay=False)],
    data: Annotated[
        Path | None, typer.Option(help="Check parity on this data.yaml's val pictures.")
    ] = None,
) -> None:
    """Write a checkpoint as an ONNX model, and check it against PyTorch."""
    with needs_train_extra():
        from plumewatch.vision.pictures import read_picture
        from plumewatch_export.onnx_export import export_onnx
        from plumewatch_export.parity import generated_pictures
        from plumewatch_models.checkpoints import Checkpoint
        from plumewatch_models.data.dataset import Dataset

    if out.resolve() == checkpoint.resolve():
        raise InputError("--out would overwrite the checkpoint")
    pictures = generated_pictures()
    if data:
        examples = Dataset(data).examples("val")
        spread = examples[:: math.ceil(len(examples) / _PARITY_PICTURES)]
        pictures = (read_picture(example.path) for example in spread)
    parity = export_onnx(Checkpoint.load(checkpoint), out, pictures)
    print(
        f"{out}: {out.stat().st_size / 1e6:.1f} MB; on {parity.pictures} pictures it is within "
        f"{parity.score_error:.1g} in score and {parity.box_error_px:.1g} px of PyTorch"
    )
