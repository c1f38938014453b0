"""A network that learns: its optimiser, its learning rate and its running average."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from plumewatch.errors import ModelError
from plumewatch_models.losses import detection_loss
from plumewatch_models.losses.distillation import distillation_loss
from plumewatch_models.losses.truth import Truth
from plumewatch_models.networks.detector import Network
from plumewatch_models.recipes.schema import Recipe
from plumewatch_models.training.start import Teacher

_FINAL_RATE = 0.02
_MAX_GRADIENT_NORM = 10.0


class Learner:
    """AdamW with warm-up and cosine decay. `average` is the network to measure and export."""

    def __init__(
        self, network: Network, recipe: Recipe, device: torch.device, teacher: Teacher | None = None
    ) -> None:
        self._recipe, self._device = recipe, device
        self._teacher = teacher and teacher.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dtype = working_type(recipe.schedule.precision, device)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self.dtype is torch.float16)
        self._network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average: Network = copy.deepcopy(network).eval().requires_grad_(False)
        schedule = recipe.schedule
        groups: dict[tuple[bool, bool], dict[str, Any]] = {}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                in_backbone, decays = name.startswith("backbone."), parameter.ndim > 1
                group = {
                    "params": [],
                    "share": schedule.backbone_rate if in_backbone else 1.0,
                    "weight_decay": schedule.weight_decay if decays else 0.0,
                }
                groups.setdefault((in_backbone, decays), group)["params"].append(parameter)
        self._optimiser = torch.optim.AdamW(list(groups.values()), fused=True)

    def learn(self, pixels: Tensor, truths: Sequence[Truth], step: int, progress: float) -> float:
        """Take one step, `progress` (0..1) of the way through the run, and return its loss."""
        recipe, schedule = self._recipe, self._recipe.schedule
        warmup = min(1.0, (step + 1) / (schedule.warmup_steps + 1))
        cooled = max(0.0, (progress - schedule.hold) / (1 - schedule.hold))
        decay = _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * cooled)) / 2
        for group in self._optimiser.param_groups:
            group["lr"] = schedule.learning_rate * group["share"] * warmup * decay

        # Heads decode in FP32, so the losses see full precision whatever the network works in.
        with torch.autocast(self._device.type, self.dtype, self.dtype is not torch.float32):
            predictions = self._network(pixels)
            lesson = self._teacher and self._teacher(pixels)
        loss = detection_loss(predictions, truths, recipe.loss)
        if lesson:
            loss = loss + recipe.distil.weight * distillation_loss(predictions, lesson, recipe.loss)
        if not loss.isfinite():
            raise ModelError(f"training diverged at step {step}: lower schedule.learning_rate")
        self._optimiser.zero_grad()
        torch.autograd.backward(self._scaler.scale(loss))
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM)
        self._scaler.step(self._optimiser)
        self._scaler.update()

        # A short memory at first, or the average would hold on to the random start.
        keep = min(schedule.ema_decay, (1 + step) / (10 + step))
        live = self._network.state_dict()
        for name, averaged in self.average.state_dict().items():
            if averaged.is_floating_point():
                averaged.lerp_(live[name], 1 - keep)
        return loss.item()

    def state(self) -> dict[str, Mapping[str, Tensor]]:
        """All that `restore` needs."""
        moments = {
            f"{index}/{name}": tensor
            for index, tensors in self._optimiser.state_dict()["state"].items()
            for name, tensor in tensors.items()
        }
        return {
            "model": self.average.state_dict(),
            "live": self._network.state_dict(),
            "optimiser": moments,
        }

    def restore(self, state: Mapping[str, Mapping[str, Tensor]]) -> None:
        """Go on from an earlier `state`."""
        self.average.load_state_dict(state["model"])
        self._network.load_state_dict(state["live"])
        parameters = [p for group in self._optimiser.param_groups for p in group["params"]]
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in state.get("optimiser", {}).items():
            index, name = key.split("/")
            # The fused optimiser walks a moment in its parameter's memory order.
            like = torch.empty_like(parameters[int(index)]) if tensor.ndim else tensor.clone()
            moments.setdefault(int(index), {})[name] = like.copy_(tensor)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})


def working_type(precision: str, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    # Without these instructions bfloat16 is emulated, and far slower than FP32.
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
