"""`plumewatch export`, and `plumewatch train`, which is here because it ends with an export.

Like every command module, this one must load without the `train` extra.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumewatch.errors import DeviceError, InputError
from plumewatch.vision.devices import DEFAULT_BATCH, Device
from plumewatch_export.precision import Precision
from plumewatch_models.commands.common import (
    Overrides,
    TrainingData,
    budget_s,
    needs_train_extra,
    training_bar,
)

if TYPE_CHECKING:
    from plumewatch.vision.boxes import Picture
    from plumewatch.vision.metadata import ModelInfo
    from plumewatch_models.data.dataset import Dataset

_PARITY_PICTURES = 64
_CALIBRATION_PICTURES = 256


def train(
    recipe: Annotated[str, typer.Argument(help="A name from `plumewatch recipes`, or a file.")],
    data: TrainingData,
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there resumes.")],
    max_minutes: Annotated[
        float | None, typer.Option(help="Fit the whole run, resumed parts too, into this time.")
    ] = None,
    init: Annotated[
        Path | None, typer.Option(help="Fine-tune this checkpoint; `shipped` is Plumewatch's own.")
    ] = None,
    repeats: Annotated[
        list[Path] | None,
        typer.Option(help="A list of pictures to leave out, or to show more often. Repeatable."),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Train a detector, and export the best of the run as model.onnx."""
    max_s = budget_s(max_minutes)
    with needs_train_extra():
        from plumewatch_export import onnx_export  # noqa: F401 (fail now, not after hours)
        from plumewatch_models.checkpoints import Checkpoint
        from plumewatch_models.data.dataset import Dataset
        from plumewatch_models.recipes import load_recipe
        from plumewatch_models.training.material import Material
        from plumewatch_models.training.run import Run

    loaded, start = load_recipe(recipe, overrides or ()), Checkpoint.load(init) if init else None
    known = start.header.classes if start else ()
    material = Material.gather([*map(Dataset, data)], loaded, known, repeats or ())
    run = Run(loaded, material, out, start)
    with training_bar("Training") as on_step:
        run.train(max_s, on_step)
    print(f"{run.best_path}: mAP50 {run.header.best_map50:.3f} on val")
    export(run.best_path, out / "model.onnx", data[0])


def export(
    checkpoint: Annotated[Path, typer.Argument(help="A .safetensors file, or `shipped`.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.", dir_okay=False)],
    data: Annotated[
        Path | None, typer.Option(help="Check parity on its val, and calibrate INT8 on its train.")
    ] = None,
    precision: Annotated[Precision, typer.Option(help="INT8 needs --data.")] = Precision.FP32,
    tensorrt: Annotated[
        bool, typer.Option("--tensorrt", help="Build and cache the engine for this machine's GPU.")
    ] = False,
    batch_size: Annotated[
        int, typer.Option(min=1, max=64, help="Of the engine; the one that serve is given.")
    ] = DEFAULT_BATCH,
) -> None:
    """Write a checkpoint as an ONNX model, and check it against PyTorch."""
    if out.resolve() == checkpoint.resolve():
        raise InputError("--out would overwrite the checkpoint")
    if precision is Precision.INT8 and not data:
        raise InputError("INT8 needs --data, for pictures to calibrate on")
    with needs_train_extra():
        from plumewatch.vision.detector import Detector, ModelFile
        from plumewatch_export.onnx_export import export_onnx
        from plumewatch_export.parity import Parity, check_parity, generated_pictures
        from plumewatch_models.checkpoints import Checkpoint
        from plumewatch_models.data.dataset import Dataset

    loaded, dataset = Checkpoint.load(checkpoint), Dataset(data) if data else None
    info = loaded.header.describe()
    pictures = [
        *(_spread(dataset, "val", info, _PARITY_PICTURES) if dataset else generated_pictures(info))
    ]
    calibration = _spread(dataset, "train", info, _CALIBRATION_PICTURES) if dataset else iter(())

    def tell(subject: str, parity: Parity) -> None:
        print(
            f"{subject}; on {parity.pictures} pictures it is within {parity.score_error:.1g} of "
            f"PyTorch's scores and {parity.box_error:.1g} of its boxes' sides"
        )

    parity = export_onnx(loaded, out, pictures, precision, calibration)
    tell(f"{out}: {out.stat().st_size / 1e6:.1f} MB in {precision.upper()}", parity)
    if tensorrt:
        try:
            engine = Detector(ModelFile.read(out), Device.TENSORRT, batch_size)
        except DeviceError as error:
            raise DeviceError(f"{out} is written, but no engine: {error}") from None
        # TensorRT may compute an FP32 graph in TF32, which keeps as few digits as FP16.
        allowed = Precision.FP16 if precision is Precision.FP32 else precision
        tell("The engine is cached", check_parity(loaded.network(), engine, pictures, allowed))


def _spread(dataset: "Dataset", split: str, info: "ModelInfo", count: int) -> Iterator["Picture"]:
    """Up to `count` pictures from all over a split, read only if they are asked for."""
    from plumewatch.vision.letterbox import Letterbox, canvas_shapes
    from plumewatch.vision.pictures import resize

    examples = dataset.examples(split, info.classes, info.bands, info.pixel_type)
    for example in examples[:: math.ceil(len(examples) / count)]:
        picture = example.read()
        fit = Letterbox.fit(picture.shape[0], picture.shape[1], canvas_shapes(info.size_px))
        yield resize(picture, fit.height, fit.width)
