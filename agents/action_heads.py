"""How an actor-critic network's outputs become actions, for each kind of action space."""

from typing import Protocol

import numpy as np
from gymnasium import spaces

from rlsuite.agents import exploration, policy_gradient
from rlsuite.agents.batches import choice_sizes
from rlsuite.agents.networks import Network
from rlsuite.envs.kernels import Array


class Head(Protocol):
    """`outputs`, `masks` and `bounds` are as `policy_gradient` describes them."""

    is_gaussian: bool
    bounds: Array | None

    def noise(self, steps: int, rows: int, clock: int) -> Array:
        """The random numbers for `steps` calls of `sample`. `exploration` describes `clock`."""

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
        self._size = spaces.flatdim(space)

    def noise(self, steps: int, rows: int, clock: int) -> Array:
        return exploration.normals((steps, rows, self._size), exploration.new_key(), clock)

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions, log_probs = policy_gradient.sample_gaussian(outputs, noise)
        return actions.reshape(-1, *self._space.shape), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return outputs[:, : self._size].reshape(-1, *self._space.shape)

    def for_env(self, actions: Array) -> Array:
        return np.asarray(actions.clip(self._space.low, self._space.high))


def _legal_logits(outputs: Array, masks: Array) -> Array:
    return np.where(masks, outputs[:, :-1], -np.inf) if len(masks) else outputs[:, :-1]


def _best(logits: Array, masks: Array) -> Array:
    if len(masks) and not masks.any(axis=1).all():
        raise ValueError("An action mask allows no action.")
    return np.asarray(logits.argmax(axis=1))


class Categorical:
    """`Discrete` actions."""

    is_gaussian = False
    bounds: Array | None = None

    def noise(self, steps: int, rows: int, clock: int) -> Array:
        return exploration.uniforms((steps, rows), exploration.new_key(), clock)

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        return policy_gradient.sample_categorical(outputs, masks, noise)

    def mode(self, outputs: Array, masks: Array) -> Array:
        return _best(_legal_logits(outputs, masks), masks)

    def for_env(self, actions: Array) -> Array:
        return actions


class MultiCategorical:
    """`MultiDiscrete` actions, and `MultiBinary` ones as parts with two choices each."""

    is_gaussian = False
    bounds: Array | None

    def __init__(self, space: spaces.MultiDiscrete | spaces.MultiBinary) -> None:
        self._bounds = self.bounds = np.cumsum([0, *choice_sizes(space)])
        # SB3's Bernoulli distribution gives its bits as floats.
        self._dtype = np.float32 if isinstance(space, spaces.MultiBinary) else np.int64

    def noise(self, steps: int, rows: int, clock: int) -> Array:
        return exploration.uniforms(
            (steps, rows, len(self._bounds) - 1), exploration.new_key(), clock
        )

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions, log_probs = policy_gradient.sample_parts(outputs, masks, noise, self._bounds)
        return actions.astype(self._dtype, copy=False), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        logits = _legal_logits(outputs, masks)
        parts = map(slice, self._bounds[:-1], self._bounds[1:])
        best = [_best(logits[:, part], masks[:, part]) for part in parts]
        return np.stack(best, axis=1).astype(self._dtype)

    def for_env(self, actions: Array) -> Array:
        return actions


def head_for(space: spaces.Space[object]) -> Head:
    if isinstance(space, spaces.Box):
        return Gaussian(space)
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return MultiCategorical(space)
    return Categorical()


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
