"""How an actor-critic network's outputs become actions, for each kind of action space.

A head draws the numbers that torch's distributions would, in the same order but for many steps at
once. So from one seed it chooses the actions that SB3 chooses.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from gymnasium import spaces

from rlsuite.agents.batches import choice_sizes
from rlsuite.agents.losses import policy_gradient
from rlsuite.core.kernels import Array
from rlsuite.networks import Network

_NUMBERS_AT_ONCE = 2**20
_VECTORIZED_NORMALS = 16  # torch fills a contiguous tensor of this size or more by another method


class Head(Protocol):
    """`outputs`, `masks` and `bounds` are as `policy_gradient` describes them."""

    is_gaussian: bool
    width: int
    """How many random numbers one action takes."""
    bounds: Array | None

    def noise(self, steps: int, rows: int, generator: torch.Generator) -> Array:
        """[steps, ...]: the random numbers for that many calls of `sample`."""

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        """Actions and their log-probabilities."""

    def mode(self, outputs: Array, masks: Array) -> Array:
        """The most probable actions."""

    def for_env(self, actions: Array) -> Array:
        """Actions as SB3 hands them to an env."""


class Gaussian:
    """`Box` actions."""

    is_gaussian = True
    bounds: Array | None = None

    def __init__(self, space: spaces.Box) -> None:
        self._space = space
        self.width = spaces.flatdim(space)

    def noise(self, steps: int, rows: int, generator: torch.Generator) -> Array:
        if rows * self.width < _VECTORIZED_NORMALS:
            spaced = np.empty((steps, rows, self.width, 2), np.float32)[..., 0]
            torch.from_numpy(spaced).normal_(generator=generator)
            return spaced.copy()
        normals = np.empty((steps, rows, self.width), np.float32)
        for step in normals:
            torch.from_numpy(step).normal_(generator=generator)
        return normals

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions, log_probs = policy_gradient.sample_gaussian(outputs, noise)
        return actions.reshape(-1, *self._space.shape), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return outputs[:, : self.width].reshape(-1, *self._space.shape)

    def for_env(self, actions: Array) -> Array:
        return np.asarray(actions.clip(self._space.low, self._space.high))


def _legal_logits(outputs: Array, masks: Array) -> Array:
    return np.where(masks, outputs[:, :-1], -np.inf) if len(masks) else outputs[:, :-1]


def _best(logits: Array, masks: Array) -> Array:
    if len(masks) and not masks.any(axis=1).all():
        raise ValueError("An action mask allows no action.")
    return np.asarray(logits.argmax(axis=1))


class MultiCategorical:
    """`MultiDiscrete` actions."""

    is_gaussian = False
    bounds: Array | None

    def __init__(self, space: spaces.Space[object]) -> None:
        self._bounds = self.bounds = np.cumsum([0, *choice_sizes(space)])
        self.width = int(self._bounds[-1])

    def noise(self, steps: int, rows: int, generator: torch.Generator) -> Array:
        waits = np.empty((steps, rows * self.width), np.float32)
        torch.from_numpy(waits).exponential_(generator=generator)
        return waits

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        return policy_gradient.sample_parts(outputs, masks, noise, self._bounds)

    def mode(self, outputs: Array, masks: Array) -> Array:
        logits = _legal_logits(outputs, masks)
        parts = map(slice, self._bounds[:-1], self._bounds[1:])
        return np.stack([_best(logits[:, part], masks[:, part]) for part in parts], axis=1)

    def for_env(self, actions: Array) -> Array:
        return actions


class Categorical(MultiCategorical):
    """`Discrete` actions, which have one part."""

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions, log_probs = policy_gradient.sample_parts(outputs, masks, noise, self._bounds)
        return actions.ravel(), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return _best(_legal_logits(outputs, masks), masks)


class Bernoulli(MultiCategorical):
    """`MultiBinary` actions, as parts with two choices each. As in SB3, the bits are floats."""

    def noise(self, steps: int, rows: int, generator: torch.Generator) -> Array:
        """Waits of 1 − u and u, with which a bit is 1 if the uniform u is below its chance."""
        uniforms = np.empty((steps, rows, len(self._bounds) - 1), np.float32)
        torch.from_numpy(uniforms).uniform_(generator=generator)
        by_bit = uniforms.swapaxes(1, 2)
        return np.stack([1 - by_bit, by_bit], axis=-1).reshape(steps, -1)

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions, log_probs = super().sample(outputs, masks, noise)
        return actions.astype(np.float32), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return super().mode(outputs, masks).astype(np.float32)


def head_for(space: spaces.Space[object]) -> Head:
    if isinstance(space, spaces.Box):
        return Gaussian(space)
    if isinstance(space, spaces.MultiBinary):
        return Bernoulli(space)
    return MultiCategorical(space) if space.shape else Categorical(space)


def rollout_noise(head: Head, steps: int, rows: int, generator: torch.Generator) -> Iterator[Array]:
    """The noise of each step, drawn in portions so that many actions take little memory."""
    at_once = max(1, _NUMBERS_AT_ONCE // (rows * head.width))
    for done in range(0, steps, at_once):
        yield from head.noise(min(at_once, steps - done), rows, generator)


class PairedLogits:
    """Shows each Bernoulli logit l of `network` as the pair (0, l), which has the same chances."""

    def __init__(self, network: Network) -> None:
        self._network = network

    @staticmethod
    def _paired(outputs: Array) -> Array:
        paired = np.zeros((len(outputs), 2 * outputs.shape[1] - 1), np.float32)
        paired[:, 1::2] = outputs[:, :-1]
        paired[:, -1] = outputs[:, -1]
        return paired

    def infer(self, observations: object) -> Array:
        return self._paired(self._network.infer(observations))

    def forward(self, observations: object) -> Array:
        return self._paired(self._network.forward(observations))

    def update(self, delta: Array, max_grad_norm: float) -> None:
        self._network.update(np.hstack([delta[:, 1::2], delta[:, -1:]]), max_grad_norm)

    def follow(self, leader: "PairedLogits", tau: float) -> None:
        self._network.follow(leader._network, tau)

    def show_gradients(self) -> None:
        self._network.show_gradients()

    def has_same_weights(self) -> bool:
        return self._network.has_same_weights()

    def is_current(self) -> bool:
        return self._network.is_current()
