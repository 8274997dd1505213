"""Any torch module as a `Network`, and any torch optimizer as an `Optimizer`."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np
import torch
from torch import Tensor, nn

from rlsuite.core.kernels import Array
from rlsuite.networks import Inputs

Tensors = Tensor | dict[str, Tensor]


@dataclass(frozen=True)
class TorchNetwork:
    """`outputs` is a function of `module`, and `set_training` switches the module's mode."""

    module: nn.Module
    outputs: Callable[..., Tensor]
    set_training: Callable[[bool], object]
    tracks_inputs: bool = False
    """Whether `backward` may be asked for δ at the input."""

    def _run(self, batch: Inputs, training: bool) -> tuple[Tensors, Tensor]:
        if self.module.training != training:
            self.set_training(training)
        device = next(self.module.parameters()).device
        given: Tensors
        if isinstance(batch, dict):
            given = {key: torch.as_tensor(part, device=device) for key, part in batch.items()}
        else:
            given = torch.as_tensor(batch, device=device).requires_grad_(self.tracks_inputs)
        with torch.set_grad_enabled(training):
            return given, self.outputs(given)

    def infer(self, batch: Inputs) -> Array:
        _, outputs = self._run(batch, training=False)
        return outputs.cpu().numpy()

    def forward(self, batch: Inputs) -> tuple[Array, tuple[Tensors, Tensor]]:
        given, outputs = self._run(batch, training=True)
        return outputs.detach().cpu().numpy(), (given, outputs)

    def backward(
        self, tape: tuple[Tensor, Tensor], delta: Array, weights: bool = True, inputs: bool = False
    ) -> Array:
        given, outputs = tape
        at_output = torch.as_tensor(delta, device=outputs.device)
        outputs.backward(at_output, inputs=None if weights else [given])
        if not inputs:
            return np.empty((0, 0), np.float32)
        assert given.grad is not None, "δ at the input needs tracks_inputs."
        return given.grad.cpu().numpy()


@dataclass(frozen=True)
class TorchOptimizer:
    """The gradient that is clipped is that of `module`."""

    optimizer: torch.optim.Optimizer
    module: nn.Module

    def zero_grad(self) -> None:
        self.optimizer.zero_grad()

    def step(self, max_grad_norm: float = inf) -> None:
        nn.utils.clip_grad_norm_(self.module.parameters(), max_grad_norm)
        self.optimizer.step()
