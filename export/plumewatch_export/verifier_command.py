"""`plumewatch train-verifier`. Like every command module, it loads without the `train` extra."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from plumewatch import __version__
from plumewatch.assets import SHIPPED_CHANGE_MODEL, SHIPPED_MODEL, SHIPPED_VERIFIER
from plumewatch.errors import InputError
from plumewatch.vision.opinions import LABELS
from plumewatch_models.commands.common import TrainingData, needs_train_extra, track, training_bar

_PLUMES = 600
_PARITY_INPUTS = 32


def train_verifier(
    data: TrainingData,
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there resumes.")],
    repeats: Annotated[
        list[Path] | None,
        typer.Option(help="A list of pictures to leave out, or to show more often. Repeatable."),
    ] = None,
    model: Annotated[
        Path, typer.Option(help="The detector whose mistakes it learns.", show_default="shipped")
    ] = SHIPPED_MODEL,
    epochs: Annotated[int, typer.Option(min=1, help="Of the verifier's head.")] = 4,
    teacher_crops: Annotated[
        int, typer.Option(min=0, help="How many labels SigLIP 2 checks.")
    ] = 4000,
    change_steps: Annotated[int, typer.Option(min=1, help="Of the change detector.")] = 13000,
) -> None:
    """Train the verifier and the change detector, and export both."""
    with needs_train_extra():
        import numpy as np

        from plumewatch.vision.detector import Detector, ModelFile
        from plumewatch_export.verifier import export_changes, export_verifier
        from plumewatch_models.changes.pairs import Pairs
        from plumewatch_models.changes.training import train_changes
        from plumewatch_models.data.dataset import Dataset
        from plumewatch_models.synth.photos.rising import Plumes
        from plumewatch_models.training.material import training_examples
        from plumewatch_models.verifier import cache, network, training
        from plumewatch_models.verifier.calibration import calibrate
        from plumewatch_models.verifier.crops import coarse_mistakes_of, crops_of

    datasets, detector = [*map(Dataset, data)], Detector(ModelFile.read(model), cores=1)
    detector.require_photos()
    train = training_examples(datasets, repeats or (), LABELS)
    val, empty = datasets[0].examples("val", LABELS), {e.path: e for e in train if e.is_empty}
    if not empty or all(example.is_empty for example in val) or not any(e.is_empty for e in val):
        raise InputError("train and val each need pictures with smoke or fire, and with neither")
    cache.claim(out, train, detector.info.model_dump_json())
    rng, facts = np.random.default_rng(0), {"plumewatch": __version__, "pictures": len(train)}
    plumes, backbone = Plumes(min(_PLUMES, len(train)), rng), network.Backbone()

    backgrounds, mistakes_of = [*empty.values()], partial(coarse_mistakes_of, detector)
    shards = cache.gather(train, out / "crops", backbone, partial(crops_of, detector, plumes))
    crops = training.Crops(
        shards + cache.gather(backgrounds, out / "coarse", backbone, mistakes_of)
    )
    targets = training.checked_labels(crops, out / f"teacher-{teacher_crops}", teacher_crops)
    head, file = training.fit_head(crops, targets, epochs), out / SHIPPED_VERIFIER.name
    error = export_verifier(
        network.VerifierNetwork(network.Backbone(), head),
        file,
        [crop.numpy() for crop in crops.pixels[:_PARITY_INPUTS]],
        lambda verifier: calibrate(verifier, detector, val),
        facts | {"backbone": network.BACKBONE, "crops": len(targets), "epochs": epochs},
    )
    print(f"{file}: {file.stat().st_size / 1e6:.1f} MB, within {error:.1g} of PyTorch's logits")

    pairs = Pairs((e.read() for e in track(backgrounds, "Reading backgrounds")), plumes)
    with training_bar("Training the change detector") as on_step:
        changes = train_changes(pairs, out / "changes.safetensors", change_steps, on_step)
    file, tried = out / SHIPPED_CHANGE_MODEL.name, [pairs.make(rng) for _ in range(_PARITY_INPUTS)]
    error = export_changes(changes, file, [p for p, _ in tried], facts | {"steps": change_steps})
    print(f"{file}: {file.stat().st_size / 1e6:.1f} MB, within {error:.1g} of PyTorch's scores")
