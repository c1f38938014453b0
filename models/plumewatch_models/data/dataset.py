"""A dataset in YOLO layout: `data.yaml`, `images/` and a `labels/` beside it."""

import difflib
import hashlib
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from plumewatch.errors import InputError, describe_invalid
from plumewatch.vision.boxes import Floats, area
from plumewatch.vision.pictures import PICTURE_SUFFIXES, files_in
from plumewatch_models.yamlfile import read_mapping

# Labelling tools round a box at the picture's edge to a little outside it.
_EDGE_SLACK = 0.02
_FOLDERS: TypeAdapter[str | list[str]] = TypeAdapter(str | list[str])


@dataclass(frozen=True)
class Example:
    """A picture's file and its labels."""

    path: Path
    objects: Floats
    """(M, 5) `[x1, y1, x2, y2, class]`, in 0..1 of the picture."""
    unlabelled: tuple[int, ...]
    """Classes that may be in the picture without a box."""


class _Description(BaseModel):
    # The other keys are splits, or notes that labelling tools add.
    model_config = ConfigDict(extra="allow")

    path: str = "."
    names: list[str] | dict[int, str]
    unlabelled: dict[str, str | list[str]] | None = Field(
        None, validation_alias=AliasChoices("unlabelled", "unlabeled")
    )


class Dataset:
    """What a `data.yaml` describes. Folders are relative to it, or to its `path`."""

    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            description = _Description.model_validate(read_mapping(file))
        except ValidationError as error:
            raise InputError(f"{file}: {describe_invalid(error.errors())}") from None
        self._root = file.parent / description.path
        self._splits = description.model_extra or {}
        if typos := difflib.get_close_matches("unlabelled", map(str, self._splits), cutoff=0.75):
            raise InputError(f"{file}: '{typos[0]}' should read 'unlabelled'")
        names = description.names
        by_index = dict(enumerate(names)) if isinstance(names, list) else names
        self.classes = tuple(by_index[index].strip().lower() for index in sorted(by_index))
        if not by_index or sorted(by_index) != list(range(len(set(self.classes)))):
            raise InputError(f"{file}: 'names' must number distinct classes 0, 1, ...")
        self._unlabelled = {
            self._folder(folder): [self._class_index(name) for name in _listed(classes)]
            for folder, classes in (description.unlabelled or {}).items()
        }

    def examples(self, split: str) -> list[Example]:
        """Every picture of a split. One with no label file shows nothing."""
        try:
            folders = _listed(_FOLDERS.validate_python(self._splits.get(split)))
        except ValidationError:
            raise InputError(f"{self.file} names no folder for the split '{split}'") from None
        examples: list[Example] = []
        for name in folders:
            folder = self._folder(name)
            pictures = files_in(folder, PICTURE_SUFFIXES)
            # Without its labels, a folder of fires would be taught as pictures of nothing.
            if pictures and not any(label_file(picture).parent.is_dir() for picture in pictures):
                raise InputError(
                    f"{self.file}: {name} has no folder {label_file(pictures[0]).parent}; "
                    "make an empty one if its pictures show nothing"
                )
            examples += map(self._example, pictures)
        if not examples:
            raise InputError(f"{self.file}: the split '{split}' holds no pictures")
        if not any(len(example.objects) for example in examples):
            raise InputError(
                f"{self.file}: no picture of the split '{split}' has a box; "
                f"labels were looked for at {label_file(examples[0].path)} and the like"
            )
        return examples

    def _folder(self, name: str) -> Path:
        relative = name.replace("\\", "/")
        # Roboflow writes ../train/images for a folder that lies beside data.yaml.
        for path in (relative, relative.removeprefix("../")):
            if (folder := Path(os.path.abspath(self._root / path))).is_dir():
                return folder
        raise InputError(f"{self.file}: there is no folder {self._root / relative}")

    def _class_index(self, name: str) -> int:
        if name.strip().lower() not in self.classes:
            names = ", ".join(self.classes)
            raise InputError(f"{self.file}: 'unlabelled' has '{name}', but 'names' are {names}")
        return self.classes.index(name.strip().lower())

    def _example(self, path: Path) -> Example:
        unlabelled = {
            index
            for folder, indices in self._unlabelled.items()
            if path.is_relative_to(folder)
            for index in indices
        }
        objects = read_labels(label_file(path), len(self.classes))
        return Example(path, objects, tuple(sorted(unlabelled)))


def fingerprint(examples: Iterable[Example]) -> str:
    """Changes with any picture's name or labels, but not when the dataset is moved."""
    facts = [(e.path.name, e.objects.tolist(), e.unlabelled) for e in examples]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def read_labels(file: Path, classes: int) -> Floats:
    """Rows of `class x y width height` as (M, 5) `[x1, y1, x2, y2, class]`."""
    try:
        lines = file.read_text("utf-8-sig").splitlines() if file.exists() else []
    except (OSError, UnicodeError) as error:
        raise InputError(f"{file} cannot be read as UTF-8 text: {error}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            index, x, y, width, height = map(float, line.split())
        except ValueError:
            raise InputError(f"{file}, line {number}: expected 'class x y width height'") from None
        if index not in range(classes):
            raise InputError(f"{file}, line {number}: class {index:g} is not in 'names'")
        if not all(math.isfinite(v) and 0 <= v <= 1 + _EDGE_SLACK for v in (x, y, width, height)):
            raise InputError(f"{file}, line {number}: the box must be in 0..1 of the picture")
        rows.append([x - width / 2, y - height / 2, x + width / 2, y + height / 2, index])
    objects = np.array(rows, np.float32).reshape(-1, 5)
    objects[:, :4] = objects[:, :4].clip(0, 1)
    return objects[area(objects[:, :4]) > 0]


def label_file(picture: Path) -> Path:
    """Where the labels of a picture lie: beside it, or else under `labels` for `images`."""
    parts = list(picture.parts)
    if "images" in parts and not picture.with_suffix(".txt").exists():
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts).with_suffix(".txt")


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
