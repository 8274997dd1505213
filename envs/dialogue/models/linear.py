"""A model's matrix products on oneDNN, which on AMD processors is twice as fast as torch's MKL."""

import os
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

# oneDNN and torch each keep a compiled product for the last 1,024 shapes. Packed tokens seldom
# repeat a shape, so those would only fill the memory. Both read their limit at the first product.
for _limit in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
    os.environ.setdefault(_limit, "64")


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return result


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs if context.needs_input_grad[1] else None, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, delta: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        for_inputs, for_weight, for_bias = context.needs_input_grad
        rows = delta.reshape(-1, delta.shape[-1])
        return (
            _product(delta, weight.t()) if for_inputs else None,
            _product(inputs.reshape(len(rows), -1).t(), rows.t()).t() if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if torch.is_autocast_enabled(inputs.device.type):
        return nn.functional.linear(inputs, weight, bias)
    if torch.is_grad_enabled():
        result: Tensor = _Product.apply(inputs, weight, bias)  # type: ignore[no-untyped-call]
        return result
    return _product(inputs, weight, bias)


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, self.weight, self.bias)


class _Conv1D(Conv1D):
    def forward(self, x: Tensor) -> Tensor:
        return _linear(x, self.weight.t(), self.bias)


def accelerate(model: nn.Module) -> None:
    """Change how a float32 `model` on a CPU computes, and nothing else about it."""
    if not torch.backends.mkldnn.is_available():
        return
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
            # oneDNN reads this layout without copying it.
            module.weight.data = module.weight.data.t().contiguous().t()
        elif type(module) is Conv1D:
            module.__class__ = _Conv1D
        for name, child in module.named_children():
            if type(child) is NewGELUActivation:
                setattr(module, name, nn.GELU("tanh"))
