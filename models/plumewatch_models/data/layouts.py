"""Where labelling tools put splits, pictures and label files."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, product
from pathlib import Path

from plumewatch.errors import InputError
from plumewatch.vision.metadata import class_name
from plumewatch.vision.pictures import files_in
from plumewatch_models.data.example import EXAMPLE_SUFFIXES
from plumewatch_models.data.labels import (
    Label,
    Labelled,
    read_coco,
    read_lines,
    read_voc,
    read_yolo,
)

log = logging.getLogger(__name__)

SPLIT_NAMES = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}
_DESCRIPTIONS = ("data", "dataset")
_PICTURE_FOLDERS = ("images", "jpegimages")
_LABEL_FOLDERS = ("labels", "Labels", "Annotations", "annotations")
_LABEL_SUFFIXES = (".txt", ".xml")
_CVAT_CLASSES = "obj.names"
# The others are LabelImg's, and that of Roboflow's Darknet export.
_CLASSES_FILES = (_CVAT_CLASSES, "classes.txt", "_darknet.labels")


def find_description(folder: Path) -> Path | None:
    """The folder's data.yaml, or its only YAML file."""
    files = sorted([*folder.glob("[!.]*.yaml"), *folder.glob("[!.]*.yml")])
    usual = [file for file in files if file.stem in _DESCRIPTIONS]
    if len(files) > 1 and not usual:
        raise InputError(f"{folder} has several YAML files: give the one that describes it")
    return next(iter(usual or files), None)


def find_splits(folder: Path) -> dict[str, Path]:
    """The splits of a dataset that has no description, whatever their case."""
    homes = ["[Aa]nnotations/*.json", "ImageSets/Main/*.txt", "[Ii]mages/*/", "*/"]
    # CVAT lists each split's pictures. Elsewhere, train1.txt is the labels of train1.jpg.
    homes += ["*.txt"] * (folder / _CVAT_CLASSES).exists()
    places = [place for home in homes for place in sorted(folder.glob(home))]
    named = [(p.stem.lower().removeprefix("instances_").rstrip("0123456789"), p) for p in places]
    splits: dict[str, Path] = {}
    for name, place in named:
        for split, names in SPLIT_NAMES.items():
            if name in names:
                splits.setdefault(split, place)
    # Pascal VOC's list of both, from which a `val` is then held out.
    if (both := dict(named).get("trainval")) and not {"train", "val"} & set(splits):
        splits["train"] = both
    return splits


def holds_labels(folder: Path) -> bool:
    """Whether a folder of pictures is a dataset."""
    pictures = files_in(folder, EXAMPLE_SUFFIXES)
    labelled = any(file.is_file() for picture in pictures for file in label_files(picture))
    return bool(labelled or files_in(folder, {".json"}) or find_description(folder))


def find_names(folder: Path) -> list[str]:
    """The classes that a labelling tool lists beside its labels."""
    names: list[str] = []
    for file in files_in(folder, {Path(name).suffix for name in _CLASSES_FILES}):
        if file.name in _CLASSES_FILES:
            names = max(names, _read_classes(file, names), key=len)
    return names


def read_source(source: Path, root: Path, names: Sequence[str]) -> Labelled:
    """The pictures of a folder, a list or a COCO file, with their labels."""
    if source.suffix.lower() == ".json":
        split = source.stem.removeprefix("instances_")
        homes = [source.parent, root / split, root / "images" / split, root]
        near = dict.fromkeys(folder for home in homes for folder in (home, home / "images"))
        return read_coco(source, [folder for folder in near if folder.is_dir()])
    pictures = files_in(source, EXAMPLE_SUFFIXES) if source.is_dir() else _listed(source, root)
    files = {p: next(filter(Path.is_file, label_files(p)), None) for p in pictures}
    cocos = [*source.glob("*.coco.json")]
    if not (cocos or any(files.values())):
        cocos = [*source.glob("*.json"), *source.glob("annotations/*.json")]
    if len(cocos) > 1:
        raise InputError(f"{source} has several JSON files; name one in a data.yaml")
    if cocos:
        return read_source(cocos[0], root, names)
    _check_folders(files, names, source)
    return Labelled({picture: _read(file, picture, names) for picture, file in files.items()})


