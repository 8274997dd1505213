"""How an actor-critic network's outputs become actions, for each kind of action space.

A distribution draws the numbers that torch's would, in the same order but for many steps at
once. So from one seed it chooses the actions that SB3 chooses.
"""

import math
from typing import Protocol

import numpy as np
import torch
from gymnasium import spaces

from rlsuite.agents.batches import NO_MASKS, choice_sizes
from rlsuite.agents.losses import categorical, gaussian
from rlsuite.agents.losses.policy_gradient import ENTROPY, LOG_PROB, Evaluation
from rlsuite.core.kernels import Array

_VECTORIZED_NORMALS = 16  # torch fills a contiguous tensor of this size or more by another method


class Distribution(Protocol):
    """It reads the first `columns` of a network's outputs. Empty `masks` allow every choice."""

    columns: int
    width: int
    """How many random numbers one action takes. A mask has as many entries."""

    def noise(self, steps: int, rows: int, generator: torch.Generator) -> Array:
        """[steps, ...]: the random numbers for that many calls of `sample`."""

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        """Actions and their log-probabilities."""

    def mode(self, outputs: Array, masks: Array) -> Array:
        """The most probable actions."""

    def evaluate(self, outputs: Array, masks: Array, actions: Array) -> Evaluation:
        """The log-probabilities of float32 `actions` [N, parts], the entropies, and their δs."""

    def for_env(self, actions: Array) -> Array:
        """Actions as SB3 hands them to an env."""


class Gaussian:
    """`Box` actions."""

    def __init__(self, space: spaces.Box) -> None:
        self._space = space
        self.width = spaces.flatdim(space)
        self.columns = 2 * self.width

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
        actions, log_probs = gaussian.sample(outputs, noise)
        return actions.reshape(-1, *self._space.shape), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return outputs[:, : self.width].reshape(-1, *self._space.shape)

    def evaluate(self, outputs: Array, masks: Array, actions: Array) -> Evaluation:
        return gaussian.evaluate(outputs, actions)

    def for_env(self, actions: Array) -> Array:
        return np.asarray(actions.clip(self._space.low, self._space.high))


class SquashedGaussian(Gaussian):
    """The tanh of a Gaussian, in [−1, 1], which `for_env` stretches to the `Box`."""

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions, log_probs = gaussian.squashed_sample(outputs, noise)
        return actions.reshape(-1, *self._space.shape), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return np.asarray(np.tanh(super().mode(outputs, masks)))

    def evaluate(self, outputs: Array, masks: Array, actions: Array) -> Evaluation:
        """The entropy has no closed form, so −log π stands in for it, as in SB3."""
        actions = actions.clip(-gaussian.INSIDE, gaussian.INSIDE)
        values, deltas = gaussian.evaluate(outputs, np.arctanh(actions))
        values[LOG_PROB] -= gaussian.squashing_cost(actions)
        values[ENTROPY] = -values[LOG_PROB]
        deltas[ENTROPY] = -deltas[LOG_PROB]
        return values, deltas

    def for_env(self, actions: Array) -> Array:
        low, high = self._space.low, self._space.high
        return super().for_env(low + (actions + 1) / 2 * (high - low))

    def delta_through_sample(
        self, outputs: Array, noise: Array, by_action: Array, by_log_prob: float
    ) -> Array:
        """δ at the outputs, from ∂loss/∂action [N, D] and ∂loss/∂log π: the reparameterisation."""
        return gaussian.squashed_delta(outputs, noise, by_action, by_log_prob)


class StateDependentGaussian:
    """gSDE's `Box` actions. A network gives D means, D log σ, and D noises of its own."""

    def __init__(self, space: spaces.Box, squashes: bool) -> None:
        self._gaussian = SquashedGaussian(space) if squashes else Gaussian(space)
        self._shape, self._squashes = space.shape, squashes
        self.width = self._gaussian.width
        self.columns = 3 * self.width

    def noise(self, steps: int, rows: int, generator: torch.Generator) -> Array:
        return np.empty((steps, rows, 0), np.float32)

    def _actions(self, outputs: Array) -> Array:
        sums = outputs[:, : self.width] + outputs[:, 2 * self.width : self.columns]
        return np.asarray(np.tanh(sums) if self._squashes else sums)

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions = self._actions(outputs)
        log_probs = self.evaluate(outputs, masks, actions)[0][LOG_PROB].astype(np.float32)
        if not math.isfinite(np.add.reduce(log_probs)):
            raise FloatingPointError("The policy's output is not finite.")
        return actions.reshape(-1, *self._shape), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return self._gaussian.mode(outputs, masks)

    def evaluate(self, outputs: Array, masks: Array, actions: Array) -> Evaluation:
        return self._gaussian.evaluate(outputs, masks, actions)

    def for_env(self, actions: Array) -> Array:
        return self._gaussian.for_env(actions)

    def delta_through_sample(
        self, outputs: Array, noise: Array, by_action: Array, by_log_prob: float
    ) -> Array:
        """As `SquashedGaussian` does."""
        actions = self._actions(outputs)
        _, deltas = self.evaluate(outputs, NO_MASKS, actions)
        return gaussian.state_dependent_delta(actions, deltas[LOG_PROB], by_action, by_log_prob)


