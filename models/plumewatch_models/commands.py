"""`plumewatch recipes` and `plumewatch evaluate`. This module loads without the `train` extra."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.errors import InputError, PlumewatchError

log = logging.getLogger(__name__)

DataOption = Annotated[Path, typer.Option(help="The dataset's data.yaml.")]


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


def recipes() -> None:
    """List the detectors that can be trained."""
    with needs_train_extra():
        from plumewatch_models.recipes import load_recipe, shipped_recipes

    for name in shipped_recipes():
        print(f"{name}  {load_recipe(name).description}")


def evaluate(
    data: DataOption,
    model: Annotated[
        Path, typer.Option(help="An ONNX model.", show_default="the shipped one")
    ] = SHIPPED_MODEL,
    split: Annotated[str, typer.Option(help="A split of the dataset.")] = "val",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a model's mAP, precision and recall on labelled pictures."""
    with needs_train_extra():
        from plumewatch.vision.detector import Detector, ModelFile
        from plumewatch_models import evaluation
        from plumewatch_models.data.dataset import Dataset

    dataset, detector = Dataset(data), Detector(ModelFile.read(model))
    scored = {i: name for i, name in enumerate(dataset.classes) if name in detector.info.classes}
    if not scored:
        raise InputError(
            f"the model finds {', '.join(detector.info.classes)}, "
            f"and the dataset names {', '.join(dataset.classes)}"
        )
    if unknown := [name for name in dataset.classes if name not in detector.info.classes]:
        log.warning("Not scored, since the model has no such class: %s", ", ".join(unknown))
    console = Console(stderr=True)
    examples = track(
        dataset.examples(split), "Evaluating", console=console, disable=not console.is_terminal
    )
    detect = partial(detector.detect, min_score=evaluation.KEPT_SCORE)
    result = evaluation.evaluate(detect, examples, scored, detector.info.min_score)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    print(f"{result.pictures} pictures; precision and recall from score {detector.info.min_score}")
    print(f"{'':12}{'mAP50':>10}{'mAP50-95':>10}{'precision':>10}{'recall':>10}")
    for name, row in {**result.classes, "all": result}.items():
        figures = (row.map50, row.map50_95, row.precision, row.recall)
        print(f"{name:12}" + "".join(f"{figure:10.3f}" for figure in figures))
