"""A dataset: a `data.yaml`, or a folder as a labelling tool exported it."""

import difflib
import logging
import os
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
)

from plumewatch.errors import InputError, describe_invalid
from plumewatch.vision.boxes import area
from plumewatch.vision.metadata import RGB, class_name
from plumewatch_models.data import layouts
from plumewatch_models.data.example import Example
from plumewatch_models.data.labels import Label, Labelled
from plumewatch_models.yamlfile import read_mapping

log = logging.getLogger(__name__)

_SOURCES: TypeAdapter[str | list[str]] = TypeAdapter(str | list[str])
# One picture in this many is held out of a folder that has no `val`.
_HOLD_OUT_EVERY = 5


class _Description(BaseModel):
    # The other keys are splits, or notes that labelling tools add.
    model_config = ConfigDict(extra="allow")

    path: str | None = None
    names: list[str] | dict[int, str] = []
    bands: tuple[str, ...] = RGB
    resolution_m: PositiveFloat | None = None
    level: str | None = None
    unlabelled: dict[str, str | list[str]] | None = Field(
        None, validation_alias=AliasChoices("unlabelled", "unlabeled")
    )


class Dataset:
    """A labelled dataset, whose folders are relative to its data.yaml, or to that file's `path`."""

    def __init__(self, path: Path) -> None:
        file = layouts.find_description(path) if path.is_dir() else path
        self.path = file or path
        description = self._describe(file)
        home = Path(os.path.abspath(file.parent if file else path))
        # Ultralytics' `path` is relative to a folder of its own settings, or is another machine's.
        stated = home / (description.path or ".").replace("\\", "/")
        self._root = stated if stated.is_dir() else home
        if not stated.is_dir():
            log.warning(
                "%s: there is no folder %s, so its own is used", self.path, description.path
            )
        self._splits = description.model_extra or {}
        self.holds_out = bool(self._sources("train")) and not self._sources("val")
        """Whether its `val` is a part of its `train`, in which case the split `all` has both."""
        self._read: dict[str, Labelled] = {}
        self.bands = description.bands
        self.resolution_m, self.level = description.resolution_m, description.level

        names = description.names
        by_index = dict(enumerate(names)) if isinstance(names, list) else names
        self._names = [class_name(by_index[index]) for index in sorted(by_index)]
        if sorted(by_index) != list(range(len(by_index))):
            raise InputError(f"{self.path}: 'names' must number the classes 0, 1, ...")
        self._names = self._names or layouts.find_names(self._root)
        self._unlabelled = {
            self._find(folder): {class_name(name) for name in _listed(classes)}
            for folder, classes in (description.unlabelled or {}).items()
        }
        for name in set().union(*self._unlabelled.values()):
            if name not in self.classes:
                known = ", ".join(self.classes)
                raise InputError(f"{self.path}: 'unlabelled' has '{name}', but 'names' are {known}")

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The classes that it names, or else those that have a box; in lower case."""
        if self._names:
            return tuple(dict.fromkeys(self._names))
        splits = [self._read_split(split) for split in layouts.SPLIT_NAMES if self._sources(split)]
        boxed = {x.name for split in splits for labels in split.pictures.values() for x in labels}
        return tuple(sorted(boxed.union(*(split.declared for split in splits))))

    def check_bands(self, bands: Sequence[str]) -> None:
        if missing := [band for band in bands if band not in self.bands]:
            raise InputError(
                f"{self.path} has no band {missing[0]}, only {', '.join(self.bands)}: "
                "a recipe names its own in `bands`"
            )

    def examples(
        self,
        split: str,
        classes: Sequence[str] = (),
        bands: Sequence[str] = RGB,
        pixel_type: str = "uint8",
        *,
        may_be_empty: bool = False,
    ) -> list[Example]:
        """Every picture of a split, as a model with these classes and bands takes it.

        Classes go by name: one that the dataset lacks is unlabelled, and others are left out.
        A split with no box at all has most likely lost its labels, unless it `may_be_empty`.
        """
        self.check_bands(bands)
        labelled, channels = self._labelled(split), tuple(map(self.bands.index, bands))
        if not labelled:
            raise InputError(f"{self.path}: the split '{split}' holds no pictures")
        if not (may_be_empty or any(labelled.values())):
            raise InputError(
                f"{self.path}: no picture of the split '{split}' has a box; labels were looked "
                f"for at {', '.join(map(str, list(layouts.label_files(min(labelled)))[:3]))}"
            )
        classes = list(classes or self.classes)
        return [
            self._example(path, labels, classes, channels, pixel_type)
            for path, labels in labelled.items()
        ]

    def _describe(self, file: Path | None) -> _Description:
        if file is None:
            found = {"train": self.path} | layouts.find_splits(self.path)
            if found["train"] == self.path and len(found) > 1:
                del found["train"]
            return _Description.model_validate({s: os.path.abspath(p) for s, p in found.items()})
        if file.suffix.lower() in (".json", ".xml", ".txt", ".zip"):
            raise InputError(f"{file}: give the dataset's folder, unpacked, or its data.yaml")
        try:
            description = _Description.model_validate(read_mapping(file))
        except ValidationError as error:
            raise InputError(f"{file}: {describe_invalid(error.errors())}") from None
        if "kpt_shape" in (description.model_extra or {}):
            raise InputError(f"{file} describes key points, not boxes")
        others = map(str, description.model_extra or {})
        if typos := difflib.get_close_matches("unlabelled", others, cutoff=0.75):
            raise InputError(f"{file}: '{typos[0]}' should read 'unlabelled'")
        return description

    def _sources(self, split: str) -> list[str] | None:
        keys = next((names for names in layouts.SPLIT_NAMES.values() if split in names), (split,))
        try:
            return _listed(
                _SOURCES.validate_python(next(filter(None, map(self._splits.get, keys))))
            )
        except (ValidationError, StopIteration):
            return None

    def _labelled(self, split: str) -> dict[Path, list[Label]]:
        if not (self.holds_out and split in ("train", "val", "all")):
            return self._read_split(split).pictures
        whole = self._read_split("train").pictures
        if split == "all":
            return whole
        return {p: labels for p, labels in whole.items() if (p in self._held) == (split == "val")}

    @cached_property
    def _held(self) -> set[Path]:
        whole = self._read_split("train").pictures
        # Roboflow's augmented copies of one photo differ only after .rf., and must stay together.
        photos = {path: os.fsencode(path.name.partition(".rf.")[0]) for path in whole}
        held = {p for p, photo in photos.items() if zlib.crc32(photo) % _HOLD_OUT_EVERY == 0}
        log.warning(
            "%s has no val, so %d of its %d pictures are held out. The split 'all' has all",
            *(self.path, len(held), len(whole)),
        )
        return held

    def _read_split(self, split: str) -> Labelled:
        if split not in self._read:
            if (sources := self._sources(split)) is None:
                raise InputError(f"{self.path} names no folder for the split '{split}'")
            parts = [layouts.read_source(self._find(s), self._root, self._names) for s in sources]
            pictures = {path: labels for part in parts for path, labels in part.pictures.items()}
            self._read[split] = Labelled(pictures, frozenset().union(*(p.declared for p in parts)))
        return self._read[split]

    def _find(self, name: str) -> Path:
        relative = name.replace("\\", "/")
        # Roboflow writes ../train/images for a folder that lies beside data.yaml.
        readings = {
            Path(os.path.abspath(self._root / p)) for p in (relative, relative.removeprefix("../"))
        }
        found = sorted(filter(Path.exists, readings))
        if not found and (moved := self._after_own_name(relative)):
            return moved
        if not found:
            raise InputError(f"{self.path}: there is no folder or file {self._root / relative}")
        if not found[0].samefile(found[-1]):
            raise InputError(
                f"{self.path}: {name} could be {found[0]} or {found[1]}: write it in full"
            )
        return found[0]

    def _after_own_name(self, path: str) -> Path | None:
        """The part of a path after the dataset's own folder, if it has that.

        Roboflow's downloader writes paths from above the dataset: Fire-1/train/images.
        """
        _, own_name, rest = f"/{path}".rpartition(f"/{self._root.name}/")
        return self._root / rest if own_name and (self._root / rest).exists() else None

    def _example(
        self,
        path: Path,
        labels: list[Label],
        classes: list[str],
        channels: tuple[int, ...],
        pixel_type: str,
    ) -> Example:
        if self._names and (odd := [label for label in labels if label.name not in self._names]):
            raise InputError(f"{odd[0].origin}: class '{odd[0].name}' is not in 'names'")
        unlabelled = {label.name for label in labels if label.box is None}
        unlabelled |= set(classes) - set(self.classes)
        unlabelled.update(*(v for k, v in self._unlabelled.items() if path.is_relative_to(k)))
        rows = [[*x.box, classes.index(x.name)] for x in labels if x.box and x.name in classes]
        objects = np.array(rows, np.float32).reshape(-1, 5)
        objects[:, :4] = objects[:, :4].clip(0, 1)
        indices = tuple(index for index, name in enumerate(classes) if name in unlabelled)
        return Example(path, objects[area(objects[:, :4]) > 0], indices, channels, pixel_type)


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