class MultiCategorical:
    """Actions of independent parts, each with as many choices as `sizes` says.

    A mask that allows a part no choice is an error, unless it `allows_empty_masks`.
    """

    def __init__(self, sizes: list[int], allows_empty_masks: bool = False) -> None:
        self.allows_empty_masks = allows_empty_masks
        self.bounds = np.cumsum([0, *sizes])
        self.columns = self.width = sum(sizes)

    def noise(self, steps: int, rows: int, generator: torch.Generator) -> Array:
        waits = np.empty((steps, rows * self.width), np.float32)
        torch.from_numpy(waits).exponential_(generator=generator)
        return waits

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        return categorical.sample(outputs, masks, noise, self.bounds, self.allows_empty_masks)

    def _best(self, logits: Array, masks: Array) -> Array:
        if len(masks):
            if not (self.allows_empty_masks or masks.any(axis=1).all()):
                raise ValueError("An action mask allows no action.")
            logits = np.where(masks, logits, -np.inf)
        return np.asarray(logits.argmax(axis=1))

    def mode(self, outputs: Array, masks: Array) -> Array:
        parts = map(slice, self.bounds[:-1], self.bounds[1:])
        return np.stack([self._best(outputs[:, part], masks[:, part]) for part in parts], axis=1)

    def evaluate(self, outputs: Array, masks: Array, actions: Array) -> Evaluation:
        return categorical.evaluate(outputs, masks, actions, self.bounds)

    def for_env(self, actions: Array) -> Array:
        return actions


class Categorical(MultiCategorical):
    """`Discrete` actions, which have one part."""

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions, log_probs = categorical.sample(
            outputs, masks, noise, self.bounds, self.allows_empty_masks
        )
        return actions.ravel(), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return self._best(outputs[:, : self.columns], masks)


class Bernoulli(MultiCategorical):
    """`MultiBinary` actions. A bit's logit l is the choice (0, l). As in SB3, bits are floats."""

    def __init__(self, bits: int) -> None:
        super().__init__([2] * bits)
        self.columns = bits

    def _paired(self, outputs: Array) -> Array:
        paired = np.zeros((len(outputs), self.width), np.float32)
        paired[:, 1::2] = outputs[:, : self.columns]
        return paired

    def noise(self, steps: int, rows: int, generator: torch.Generator) -> Array:
        """Waits of 1 − u and u, with which a bit is 1 if the uniform u is below its chance."""
        uniforms = np.empty((steps, rows, self.columns), np.float32)
        torch.from_numpy(uniforms).uniform_(generator=generator)
        by_bit = uniforms.swapaxes(1, 2)
        return np.stack([1 - by_bit, by_bit], axis=-1).reshape(steps, -1)

    def sample(self, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
        actions, log_probs = super().sample(self._paired(outputs), masks, noise)
        return actions.astype(np.float32), log_probs

    def mode(self, outputs: Array, masks: Array) -> Array:
        return super().mode(self._paired(outputs), masks).astype(np.float32)

    def evaluate(self, outputs: Array, masks: Array, actions: Array) -> Evaluation:
        values, deltas = super().evaluate(self._paired(outputs), masks, actions)
        return values, deltas[:, :, 1::2].copy()


def distribution_for(space: spaces.Space[object]) -> Distribution:
    if isinstance(space, spaces.Box):
        return Gaussian(space)
    if isinstance(space, spaces.MultiBinary):
        return Bernoulli(spaces.flatdim(space))
    return (MultiCategorical if space.shape else Categorical)(choice_sizes(space))
