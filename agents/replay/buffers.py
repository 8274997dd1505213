"""Batches from SB3's replay buffers, as arrays, with n-step windows, masks and priorities.

Transition i is row i // n_envs of env i % n_envs. Masks and priorities are kept on the buffer
itself, so whatever saves the buffer saves them too.
"""

from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.vec_env import VecNormalize

from rlsuite.agents.batches import NO_MASKS, Observations, row_of, take_rows
from rlsuite.agents.replay import priorities
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array, kernel

READABLE_BUFFERS = (ReplayBuffer, NStepReplayBuffer, DictReplayBuffer)

_EQUAL_WEIGHTS = np.empty(0)
_LEAST_ERROR = 1e-6  # so that every transition can be drawn again


class Batch(NamedTuple):
    """N transitions. `temporal_difference` describes the rewards and discounts."""

    indices: Array
    observations: Observations
    actions: Array
    rewards: Array
    discounts: Array
    next_observations: Observations
    next_masks: Array
    weights: Array

    def part(self, rows: slice) -> "Batch":
        return Batch._make([row_of(field, rows) for field in self])


@kernel
def _windows(
    indices: Array, rewards: Array, dones: Array, timeouts: Array, newest: int, n: int, gamma: float
) -> tuple[Array, Array, Array]:
    """Follow each transition for up to n steps: the last one reached, the rewards, the discount."""
    size, copies = rewards.shape
    lasts, discounts = np.empty(len(indices), np.int64), np.ones(len(indices))
    earned = np.zeros((len(indices), n), np.float32)
    for index, first in enumerate(indices):
        row, copy = first // copies, first % copies
        for step in range(n):
            earned[index, step] = rewards[row, copy]
            discounts[index] *= gamma
            if dones[row, copy] or row == newest or step == n - 1:
                break
            row = (row + 1) % size
        if dones[row, copy] and not timeouts[row, copy]:
            discounts[index] = 0
        lasts[index] = row * copies + copy
    return lasts, earned, discounts


def cut_episodes(buffer: ReplayBuffer) -> None:
    """End the episodes under way in the newest row as a time limit would: no row continues them."""
    under_way = buffer.dones[buffer.pos - 1] == 0
    buffer.dones[buffer.pos - 1, under_way] = buffer.timeouts[buffer.pos - 1, under_way] = 1


def _by_transition(stored: Any) -> Any:
    if isinstance(stored, dict):
        return {key: _by_transition(part) for key, part in stored.items()}
    return stored.reshape(-1, *stored.shape[2:])


class Replay:
    """Reads `buffer`. With `masked_actions` or `prioritized`, keeps that beside each transition."""

    def __init__(self, buffer: Any, masked_actions: int = 0, prioritized: bool = False) -> None:
        self.buffer = buffer
        self._arrays = buffer.observations, buffer.actions
        self._observations = _by_transition(buffer.observations)
        self._actions = _by_transition(buffer.actions)
        # A buffer that saves memory keeps each next observation only as the following row.
        self._shift = buffer.n_envs if buffer.optimize_memory_usage else 0
        self._next = self._observations if self._shift else _by_transition(buffer.next_observations)
        self._masks = self._tree = None
        self.annotates = bool(masked_actions or prioritized)
        if masked_actions:
            if not hasattr(buffer, "next_masks"):
                buffer.next_masks = np.ones((*buffer.rewards.shape, masked_actions), bool)
            self._masks = _by_transition(buffer.next_masks)
        if prioritized:
            if not hasattr(buffer, "sum_tree"):
                buffer.sum_tree = priorities.new_tree(buffer.buffer_size * buffer.n_envs)
            self._tree = buffer.sum_tree
            stored = self._tree[len(self._tree) // 2 :][: buffer.size() * buffer.n_envs]
            self._admit(np.flatnonzero(stored == 0))

    def reads(self, buffer: ReplayBuffer | None) -> bool:
        """Whether this is a view of `buffer`, and of the arrays that it has now."""
        observations, actions = self._arrays
        own = self.buffer
        return observations is own.observations and actions is own.actions and buffer is own

    def _admit(self, indices: Array) -> None:
        """New transitions get the largest priority so far, so that each is soon seen."""
        assert self._tree is not None
        priorities.set_priorities(self._tree, indices, np.full(len(indices), self._tree[0]))

    def annotate_since(self, row: int, next_masks: Array) -> None:
        """Record what SB3's buffer does not, from `row` on. A user's code may add none, or many."""
        buffer = self.buffer
        added = (buffer.pos - row) % buffer.buffer_size if buffer.buffer_size > 1 else 1
        if added and self._masks is not None:
            if added > 1:
                raise InputError(
                    "use_masks cannot tell the masks of several rows stored in one step."
                )
            buffer.next_masks[row] = next_masks
        if added and self._tree is not None:
            indices = np.arange(row * buffer.n_envs, (row + added) * buffer.n_envs)
            self._admit(indices if added == 1 else indices % buffer.rewards.size)

    def reprioritize(self, indices: Array, errors: Array, alpha: float) -> None:
        """p = |TD error|^α."""
        if self._tree is not None:
            priorities.set_priorities(self._tree, indices, (np.abs(errors) + _LEAST_ERROR) ** alpha)

    def _draw_uniformly(self, size: int, batches: int) -> Array:
        """The same draws as SB3's, so that one seed gives the same batches."""
        buffer = self.buffer
        count = size * batches
        if buffer.n_envs > 1 and batches > 1:  # SB3 alternates between rows and envs
            return np.concatenate([self._draw_uniformly(size, 1) for _ in range(batches)])
        if self._shift and buffer.full:
            rows = np.random.randint(1, buffer.buffer_size, count) + buffer.pos
            rows %= buffer.buffer_size
        else:
            rows = np.random.randint(0, buffer.size(), count)
        if buffer.n_envs > 1:
            rows = rows * buffer.n_envs + np.random.randint(0, buffer.n_envs, count)
        return np.asarray(rows, np.int64)

    def sample(
        self,
        size: int,
        gamma: float,
        normalizer: VecNormalize | None,
        beta: float = 1.0,
        batches: int = 1,
    ) -> Batch:
        """One batch by priority, with `beta` for its weights, or `batches` uniformly."""
        buffer = self.buffer
        if self._tree is None:
            indices, weights = self._draw_uniformly(size, batches), _EQUAL_WEIGHTS
        else:
            indices, weights = priorities.sample_leaves(self._tree, np.random.random(size), beta)
        newest = (buffer.pos - 1) % buffer.buffer_size
        steps = getattr(buffer, "n_steps", 1)
        lasts, rewards, discounts = _windows(
            indices, buffer.rewards, buffer.dones, buffer.timeouts, newest, steps, gamma
        )
        now = take_rows(self._observations, indices)
        later = take_rows(
            self._next, (lasts + self._shift) % len(self._next) if self._shift else lasts
        )
        if normalizer is not None:
            now, later = normalizer.normalize_obs(now), normalizer.normalize_obs(later)
            rewards = normalizer.normalize_reward(rewards)
        masks = NO_MASKS if self._masks is None else self._masks.take(lasts, axis=0)
        actions = self._actions.take(indices, axis=0)
        return Batch(indices, now, actions, rewards, discounts, later, masks, weights)
