"""A training run in a folder: it checkpoints as it goes, and resumes where it was."""

import json
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

import torch

from plumewatch.errors import InputError
from plumewatch.vision.pictures import read_picture
from plumewatch_models.checkpoints import Checkpoint, Header
from plumewatch_models.data.batches import Batches
from plumewatch_models.data.dataset import Dataset, Example, fingerprint
from plumewatch_models.evaluation import KEPT_SCORE, evaluate
from plumewatch_models.inference import detect
from plumewatch_models.learner import Learner
from plumewatch_models.networks.detector import Network
from plumewatch_models.recipes.schema import Recipe

log = logging.getLogger(__name__)

_CHECKPOINT_INTERVAL_S = 60.0
# A tiny dataset's epochs are over in a step or two; validating each would take most of the run.
_MIN_STEPS_PER_VALIDATION = 50


class Run:
    """Leaves `last.safetensors`, `best.safetensors` and `history.jsonl` in its folder."""

    def __init__(self, recipe: Recipe, dataset: Dataset, folder: Path) -> None:
        examples = dataset.examples("train")
        self.best_path, self._last_path = folder / "best.safetensors", folder / "last.safetensors"
        self._history_path = folder / "history.jsonl"
        self._validation = dataset.examples("val")
        self._batches = Batches(examples, recipe)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.header = Header(
            recipe=recipe,
            classes=dataset.classes,
            pictures=len(examples),
            data_sha256=fingerprint([*examples, *self._validation]),
        )

        earlier = Checkpoint.load(self._last_path) if self._last_path.exists() else None
        if earlier:
            _check_same_run(earlier.header, self.header, folder)
            self.header = earlier.header.model_copy(update={"recipe": recipe})
            log.info("Resuming %s at step %d", folder, self.header.steps)
        else:
            _check_pictures([*examples, *self._validation])
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(recipe.schedule.seed)
        pretrained = recipe.backbone.pretrained and not earlier
        network = Network(recipe, len(dataset.classes), pretrained=pretrained)
        self._learner = Learner(network, recipe, self._device)
        if earlier:
            self._learner.restore(earlier.groups)

    def train(
        self, max_s: float = math.inf, on_step: Callable[[float, float], None] = lambda *_: None
    ) -> None:
        """Train until the epochs or `max_s` run out, telling `on_step` the progress and loss.

        `max_s` counts the whole run, earlier starts too, and the learning rate decays to fit it.
        """
        header, epoch_steps = self.header, self._batches.steps_per_epoch
        total_steps = header.recipe.schedule.epochs * epoch_steps
        validation_steps = epoch_steps * math.ceil(_MIN_STEPS_PER_VALIDATION / epoch_steps)
        saved_at = time.monotonic()
        began_at = saved_at - header.trained_s
        losses: list[float] = []

        def progress() -> float:
            return max(header.steps / total_steps, header.trained_s / max_s)

        if progress() >= 1:
            log.info("This run is complete; more epochs or minutes would take it further")
        else:
            log.info("Training on %d pictures, on %s", header.pictures, self._device)
        while progress() < 1:
            pixels, truths = self._batches.at(header.steps, self._device)
            losses.append(self._learner.learn(pixels, truths, header.steps, progress()))
            header.steps += 1
            header.trained_s = time.monotonic() - began_at
            validates = header.steps % validation_steps == 0 or progress() >= 1
            if validates:
                self._validate(fmean(losses[-validation_steps:]))
            if validates or time.monotonic() - saved_at > _CHECKPOINT_INTERVAL_S:
                Checkpoint(header, self._learner.state()).save(self._last_path)
                saved_at = time.monotonic()
            on_step(min(progress(), 1.0), losses[-1])

    def _validate(self, loss: float) -> None:
        header, network = self.header, self._learner.average
        detector = partial(detect, network, header, KEPT_SCORE)
        classes = dict(enumerate(header.classes))
        scores = evaluate(detector, self._validation, classes, header.recipe.min_score)
        epoch = header.steps / self._batches.steps_per_epoch
        log.info("Epoch %.1f: loss %.3f, mAP50 %.3f on val", epoch, loss, scores.map50)
        if header.best_map50 is None or scores.map50 >= header.best_map50:
            header.best_map50 = scores.map50
            Checkpoint(header, {"model": network.state_dict()}).save(self.best_path)
        row = {"steps": header.steps, "epoch": epoch, "trained_s": header.trained_s, "loss": loss}
        with self._history_path.open("a") as history:
            print(
                json.dumps(row | {"map50": scores.map50, "map50_95": scores.map50_95}), file=history
            )


def _check_pictures(examples: list[Example]) -> None:
    """Find every bad picture now, rather than one an epoch."""

    def problem(example: Example) -> str | None:
        try:
            read_picture(example.path)
        except InputError as error:
            return str(error)
        return None

    log.info("Checking %d pictures", len(examples))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        if problems := dict.fromkeys(filter(None, pool.map(problem, examples))):
            raise InputError("\n".join(problems))


def _check_same_run(earlier: Header, asked: Header, folder: Path) -> None:
    """A resumed run may be longer or cache more; any other change would mix two runs."""
    free = {"description": True, "schedule": {"epochs", "cache_gb"}}
    before, now = (
        header.recipe.model_dump(exclude=free)  # type: ignore[arg-type]
        | {"classes": header.classes, "its pictures or labels": header.data_sha256}
        for header in (earlier, asked)
    )
    if changed := [key for key in now if now[key] != before[key]]:
        raise InputError(
            f"{folder} holds a run that differs in {', '.join(changed)}: choose another --out"
        )
