"""Networks turn an error δ at their output into weight updates.

An algorithm computes δ = ∂loss/∂output in a pure function, and never sees which kind of network it
has: `compiled.network.CompiledNetwork`, or `autograd.TorchNetwork` for any torch module.
"""

from typing import Any, Protocol

from rlsuite.core.kernels import Array


class Network(Protocol):
    def infer(self, observations: Any) -> Array:
        """The outputs [N, K] for a batch of observations."""

    def forward(self, observations: Any) -> Array:
        """As `infer`, remembering what `update` needs."""

    def update(self, delta: Array, max_grad_norm: float) -> None:
        """Send `delta` [N, K] back through the last `forward`, and take one optimizer step."""

    def follow(self, leader: Any, tau: float) -> None:
        """θ ← (1 − τ)·θ + τ·θ_leader, for a network of the same kind and shape."""

    def show_gradients(self) -> None:
        """Put the gradients of the last `update`, clipped, in the torch parameters' `.grad`."""

    def has_same_weights(self) -> bool:
        """Whether `infer` still reads the torch parameters' memory."""

    def is_current(self) -> bool:
        """Whether it still works on the torch parameters and optimizer it was built from."""


class NotCompilableError(Exception):
    """The compiled path cannot run this model. The message says which part."""
