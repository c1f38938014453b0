"""Training batches. Each follows from the seed and its step, so a resumed run sees the same."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from torch import Tensor

from plumewatch.vision.boxes import Picture
from plumewatch.vision.pictures import read_picture
from plumewatch_models.data.augment import Sample, compose
from plumewatch_models.data.dataset import Example
from plumewatch_models.losses.detection import Truth
from plumewatch_models.recipes.schema import Recipe


class Batches:
    """An endless run of augmented batches; an epoch leads with each picture once."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe) -> None:
        self._examples = examples
        self._recipe = recipe
        self._cache: dict[int, Picture] = {}
        self._cache_room_bytes = recipe.schedule.cache_gb * 1e9
        self.steps_per_epoch = -(-len(examples) // recipe.schedule.batch_size)

    def at(self, step: int, device: torch.device) -> tuple[Tensor, list[Truth]]:
        """(B, H, W, 3) uint8 pixels and their labels."""
        schedule = self._recipe.schedule
        epoch, position = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([schedule.seed, epoch]).permutation(len(self._examples))
        slots = position * schedule.batch_size + np.arange(schedule.batch_size)
        seeds = [[schedule.seed, epoch, slot + 1] for slot in slots]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            samples = list(pool.map(self._sample, order.take(slots, mode="wrap"), seeds))
        pixels = torch.from_numpy(np.stack([sample.picture for sample in samples])).to(device)
        return pixels, [
            Truth(torch.tensor(s.objects, device=device), torch.tensor(s.unlabelled, device=device))
            for s in samples
        ]

    def _sample(self, index: int, seed: list[int]) -> Sample:
        rng = np.random.default_rng(seed)
        indices = [index]
        if rng.random() < self._recipe.augment.mosaic:
            indices += rng.integers(len(self._examples), size=3).tolist()
            rng.shuffle(indices)
        sources = [self._source(index) for index in indices]
        return compose(sources, self._recipe.size_px, self._recipe.augment, rng)

    def _source(self, index: int) -> Sample:
        example, picture = self._examples[index], self._picture(index)
        height, width = picture.shape[:2]
        scale = np.array([width, height, width, height, 1], np.float32)
        whole = np.array(
            [[0, 0, 1, 1, unlabelled] for unlabelled in example.unlabelled], np.float32
        )
        return Sample(picture, example.objects * scale, whole.reshape(-1, 5) * scale)

    def _picture(self, index: int) -> Picture:
        if index in self._cache:
            return self._cache[index]
        picture = read_picture(self._examples[index].path)
        largest_px = self._recipe.size_px * self._recipe.augment.scale[1]
        scale = largest_px / np.sqrt(picture.shape[0] * picture.shape[1])
        if scale < 1:
            picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if picture.nbytes <= self._cache_room_bytes:
            self._cache_room_bytes -= picture.nbytes
            self._cache[index] = picture
        return picture
