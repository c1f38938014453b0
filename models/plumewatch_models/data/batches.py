"""Training batches. Each follows from the seed and its step, so a resumed run sees the same."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from plumewatch.vision.boxes import Picture
from plumewatch.vision.pictures import resize
from plumewatch_models.data.augment import compose
from plumewatch_models.data.example import Example, Sample
from plumewatch_models.losses.truth import Truth
from plumewatch_models.recipes.schema import Recipe


class Batches:
    """An endless run of augmented batches; an epoch leads with each picture once."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe) -> None:
        self._examples = examples
        self._recipe = recipe
        self._cache: dict[Path, Picture] = {}
        self._cache_room_bytes = recipe.schedule.cache_gb * 1e9
        self.steps_per_epoch = -(-len(examples) // recipe.schedule.batch_size)

    def at(self, step: int) -> list[Sample]:
        """The samples of one step."""
        schedule = self._recipe.schedule
        epoch, position = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([schedule.seed, epoch]).permutation(len(self._examples))
        slots = position * schedule.batch_size + np.arange(schedule.batch_size)
        seeds = [[schedule.seed, epoch, slot + 1] for slot in slots]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(self._sample, order.take(slots, mode="wrap"), seeds))

    def _sample(self, index: int, seed: list[int]) -> Sample:
        rng, spec = np.random.default_rng(seed), self._recipe.augment
        indices = [index]
        if rng.random() < spec.mosaic:
            indices += rng.integers(len(self._examples), size=spec.mosaic_pictures - 1).tolist()
            rng.shuffle(indices)
        examples = [self._examples[index] for index in indices]
        sources = [Sample.of(example, self._picture(example)) for example in examples]
        return compose(sources, self._recipe.size_px, spec, rng)

    def _picture(self, example: Example) -> Picture:
        if example.path in self._cache:
            return self._cache[example.path]
        picture, spec = example.read(), self._recipe.augment
        height, width = picture.shape[:2]
        largest_px = self._recipe.size_px * max(spec.scale[1], spec.mosaic_scale[1])
        if (scale := largest_px / np.sqrt(height * width)) < 1:
            picture = resize(picture, max(1, round(height * scale)), max(1, round(width * scale)))
        if picture.nbytes <= self._cache_room_bytes:
            self._cache_room_bytes -= picture.nbytes
            self._cache[example.path] = picture
        return picture


def to_tensors(samples: Sequence[Sample], device: torch.device) -> tuple[Tensor, list[Truth]]:
    """(B, H, W, bands) raw pixels and their labels."""
    pixels = torch.from_numpy(np.stack([sample.picture for sample in samples])).to(device)
    return pixels, [
        Truth(torch.tensor(s.objects, device=device), torch.tensor(s.unlabelled, device=device))
        for s in samples
    ]
