"""The pictures that a run learns from and is measured on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from plumewatch.errors import InputError
from plumewatch.vision.metadata import RGB
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.data.example import Example, fingerprint
from plumewatch_models.data.repeats import apply_repeats
from plumewatch_models.recipes.schema import Recipe


@dataclass(frozen=True)
class Material:
    classes: tuple[str, ...]
    train: list[Example]
    val: list[Example]
    resolution_m: float | None = None
    """The ground resolution of a satellite's pictures, once scaled to the recipe's size."""
    level: str | None = None

    @classmethod
    def gather(
        cls,
        datasets: Sequence[Dataset],
        recipe: Recipe,
        known_classes: Sequence[str] = (),
        repeats: Sequence[Path] = (),
    ) -> "Material":
        """Every dataset's `train`, and the first one's `val`.

        The `known_classes` of a model that is fine-tuned keep their places.
        """
        classes = tuple(dict.fromkeys([*known_classes, *(c for d in datasets for c in d.classes)]))
        view = (classes, recipe.bands, recipe.pixel_type)
        train = training_examples(datasets, repeats, *view)
        val = datasets[0].examples("val", *view)
        if resolution_m := datasets[0].resolution_m:
            side_px = math.sqrt(math.prod(val[0].read().shape[:2]))
            resolution_m = round(resolution_m * side_px / recipe.size_px, 2)
        return cls(classes, train, val, resolution_m, datasets[0].level)

    def fingerprint(self) -> str:
        """A hash that changes with any picture's name or labels."""
        return fingerprint([*self.train, *self.val])


def training_examples(
    datasets: Sequence[Dataset],
    repeats: Sequence[Path],
    classes: Sequence[str],
    bands: Sequence[str] = RGB,
    pixel_type: str = "uint8",
) -> list[Example]:
    """Every dataset's `train`, as often as `repeats` says. Only the first has any held out."""
    train = datasets[0].examples("train", classes, bands, pixel_type)
    for dataset in datasets[1:]:
        split = "all" if dataset.holds_out else "train"
        train += dataset.examples(split, classes, bands, pixel_type, may_be_empty=True)
    train = apply_repeats(repeats, train)
    if not any(len(example.objects) for example in train):
        raise InputError("no training picture with a box is left")
    return train
