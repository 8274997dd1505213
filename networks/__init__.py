"""Networks turn an error δ at their output into gradients, and optimizers descend those.

An algorithm computes δ = ∂loss/∂output in a pure function, and never sees which kind of network it
has: `compiled.network.CompiledNetwork`, or `autograd.TorchNetwork` for any torch module.
"""

from math import inf
from typing import Any, Protocol, TypeAlias

from rlsuite.core.kernels import Array

Inputs: TypeAlias = Any
"""A batch, with a row for each of N examples: an array, or several in a dict or a tuple."""

Tape: TypeAlias = Any
"""What one `forward` leaves for one `backward`. Only the network that made it looks inside."""


class Network(Protocol):
    """Networks chain: the δ at one's input is the δ at the output of the trunk that fed it.

    A recurrent one takes its memory and the first rows of its sequences among its inputs.
    """

    def infer(self, batch: Inputs, /) -> Array:
        """The outputs [N, K]."""

    def forward(self, batch: Inputs, /) -> tuple[Array, Tape]:
        """The outputs, and their tape. Several tapes may be held at once."""

    def backward(
        self, tape: Tape, delta: Array, /, *, weights: bool = True, inputs: bool = False
    ) -> Array:
        """Send `delta` [N, K] back. With `weights`, leave their gradients for an optimizer.

        With `inputs`, return ∂loss/∂input, and otherwise an empty array.
        """


class Optimizer(Protocol):
    """Between `zero_grad` and `step`, each layer may get its gradient from one `backward`."""

    def zero_grad(self) -> None: ...

    def step(self, max_grad_norm: float = inf) -> None: ...


def update(
    network: Network, optimizer: Optimizer, tape: Tape, delta: Array, max_grad_norm: float = inf
) -> None:
    """One step down the gradient that `delta` gives."""
    optimizer.zero_grad()
    network.backward(tape, delta)
    optimizer.step(max_grad_norm)


class NotCompilableError(Exception):
    """The compiled path cannot run this model. The message says which part."""
