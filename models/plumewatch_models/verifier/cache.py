"""Crops and their frozen features, kept on disk in shards so that a run can resume."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file, save
from torch import Tensor, nn

from plumewatch.errors import InputError
from plumewatch.files import check_new_folder, write_atomically
from plumewatch.vision.verifier import CROP_PX
from plumewatch_models.commands.common import track
from plumewatch_models.data.example import Example, fingerprint
from plumewatch_models.inference import best_device
from plumewatch_models.training.learner import working_type
from plumewatch_models.verifier.crops import Crop

_SHARD_PICTURES = 500
_BATCH = 16


@dataclass(frozen=True)
class Shard:
    """N crops. Each tensor is mapped from its file, not read."""

    pixels: Tensor
    tokens: Tensor
    origins: Tensor
    flames: Tensor


def cached(path: Path, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """The tensors in a file, which is written first if it is not there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, save(make()))
    return load_file(path)


def claim(folder: Path, examples: Sequence[Example], detector: str) -> None:
    """Refuse a folder whose cache was made from other pictures, labels or mistakes."""
    path = folder / "source.sha256"
    digest = hashlib.sha256((fingerprint(examples) + detector).encode()).hexdigest()
    if not path.exists():
        check_new_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(digest)
    elif path.read_text() != digest:
        raise InputError(f"{folder} holds a run on other data or another detector: use a new one")


def features_of(network: nn.Module, crops: Tensor) -> Tensor:
    """A frozen network's outputs in FP16. It is left on the best device, in its working type."""
    device = best_device()
    network.eval().to(device, working_type("auto", device))
    with torch.inference_mode():
        return torch.cat(
            [network(part.to(device)).half().cpu() for part in torch.split(crops, _BATCH)]
        )


def gather(
    examples: Sequence[Example],
    folder: Path,
    backbone: nn.Module,
    crops_of: Callable[[Example, Generator], Iterable[Crop]],
) -> list[Shard]:
    """The crops of these pictures."""
    order = np.random.default_rng(0).permutation(len(examples))

    def shard(first: int) -> Shard:
        def make() -> dict[str, Tensor]:
            rng, own = np.random.default_rng(first), order[first : first + _SHARD_PICTURES]
            crops = [crop for n in own for crop in crops_of(examples[n], rng)]
            stacked = np.array([crop.pixels for crop in crops], np.uint8)
            pixels = torch.from_numpy(stacked.reshape(-1, CROP_PX, CROP_PX, 3))
            return {
                "pixels": pixels,
                "tokens": features_of(backbone, pixels),
                "origins": torch.tensor([int(crop.origin) for crop in crops], dtype=torch.long),
                "flames": torch.tensor([crop.flame for crop in crops]),
            }

        return Shard(**cached(folder / f"{first:06}.safetensors", make))

    return [shard(first) for first in track(range(0, len(order), _SHARD_PICTURES), "Cropping")]
