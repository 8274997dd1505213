"""A model's matrix products on oneDNN, where the processor is AMD's and has AVX-512.

There it is twice as fast as torch's MKL. On Intel's, and with AVX2 alone, MKL is the faster.
"""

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


def _onednn_works() -> bool:
    """The operator is private to torch, so a release may drop it or change what it does."""
    inputs = torch.arange(6.0).reshape(2, 3)
    weight = torch.arange(12.0).reshape(3, 4).t()
    bias = torch.arange(4.0)
    try:
        found = _product(inputs, weight, bias)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return torch.equal(found, nn.functional.linear(inputs, weight, bias))


def _onednn_is_faster() -> bool:
    # Older releases of torch cannot name the processor.
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    is_intel = "Intel" in capabilities.get("cpu_name", "")
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and not is_intel


def accelerate(model: nn.Module) -> None:
    """Change how a float32 `model` on a CPU computes, and nothing else about it."""
    on_onednn = _onednn_is_faster() and _onednn_works()
    for module in model.modules():
        if on_onednn and type(module) is nn.Linear:
            module.__class__ = _Linear
            # oneDNN reads this layout without copying it.
            module.weight.data = module.weight.data.t().contiguous().t()
        elif on_onednn and type(module) is Conv1D:
            module.__class__ = _Conv1D
        for name, child in module.named_children():
            if type(child) is NewGELUActivation:
                setattr(module, name, nn.GELU("tanh"))
