"""A model's matrix products on oneDNN, where the processor is AMD's and has AVX-512.

There it is twice as fast as torch's MKL. On Intel's, and with AVX2 alone, MKL is the faster.
The operator is private to torch. Its public ways to oneDNN take 1.3 to 2 times as long on the few
rows of one generated token.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D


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


class OneDNNLinear(nn.Module):
    """Takes the place of a linear layer, with the same parameters under the same names."""

    def __init__(self, layer: nn.Linear | Conv1D) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self._is_transposed = isinstance(layer, Conv1D)
        if not self._is_transposed:  # oneDNN reads this layout without copying it
            self.weight.data = self.weight.data.t().contiguous().t()

    def forward(self, inputs: Tensor) -> Tensor:
        weight = self.weight.t() if self._is_transposed else self.weight
        if torch.is_autocast_enabled(inputs.device.type):
            return nn.functional.linear(inputs, weight, self.bias)
        product: Callable[..., Tensor] = _Product.apply if torch.is_grad_enabled() else _product
        return product(inputs, weight, self.bias)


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
    for module in list(model.modules()):
        for name, child in module.named_children():
            if on_onednn and (type(child) is nn.Linear or type(child) is Conv1D):
                setattr(module, name, OneDNNLinear(child))
            elif type(child) is NewGELUActivation:
                setattr(module, name, nn.GELU("tanh"))
