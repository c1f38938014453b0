"""Where labelling tools put splits, pictures and label files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from plumewatch.errors import InputError
from plumewatch.vision.pictures import files_in
from plumewatch_models.data.example import EXAMPLE_SUFFIXES
from plumewatch_models.data.labels import (
    Label,
    class_name,
    read_coco,
    read_lines,
    read_voc,
    read_yolo,
)

SPLIT_NAMES = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}
_DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml")
_PICTURE_FOLDERS = ("images", "JPEGImages")
_LABEL_FOLDERS = ("labels", "Annotations", "annotations")


def find_description(folder: Path) -> Path | None:
    """The folder's data.yaml, if it has one."""
    return next((folder / name for name in _DESCRIPTIONS if (folder / name).is_file()), None)


def find_splits(folder: Path) -> dict[str, Path]:
    """The splits of a dataset that has no description."""
    splits = {}
    for split, names in SPLIT_NAMES.items():
        for name in names:
            places = [
                *sorted(folder.glob(f"annotations/instances_{name}*.json")),
                folder / f"annotations/{name}.json",
                folder / f"ImageSets/Main/{name}.txt",
                folder / "images" / name,
                folder / name,
            ]
            if found := next((place for place in places if place.exists()), None):
                splits[split] = found
    return splits


def find_names(folder: Path) -> list[str]:
    """The classes that LabelImg lists in a classes.txt beside its labels."""
    files = [file for file in files_in(folder, {".txt"}) if file.name == "classes.txt"]
    lists = [[class_name(line) for _, line in read_lines(file)] for file in files]
    for file, names in zip(files, lists, strict=True):
        if names != lists[0]:
            raise InputError(f"{files[0]} and {file} number the classes differently")
    return lists[0] if lists else []


def read_source(source: Path, root: Path, names: Sequence[str]) -> dict[Path, list[Label]]:
    """The pictures of a folder, a list or a COCO file, with their labels."""
    if source.suffix.lower() == ".json":
        split = source.stem.removeprefix("instances_")
        near = [source.parent, source.parent / "images", root / split, root / "images" / split]
        return read_coco(source, [f for f in dict.fromkeys([*near, root / "images"]) if f.is_dir()])
    pictures = files_in(source, EXAMPLE_SUFFIXES) if source.is_dir() else _listed(source, root)
    files = {
        picture: next(filter(Path.is_file, label_files(picture)), None) for picture in pictures
    }
    if pictures and not any(files.values()):
        if cocos := [*source.glob("*.json"), *source.glob("annotations/*.json")]:
            if len(cocos) > 1:
                raise InputError(f"{source} has several JSON files; name one in a data.yaml")
            return read_source(cocos[0], root, names)
        # Without its labels, a folder of fires would be taught as pictures of nothing.
        folders = [file.parent for file in label_files(pictures[0])][2:]
        if folders and not any(folder.is_dir() for folder in folders):
            raise InputError(
                f"{source} has no folder {folders[0]}; make an empty one if nothing is in view"
            )
    return {picture: _read(file, picture, names) for picture, file in files.items()}


def label_files(picture: Path) -> Iterator[Path]:
    """Where a picture's labels may lie: beside it, or else under `labels` for `images`."""
    places, parts = [picture], picture.parts
    depths = [depth for depth, part in enumerate(parts[:-1]) if part in _PICTURE_FOLDERS]
    for depth in depths[-1:]:
        places += [Path(*parts[:depth], name, *parts[depth + 1 :]) for name in _LABEL_FOLDERS]
    return (place.with_suffix(suffix) for place in places for suffix in (".txt", ".xml"))


def _read(file: Path | None, picture: Path, names: Sequence[str]) -> list[Label]:
    if file is None:
        return []
    return read_voc(file, picture) if file.suffix == ".xml" else read_yolo(file, names)


def _listed(file: Path, root: Path) -> list[Path]:
    """The pictures that a text file names: by path, or as Pascal VOC does, by stem."""
    by_stem = {path.stem: path for path in files_in(root / "JPEGImages", EXAMPLE_SUFFIXES)}
    pictures = []
    for origin, line in read_lines(file):
        places = [folder / line.replace("\\", "/") for folder in (file.parent, root)]
        if not (picture := by_stem.get(line) or next(filter(Path.is_file, places), None)):
            raise InputError(f"{origin}: there is no picture {line}")
        pictures.append(picture)
    return pictures
