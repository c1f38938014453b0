"""Training the change detector on pairs that are made as it goes."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool2d

from plumewatch.files import write_atomically
from plumewatch_models.changes.network import ChangeNetwork
from plumewatch_models.changes.pairs import Pairs
from plumewatch_models.inference import best_device
from plumewatch_models.training.learner import working_type

log = logging.getLogger(__name__)

_BATCH = 32
_LEARNING_RATE = 4e-3
_WARM_UP_STEPS = 100
_SAVED_STEPS = 250
# A pair's worst false cell counts this much: one such cell costs a turn at the verifier.
_WORST_CELL_WEIGHT = 0.06


def train_changes(
    pairs: Pairs, checkpoint: Path, steps: int, on_step: Callable[[float, float], None]
) -> ChangeNetwork:
    """Train up to `steps`, from the checkpoint if there is one."""
    torch.manual_seed(0)
    device, network, first = best_device(), ChangeNetwork(), 0
    if checkpoint.exists():
        weights = load_file(checkpoint)
        first = int(weights.pop("steps"))
        network.load_state_dict(weights)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03)
    kind, rng, losses = working_type("auto", device), np.random.default_rng(first), []
    for step in range(first + 1, steps + 1):
        pace = min((step - first) / _WARM_UP_STEPS, 1.0, 1.5 * (1 - step / steps) + 0.005)
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * pace
        made = zip(*(pairs.make(rng) for _ in range(_BATCH)), strict=True)
        views, wanted = (torch.from_numpy(np.stack(part)).to(device) for part in made)
        with torch.autocast(device.type, torch.bfloat16, kind is torch.bfloat16):
            logits = network(views.contiguous(memory_format=torch.channels_last))
        loss = _loss(logits.float(), wanted[:, None])
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        losses.append(loss.item())
        on_step(step / steps, losses[-1])
        if step % _SAVED_STEPS == 0 or step == steps:
            log.info("Change detector, step %d: loss %.4f", step, np.mean(losses[-_SAVED_STEPS:]))
            weights = {name: value.contiguous() for name, value in network.state_dict().items()}
            write_atomically(checkpoint, save(weights | {"steps": torch.tensor(step)}))
    return network.cpu().eval()


def _loss(logits: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    each = binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    clear = max_pool2d(wanted, 3, 1, 1) == 0
    # A small plume counts nearly as much as a large one.
    smoke = (each * wanted).sum((1, 2, 3)) / (wanted.sum((1, 2, 3)) + 3)
    worst = (each * clear).amax((1, 2, 3))
    return each.mean() + _WORST_CELL_WEIGHT * (worst.mean() + 2 * smoke.mean())
