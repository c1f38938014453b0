"""Reading label files: YOLO text, Pascal VOC and COCO JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from plumewatch.errors import InputError, describe_invalid
from plumewatch.vision.boxes import Box
from plumewatch.vision.metadata import class_name
from plumewatch.vision.picture_files import open_picture, stored_layout

# Labelling tools round a box at the picture's edge to a little outside it.
_EDGE_SLACK = 0.02
# Tools that work in pixels let a box be dragged past the edge. Farther is another picture's size.
_PIXEL_SLACK = 0.15
# Where a stored (x, y) goes under the EXIF orientations that swap the sides: whether the new x
# and the new y run backwards.
_TURNS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


@dataclass(frozen=True)
class Label:
    """One box, in 0..1 of the upright picture."""

    name: str
    box: Box | None
    """Its box, or None for a crowd: the class is there, but not boxed one by one."""
    origin: str
    """Where it was written, for messages."""


@dataclass(frozen=True)
class Labelled:
    """Pictures with their labels."""

    pictures: dict[Path, list[Label]]
    declared: frozenset[str] = frozenset()
    """Classes that were looked for, even if none was found."""


def read_lines(file: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after the words that place it."""
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{file} cannot be read as UTF-8 text: {error}") from None
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield f"{file}, line {number}", line.strip()


def read_yolo(file: Path, names: Sequence[str]) -> list[Label]:
    """The labels in rows of `class x y width height`, or of a class and a polygon's points."""
    labels = []
    for origin, line in read_lines(file):
        try:
            index, *values = map(float, line.split())
        except ValueError:
            values = []
        if len(values) != 4 and (len(values) < 6 or len(values) % 2):
            raise InputError(f"{origin}: expected 'class x y width height', or a polygon's points")
        if not names:
            raise InputError(
                f"{origin}: no 'names' in a data.yaml, or classes.txt, names its class"
            )
        if index not in range(len(names)):
            raise InputError(f"{origin}: class {index:g} is not in 'names'")
        least = 0 if len(values) == 4 else -_EDGE_SLACK
        if not all(least <= value <= 1 + _EDGE_SLACK for value in values):
            raise InputError(f"{origin}: the box must be in 0..1 of the picture")
        if len(values) == 4:
            x, y, width, height = values
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        else:
            box = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
        labels.append(Label(names[int(index)], box, origin))
    return labels


def read_voc(file: Path, picture: Path) -> list[Label]:
    """The objects of a Pascal VOC annotation."""
    try:
        root = ElementTree.parse(file).getroot()
    except (OSError, ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{file} is not valid XML: {error}") from None
    if root.tag != "annotation":
        raise InputError(f"{file} is not a Pascal VOC annotation")
    labels = []
    for number, element in enumerate(root.findall("object"), 1):
        origin, name = f"{file}, object {number}", class_name(element.findtext("name", ""))
        try:
            sides = ("xmin", "ymin", "xmax", "ymax")
            x1, y1, x2, y2 = (float(element.findtext(f"bndbox/{side}", "")) for side in sides)
            width, height = (float(root.findtext(f"size/{s}") or 0) for s in ("width", "height"))
        except ValueError:
            raise InputError(f"{origin}: its bndbox and the size must be numbers") from None
        if not name:
            raise InputError(f"{origin}: it has no name")
        labels.append(
            Label(name, _upright((x1, y1, x2, y2), width, height, picture, origin), origin)
        )
    return labels


class _CocoImage(BaseModel):
    id: int | str
    file_name: str
    width: float = 0
    height: float = 0


class _CocoAnnotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False


class _CocoCategory(BaseModel):
    id: int | str
    name: Annotated[str, Field(min_length=1)]
    supercategory: str | None = None


class _Coco(BaseModel):
    images: list[_CocoImage]
    annotations: list[_CocoAnnotation]
    categories: list[_CocoCategory]


def read_coco(file: Path, folders: Sequence[Path]) -> Labelled:
    """Each picture of a COCO file, from the first of the folders that has it, and its labels."""
    try:
        coco = _Coco.model_validate_json(file.read_text("utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"{file} cannot be read as UTF-8 text: {error}") from None
    except ValidationError as error:
        raise InputError(
            f"{file} is not COCO JSON: {describe_invalid(error.errors()[:3])}"
        ) from None
    names = {category.id: class_name(category.name) for category in coco.categories}
    images = {image.id: (image, _locate(image.file_name, folders, file)) for image in coco.images}
    if len(images) < len(coco.images):
        raise InputError(f"{file}: two images have the same id")
    labels: dict[Path, list[Label]] = {path: [] for _, path in images.values()}
    for number, annotation in enumerate(coco.annotations, 1):
        origin = f"{file}, annotation {number}"
        if annotation.image_id not in images or annotation.category_id not in names:
            raise InputError(f"{origin}: its image_id or its category_id is not in the file")
        (image, path), (x, y, width, height) = images[annotation.image_id], annotation.bbox
        box = _upright((x, y, x + width, y + height), image.width, image.height, path, origin)
        name = names[annotation.category_id]
        labels[path].append(Label(name, None if annotation.iscrowd else box, origin))
    # Roboflow lists the project's own name as a category above the real ones.
    parents = {c.supercategory for c in coco.categories if c.supercategory != c.name}
    return Labelled(
        labels, frozenset(names[c.id] for c in coco.categories if c.name not in parents)
    )


def _locate(name: str, folders: Sequence[Path], file: Path) -> Path:
    relative = Path(name.replace("\\", "/"))
    for path in (folder / tail for tail in (relative, relative.name) for folder in folders):
        if path.is_file():
            return path
    raise InputError(f"{file}: its picture {name} is not in {', '.join(map(str, folders))}")


def _upright(box: Box, width: float, height: float, picture: Path, origin: str) -> Box:
    """A box in pixels of a picture of the stated size, as 0..1 of the upright picture.

    Some tools show a picture as it is stored, whatever its EXIF data says. The size tells which.
    """
    with open_picture(picture, str(picture)) as image:
        stored, orientation = stored_layout(image)
    turn = _TURNS.get(orientation)
    if not (width > 0 and height > 0):
        width, height = stored[::-1] if turn else stored
    xs, ys = (box[0] / width, box[2] / width), (box[1] / height, box[3] / height)
    if not all(-_PIXEL_SLACK < low <= high < 1 + _PIXEL_SLACK for low, high in (xs, ys)):
        raise InputError(f"{origin}: the box is inside out, or reaches far outside the picture")
    if max(box) <= 1 and box[2] > box[0]:
        raise InputError(f"{origin}: the box must be in pixels, not in shares of the picture")
    if turn and width != height and (width > height) == (stored[0] > stored[1]):
        xs, ys = (
            (1 - high, 1 - low) if back else (low, high)
            for (low, high), back in zip((ys, xs), turn, strict=True)
        )
    return xs[0], ys[0], xs[1], ys[1]
