"""A training run in a folder: it checkpoints as it goes, and resumes where it was."""

import ctypes
import json
import logging
import math
import platform
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

import filelock
import torch

from plumewatch.errors import InputError
from plumewatch.files import write_atomically
from plumewatch_models.checkpoints import Checkpoint, Header
from plumewatch_models.data.batches import Batches, to_tensors
from plumewatch_models.data.survey import survey
from plumewatch_models.evaluation.results import examine
from plumewatch_models.evaluation.scores import score
from plumewatch_models.inference import TorchDetector, best_device
from plumewatch_models.networks.detector import Network
from plumewatch_models.plots import plot_history
from plumewatch_models.recipes.schema import Recipe
from plumewatch_models.sheets import tile, write_sheet
from plumewatch_models.training.learner import Learner
from plumewatch_models.training.material import Material
from plumewatch_models.training.start import Teacher, first_network

log = logging.getLogger(__name__)

_CHECKPOINT_INTERVAL_S = 60.0
# A tiny dataset's epochs are over in a step or two; validating each would take most of the run.
_MIN_STEPS_PER_VALIDATION = 50
_SHEET_SAMPLES = 16


class Run:
    """A training run, which leaves `last.safetensors`, `best.safetensors` and its charts."""

    def __init__(
        self, recipe: Recipe, material: Material, folder: Path, init: Checkpoint | None = None
    ) -> None:
        self._folder, self._material = folder, material
        self.best_path, self._last_path = folder / "best.safetensors", folder / "last.safetensors"
        self._history_path = folder / "history.jsonl"
        self._batches, self._device = Batches(material.train, recipe), best_device()
        self.header = Header(
            recipe=recipe,
            classes=material.classes,
            pictures=len({example.path for example in material.train}),
            data_sha256=material.fingerprint(),
            resolution_m=material.resolution_m,
            level=material.level,
            earlier_cpu_s=init.header.earlier_cpu_s + init.header.cpu_s if init else 0.0,
        )
        path = recipe.distil.teacher
        teacher = Teacher(Checkpoint.load(path), self.header) if path else None

        earlier = Checkpoint.load(self._last_path) if self._last_path.exists() else None
        if earlier and not earlier.header.steps and not self.best_path.exists():
            earlier = None
        if earlier:
            _check_same_run(earlier.header, self.header, folder)
            self.header = earlier.header.model_copy(update={"recipe": recipe})
            network = Network(recipe, len(material.classes))
            log.info("Resuming %s at step %d", folder, self.header.steps)
        elif self.best_path.exists():
            raise InputError(f"{self.best_path} would be overwritten: choose another --out")
        else:
            self._prepare_folder()
            network = first_network(self.header, self._batches, init)
        self._learner = Learner(network, recipe, self._device, teacher)
        if earlier:
            self._learner.restore(earlier.groups)

    def train(
        self, max_s: float = math.inf, on_step: Callable[[float, float], None] = lambda *_: None
    ) -> None:
        """Train until the epochs or `max_s` run out, telling `on_step` the progress and loss.

        `max_s` counts the whole run, earlier starts too, and the learning rate decays to fit it.
        """
        _keep_freed_memory()
        try:
            with (
                filelock.FileLock(self._folder / ".lock", timeout=0),
                ThreadPoolExecutor(1) as pool,
            ):
                self._train(max_s, on_step, pool)
        except torch.OutOfMemoryError:
            raise InputError("the GPU's memory is full: lower schedule.batch_size") from None
        except filelock.Timeout:
            raise InputError(f"another run is training in {self._folder}") from None

    def _train(
        self, max_s: float, on_step: Callable[[float, float], None], pool: ThreadPoolExecutor
    ) -> None:
        header, epoch_steps = self.header, self._batches.steps_per_epoch
        total_steps = header.recipe.schedule.epochs * epoch_steps
        validation_steps = epoch_steps * math.ceil(_MIN_STEPS_PER_VALIDATION / epoch_steps)
        saved_at = time.monotonic()
        began_at, cpu_began_at = saved_at - header.trained_s, time.process_time() - header.cpu_s
        losses: list[float] = []

        def progress() -> float:
            return max(header.steps / total_steps, header.trained_s / max_s)

        if progress() >= 1:
            log.info("This run is complete; more epochs or minutes would take it further")
            if all(row["steps"] != header.steps for row in self._history()):
                self._validate(math.nan)
            return
        log.info(
            "Training on %d pictures: %s, %s", header.pictures, self._device, self._learner.dtype
        )
        # So that a best checkpoint never lies there without a run to resume.
        self._save_last()
        # A GPU learns while the next batch is made. On a CPU the two would only fight.
        overlaps, ahead = self._device.type != "cpu", None
        while progress() < 1:
            samples = ahead.result() if ahead else self._batches.at(header.steps)
            ahead = pool.submit(self._batches.at, header.steps + 1) if overlaps else None
            pixels, truths = to_tensors(samples, self._device)
            losses.append(self._learner.learn(pixels, truths, header.steps, progress()))
            header.steps += 1
            header.trained_s = time.monotonic() - began_at
            header.cpu_s = time.process_time() - cpu_began_at
            validates = header.steps % validation_steps == 0 or progress() >= 1
            if validates:
                self._validate(fmean(losses[-validation_steps:]))
            elif time.monotonic() - saved_at > _CHECKPOINT_INTERVAL_S:
                self._save_last()
                saved_at = time.monotonic()
            on_step(min(progress(), 1.0), losses[-1])

    def _prepare_folder(self) -> None:
        material = self._material
        log.info("Checking %d pictures", len(material.train) + len(material.val))
        twins = survey(material.train, material.val)
        self._folder.mkdir(parents=True, exist_ok=True)
        if twins:
            report = self._folder / "overlap.txt"
            lines = "".join(f"{held}\t{trained}\n" for held, trained in twins)
            write_atomically(report, lines.encode(errors="surrogateescape"))
            log.warning(
                "%d of %d val pictures are also in train, so val will flatter: see %s",
                *(len(twins), len(material.val), report),
            )
        side_px = self.header.recipe.size_px
        scale = (side_px, side_px, side_px, side_px, 1)
        samples = self._batches.at(0)[:_SHEET_SAMPLES]
        tiles = [tile(s.picture, s.objects / scale, material.classes) for s in samples]
        write_sheet(self._folder / "samples.jpg", tiles)

    def _history(self) -> list[dict[str, Any]]:
        path = self._history_path
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def _save_last(self) -> None:
        Checkpoint(self.header, self._learner.state()).save(self._last_path)

    def _validate(self, loss: float) -> None:
        header, network = self.header, self._learner.average
        results = examine(TorchDetector(network, header.describe()), self._material.val)
        scores = score(results, header.classes, header.recipe.min_score).mean
        epoch = header.steps / self._batches.steps_per_epoch
        log.info("Epoch %.1f: loss %.3f, mAP50 %.3f on val", epoch, loss, scores.map50)
        if header.best_map50 is None or scores.map50 >= header.best_map50:
            header.best_map50 = scores.map50
            Checkpoint(header, {"model": network.state_dict()}).save(self.best_path)
        self._save_last()

        rows = [row for row in self._history() if row["steps"] < header.steps]
        rows.append(
            header.model_dump(include={"steps", "trained_s", "cpu_s"})
            | {
                "epoch": epoch,
                "loss": None if math.isnan(loss) else loss,
                "map50": scores.map50,
                "map50_95": scores.map50_95,
            }
        )
        write_atomically(
            self._history_path, "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        )
        plot_history(self._folder / "curves.png", rows)


def _keep_freed_memory() -> None:
    """Stop glibc handing large blocks back to the kernel, which would zero them at every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def _check_same_run(earlier: Header, asked: Header, folder: Path) -> None:
    """Refuse a changed recipe, which would mix two runs. It may only be longer or cache more."""
    free = {"description": True, "schedule": {"epochs", "cache_gb"}}
    before, now = (
        header.recipe.model_dump(exclude=free)  # type: ignore[arg-type]
        | {
            "classes": header.classes,
            "its pictures or labels": header.data_sha256,
            "--init": header.earlier_cpu_s,
        }
        for header in (earlier, asked)
    )
    if changed := [key for key in now if now[key] != before[key]]:
        raise InputError(
            f"{folder} holds a run that differs in {', '.join(changed)}: choose another --out"
        )
