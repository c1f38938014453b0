"""What synthetic scenes are made from: backgrounds, and real smoke and flames if there are any."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.random import Generator

from plumewatch.errors import InputError
from plumewatch.vision.pictures import PICTURE_SUFFIXES, files_in, read_picture
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.data.example import Example
from plumewatch_models.data.layouts import holds_labels
from plumewatch_models.data.repeats import apply_repeats
from plumewatch_models.synth.photos.flames import cut_flame, draw_flame
from plumewatch_models.synth.photos.plumes import draw_plume
from plumewatch_models.synth.photos.sprites import Sprite
from plumewatch_models.synth.photos.video import cut_smoke

log = logging.getLogger(__name__)

Tracker = Callable[[Sequence[Any], str], Iterable[Any]]
_MAX_FLAMES = 3000
_SHORTEST_PX = 64


@dataclass(frozen=True)
class Stock:
    """Real flames and plumes to lay on. Where it has none of a kind, one is drawn."""

    flames: Sequence[Sprite] = ()
    plumes: Sequence[Sprite] = ()

    def flame(self, rng: Generator) -> Sprite:
        return _pick(self.flames, draw_flame, rng)

    def plume(self, rng: Generator) -> Sprite:
        return _pick(self.plumes, draw_plume, rng)


def _pick(cut: Sequence[Sprite], draw: Callable[[Generator], Sprite], rng: Generator) -> Sprite:
    sprite = cut[int(rng.integers(len(cut)))] if cut else draw(rng)
    return sprite.mirrored() if rng.random() < 0.5 else sprite


def gather_backgrounds(path: Path, repeats: Sequence[Path]) -> list[Path]:
    """A folder's pictures, or the training pictures of a dataset that show nothing."""
    if not path.exists():
        raise InputError(f"{path}: there is no such folder or file")
    pictures = files_in(path, PICTURE_SUFFIXES)
    # A labelled fire must never become a background, on which it would be taught as nothing.
    if path.is_file() or holds_labels(path):
        pictures = [e.path for e in _training_pictures(Dataset(path), repeats) if e.is_empty]
    unfit = {picture for picture in set(pictures) if not _is_usable(picture)}
    if unfit:
        log.warning(
            "%d pictures are damaged or too small for backgrounds, such as %s",
            len(unfit),
            min(unfit),
        )
        pictures = [picture for picture in pictures if picture not in unfit]
    if not pictures:
        raise InputError(f"{path} holds no picture without smoke or fire")
    return pictures


def _is_usable(path: Path) -> bool:
    try:
        return bool(min(read_picture(path).shape[:2]) >= _SHORTEST_PX)
    except InputError:
        return False


def gather_stock(
    flames: Path | None, videos: Sequence[Path], repeats: Sequence[Path], track: Tracker
) -> Stock:
    """Cut the flames from a dataset's training pictures, and the smoke from videos."""
    plumes = [sprite for video in track(videos, "Cutting smoke") for sprite in cut_smoke(video)]
    if flames is None:
        return Stock((), plumes)
    dataset = Dataset(flames)
    cut: list[Sprite] = []
    if "fire" not in dataset.classes:
        raise InputError(f"{flames} has no class 'fire'")
    fire = dataset.classes.index("fire")
    burning = [e for e in _training_pictures(dataset, repeats) if fire in e.objects[:, 4]]
    for example in track(burning, "Cutting flames"):
        picture, boxes = example.read(), example.objects[example.objects[:, 4] == fire]
        cut += filter(None, (cut_flame(picture, box) for box in boxes))
        if len(cut) >= _MAX_FLAMES:
            break
    if not cut:
        raise InputError(f"{flames} has no flame that stands clear of its surroundings")
    log.info("Cut %d flames from %d pictures", len(cut), len(burning))
    return Stock(cut, plumes)


def _training_pictures(dataset: Dataset, repeats: Sequence[Path]) -> list[Example]:
    examples = dataset.examples("train", may_be_empty=True)
    return apply_repeats(repeats, examples)
