"""`plumewatch evaluate`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumewatch.assets import SHIPPED_MODEL, SHIPPED_VERIFIER
from plumewatch.errors import InputError
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.verifier import Verifier
from plumewatch_models.commands.common import DataOption, needs_train_extra, track

if TYPE_CHECKING:
    from plumewatch_models.evaluation.results import Detects

log = logging.getLogger(__name__)


def evaluate(
    data: DataOption,
    model: Annotated[
        Path, typer.Option(help="An ONNX model or a checkpoint.", show_default="the shipped one")
    ] = SHIPPED_MODEL,
    split: Annotated[str, typer.Option(help="A split of the dataset.")] = "val",
    out: Annotated[
        Path | None,
        typer.Option(help="Write the charts and the worst mistakes here.", file_okay=False),
    ] = None,
    simulate: Annotated[
        bool, typer.Option(help="Measure again in fog, in rain and behind obstacles.")
    ] = True,
    verifier: Annotated[
        Path | None,
        typer.Option(help="Also measure with this verifier, or with `shipped`."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a model on labelled pictures: mAP, precision, recall and speed, also by condition."""
    with needs_train_extra():
        from plumewatch_models.data.dataset import Dataset
        from plumewatch_models.evaluation import report

        dataset, detector = Dataset(data), _load(model)
    info, second = detector.info, None
    if verifier:
        if not info.takes_photos:
            raise InputError("the verifier judges photos, which this model does not take")
        second = Verifier(
            ModelFile.read(SHIPPED_VERIFIER if verifier == Path("shipped") else verifier)
        )
    if not set(dataset.classes) & set(info.classes):
        raise InputError(
            f"the model finds {', '.join(info.classes)}, "
            f"and the dataset names {', '.join(dataset.classes) or 'no class'}"
        )
    if unknown := [name for name in dataset.classes if name not in info.classes]:
        log.warning("Not scored, since the model has no such class: %s", ", ".join(unknown))
    examples = dataset.examples(split, info.classes, info.bands, info.pixel_type, may_be_empty=True)
    if not any(len(example.objects) for example in examples):
        log.warning("No picture of this split has a box, so only the false ones can be counted")
    figures = report.evaluate(detector, examples, track, simulate, out, second)
    print(json.dumps(figures) if as_json else report.as_table(figures))
    if not (out or as_json):
        log.info("--out DIR adds PR curves, a confusion matrix and a sheet of the worst mistakes")


def _load(path: Path) -> "Detects":
    if path.suffix.lower() != ".safetensors":
        return Detector(ModelFile.read(path))
    from plumewatch_models.checkpoints import Checkpoint
    from plumewatch_models.inference import TorchDetector, best_device

    checkpoint = Checkpoint.load(path)
    return TorchDetector(checkpoint.network().to(best_device()), checkpoint.header.describe())
