"""Mish (Misra 2019), which PyTorch's own CPU kernels make a third of a training step."""

from typing import Any

import torch
from torch import Tensor, nn


class _FromSigmoid(torch.autograd.Function):
    """Mish with one exponential: for s = sigmoid(-x), tanh(softplus(x)) is 2 / (1 + s²) - 1."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        s = x.neg().sigmoid_()
        gate = torch.addcmul(x.new_tensor(0.5), s, s, value=0.5).reciprocal_().sub_(1)
        y = x * gate
        # The slope is gate + x (1 - gate²) (1 - s).
        rest = torch.addcmul(x, y, gate, value=-1)
        context.save_for_backward(gate.add_(rest).addcmul_(rest, s, value=-1))
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        product: Tensor = gradient * context.saved_tensors[0]
        return product


class Mish(nn.Mish):
    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad and x.is_cpu:
            # In bfloat16 the formula's last subtraction would leave nothing of a small gate.
            y: Tensor = _FromSigmoid.apply(x.float())
            return y.to(x.dtype)
        return super().forward(x)