def label_files(picture: Path) -> Iterator[Path]:
    """Where a picture's labels may lie: beside it, or else under `labels` for `images`."""
    folders = _label_folders(picture.parent)
    for case in (str.lower, str.upper):
        for folder, suffix in product(folders, _LABEL_SUFFIXES):
            yield folder / f"{picture.stem}{case(suffix)}"


def _label_folders(folder: Path) -> list[Path]:
    parts = folder.parts
    depths = [depth for depth, part in enumerate(parts) if part.lower() in _PICTURE_FOLDERS]
    return [
        folder,
        *(Path(*parts[:d], n, *parts[d + 1 :]) for d in depths[-1:] for n in _LABEL_FOLDERS),
    ]


def _check_folders(files: dict[Path, Path | None], names: Sequence[str], source: Path) -> None:
    """Refuse a folder without its labels, whose fires would be taught as pictures of nothing."""
    homes = {folder: _label_folders(folder) for folder in sorted({p.parent for p in files})}
    labelled = {picture.parent for picture, file in files.items() if file}
    for folder, (_, *apart) in homes.items():
        if apart and folder not in labelled and not any(home.is_dir() for home in apart):
            raise InputError(
                f"{folder} has no folder {apart[0]}; make an empty one if nothing is in view"
            )
    usual = set(chain(*homes.values()))
    at_home = {
        file
        for home in usual
        for file in home.glob("[!.]*")
        if file.suffix.lower() in _LABEL_SUFFIXES
    }
    lists = {file for file in at_home if file.name in _CLASSES_FILES}
    for file in sorted(lists):
        _read_classes(file, names)
    if not source.is_dir():
        return  # A list of pictures may leave others out.
    bare = {picture.stem: picture for picture in files if picture.parent not in labelled}
    for file in files_in(source, set(_LABEL_SUFFIXES)):
        if file.stem in bare and file.parent not in usual:
            raise InputError(
                f"{file} seems to label {bare[file.stem]}: put it beside that, or name the two "
                "folders `images` and `labels`"
            )
    used = {file.with_suffix("") for file in files.values() if file}
    strays = [
        file
        for file in sorted(at_home - lists)
        if not (file.with_suffix("") in used or file.name.upper().startswith("README"))
    ]
    if strays:
        log.warning(
            "%d label files go with no picture that can be read, such as %s", len(strays), strays[0]
        )


def _read_classes(file: Path, known: Sequence[str]) -> list[str]:
    """The classes in LabelImg's list, which only grows, and so must agree with the known ones."""
    names = [class_name(line) for _, line in read_lines(file)]
    if any(own != other for own, other in zip(names, known, strict=False)):
        raise InputError(f"{file} numbers the classes otherwise than {', '.join(known)}")
    return names


def _read(file: Path | None, picture: Path, names: Sequence[str]) -> list[Label]:
    if file is None:
        return []
    return read_voc(file, picture) if file.suffix.lower() == ".xml" else read_yolo(file, names)


def _listed(file: Path, root: Path) -> list[Path]:
    """The pictures that a text file names: by path, or as Pascal VOC does, by stem."""
    by_stem = {path.stem: path for path in files_in(root / "JPEGImages", EXAMPLE_SUFFIXES)}
    pictures = []
    for origin, line in read_lines(file):
        path = line.replace("\\", "/")
        # CVAT starts each line with a folder that its export does not have.
        places = [file.parent / path, root / path, root / path.removeprefix("data/")]
        if not (picture := by_stem.get(line) or next(filter(Path.is_file, places), None)):
            raise InputError(f"{origin}: there is no picture {line}")
        pictures.append(picture)
    return pictures
