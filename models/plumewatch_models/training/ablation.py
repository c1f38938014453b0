"""A grid's runs in one folder, and their table."""

import gc
import logging
import math
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel, ValidationError

from plumewatch.errors import InputError
from plumewatch.files import write_atomically
from plumewatch_models.checkpoints import Checkpoint
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.evaluation.results import examine
from plumewatch_models.evaluation.scores import Scores, score
from plumewatch_models.grids import Grid
from plumewatch_models.inference import TorchDetector, best_device
from plumewatch_models.networks.detector import measure_size
from plumewatch_models.recipes import load_recipe
from plumewatch_models.recipes.schema import Recipe
from plumewatch_models.training.material import Material
from plumewatch_models.training.run import Run

log = logging.getLogger(__name__)


class _Budget(BaseModel):
    """What every run in the folder must share."""

    overrides: list[str]
    max_minutes: float | None
    data_sha256: str


class _Outcome(BaseModel):
    recipe: Recipe
    scores: Scores
    parameters: int
    gflops: float
    fps: float
    epochs: float
    cpu_s: float


class Ablation:
    """A grid's runs, one for each row and seed, with an `outcome.json` for each that has ended."""

    def __init__(
        self,
        grid: Grid,
        overrides: Sequence[str],
        max_s: float,
        data: Sequence[Path],
        folder: Path,
    ) -> None:
        self._grid, self._overrides, self._max_s = grid, overrides, max_s
        self._folder, first, rest = folder, data[0], [Dataset(path) for path in data[1:]]
        self._datasets = {
            name: [Dataset(first / name if name else first), *rest]
            for name in dict.fromkeys(row.data for row in grid.rows.values())
        }
        # All of them now, so that a misspelt row does not stop the grid hours later.
        rows = [(self._recipe(name, 0), row.data) for name, row in grid.rows.items()]
        if len({(r.model_dump_json(exclude={"description"}), d) for r, d in rows}) < len(rows):
            raise InputError(
                "two rows are the same recipe: does --set override what the grid varies?"
            )
        recipes = {name: recipe for recipe, name in rows}
        for recipe, name in rows:
            self._datasets[name][0].check_bands(recipe.bands)
        materials = [Material.gather(self._datasets[name], r) for name, r in recipes.items()]
        self._budget = _Budget(
            overrides=list(overrides),
            max_minutes=None if math.isinf(max_s) else max_s / 60,
            data_sha256=" ".join(material.fingerprint() for material in materials),
        )
        path, text = folder / "budget.json", self._budget.model_dump_json()
        if any(folder.glob("*/*/best.safetensors")) and path.exists() and path.read_text() != text:
            raise InputError(f"{folder} holds runs of other data, options or minutes: see {path}")
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode())

    def plan(self, rows: Sequence[str], seeds: int) -> list[tuple[str, int]]:
        """The runs that are left, with every row's first seed before any second."""
        if unknown := [row for row in rows if row not in self._grid.rows]:
            raise InputError(f"the grid has no row '{unknown[0]}': {', '.join(self._grid.rows)}")
        runs = [(row, seed) for seed in range(seeds) for row in rows or self._grid.rows]
        return [run for run in runs if not self._outcome(*run)]

    def run(self, row: str, seed: int, on_step: Callable[[float, float], None]) -> None:
        """Train one run, and measure its last weights: the best on `val` would flatter it."""
        log.info("Row %s, seed %d", row, seed)
        recipe, folder = self._recipe(row, seed), self._run_folder(row, seed)
        material = Material.gather(self._datasets[self._grid.rows[row].data], recipe)
        Run(recipe, material, folder).train(self._max_s, on_step)
        gc.collect()  # The run's cache of pictures.
        last = Checkpoint.load(folder / "last.safetensors")
        header = last.header
        detector = TorchDetector(last.network().to(best_device()), header.describe())
        results = examine(detector, material.val)
        parameters, gflops = measure_size(recipe, len(material.classes))
        outcome = _Outcome(
            recipe=recipe,
            scores=score(results, material.classes, recipe.min_score).mean,
            parameters=parameters,
            gflops=gflops,
            fps=len(results) / sum(result.took_s for result in results),
            epochs=header.steps * recipe.schedule.batch_size / len(material.train),
            cpu_s=header.cpu_s,
        )
        write_atomically(folder / "outcome.json", outcome.model_dump_json().encode())
        self.write_table()

    def write_table(self) -> str:
        """Write `table.md` from all that has finished, and give its text."""
        titles = "Row|Paper's mAP50|mAP50|Seeds|Spread|mAP50-95|Precision|Recall|M parameters"
        titles += "|GFLOPs|FPS|Epochs|CPU-minutes"
        table = [titles.split("|"), ["---"] * len(titles.split("|"))]
        for name, row in self._grid.rows.items():
            seeds = sorted(
                int(p.name[5:]) for p in self._run_folder(name, 0).parent.glob("seed-[0-9]*")
            )
            outcomes = [outcome for seed in seeds if (outcome := self._outcome(name, seed))]
            paper = "" if row.paper_map50 is None else f"{row.paper_map50:.3f}"
            cells = [
                name.replace("|", r"\|"),
                paper,
                *(_cells(outcomes) if outcomes else ["not run"]),
            ]
            table.append(cells + [""] * (len(table[0]) - len(cells)))
        minutes = self._budget.max_minutes
        limit = f"at most {minutes:g} minutes a run" if minutes else "no time limit"
        lines = [
            self._grid.description,
            "",
            f"Every row: {', '.join([*(f'`{o}`' for o in self._overrides), limit])}.",
            "Means over the seeds, of each run's last weights on `val`. The spread is from the",
            "worst seed to the best; rows that differ by less are not told apart. A paper's figure",
            "is from its own data, and does not compare with these.",
            "",
            *(f"| {' | '.join(cells)} |" for cells in table),
        ]
        text = "\n".join(lines).lstrip() + "\n"
        write_atomically(self._folder / "table.md", text.encode())
        return text

    def _recipe(self, row: str, seed: int) -> Recipe:
        spec = self._grid.rows[row]
        return load_recipe(spec.recipe, [*spec.set, *self._overrides, f"schedule.seed={seed}"])

    def _run_folder(self, row: str, seed: int) -> Path:
        """A run's folder, whose checksum separates names that differ only in signs."""
        slug = re.sub(r"[^a-z0-9]+", "-", row.lower()).strip("-")[:60]
        return self._folder / f"{slug}-{zlib.crc32(row.encode()):08x}" / f"seed-{seed}"

    def _outcome(self, row: str, seed: int) -> _Outcome | None:
        path = self._run_folder(row, seed) / "outcome.json"
        if not path.exists():
            return None
        try:
            outcome = _Outcome.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(f"{path} is damaged: delete it, and it is measured again") from None
        if outcome.recipe != self._recipe(row, seed):
            raise InputError(f"row '{row}' has changed since {path.parent} was trained")
        return outcome


def _cells(outcomes: Sequence[_Outcome]) -> list[str]:
    map50s = [outcome.scores.map50 for outcome in outcomes]
    others = [(o.scores.map50_95, o.scores.precision, o.scores.recall) for o in outcomes]
    return [
        f"{fmean(map50s):.3f}",
        ", ".join(f"{value:.3f}" for value in map50s),
        f"{max(map50s) - min(map50s):.3f}" if len(map50s) > 1 else "unknown",
        *(f"{fmean(values):.3f}" for values in zip(*others, strict=True)),
        f"{outcomes[0].parameters / 1e6:.2f}",
        f"{outcomes[0].gflops:.2f}",
        f"{fmean(outcome.fps for outcome in outcomes):.0f}",
        f"{fmean(outcome.epochs for outcome in outcomes):.1f}",
        f"{fmean(outcome.cpu_s for outcome in outcomes) / 60:.0f}",
    ]
