"""Batches of observations, which are arrays or dicts of arrays, and of action masks."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.learner import Seen
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

Observations = Array | dict[str, Array]

NO_MASKS = np.empty((0, 0), bool)
"""Every action is legal."""


def take_rows(observations: Observations, rows: Array) -> Observations:
    if isinstance(observations, dict):
        return {key: part.take(rows, axis=0) for key, part in observations.items()}
    return observations.take(rows, axis=0)


def length_of(batch: Observations) -> int:
    return len(next(iter(batch.values())) if isinstance(batch, dict) else batch)


def any_legal(masks: Array, random: np.random.Generator) -> Array:
    """[N]: one of each row's legal choices, all equally likely."""
    return np.asarray((random.random(masks.shape) * masks).argmax(axis=1))


def row_of(batch: Seen, index: int | slice) -> Seen:
    if isinstance(batch, dict):
        return {key: row_of(part, index) for key, part in batch.items()}
    return batch[index]


def stack(observations: Sequence[Seen]) -> Observations:
    """Single observations as one batch."""
    if isinstance(observations[0], dict):
        return {key: np.array([each[key] for each in observations]) for key in observations[0]}
    return np.array(observations)


def as_masks(masks: ArrayLike | None, rows: int, actions: int) -> Array:
    """Users' masks as a new boolean [rows, actions], or `NO_MASKS` for None."""
    if masks is None:
        return NO_MASKS
    masks = np.array(masks, bool, order="C")
    if masks.size != rows * actions:
        raise InputError(f"Expected {rows}×{actions} action masks, not shape {masks.shape}.")
    return np.asarray(masks.reshape(rows, actions))


def mask_width(space: spaces.Space[object]) -> int:
    """A mask has an entry for each choice of each part of an action, as in sb3-contrib."""
    return sum(choice_sizes(space))


def choice_sizes(space: spaces.Space[object]) -> list[int]:
    """How many values each part of a discrete action has."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return [int(each) for each in space.nvec.flat]
    return [2] * spaces.flatdim(space)


def read_masks(env: VecEnv) -> Array:
    """[n_envs, A]: the legal actions now, from the envs' `action_masks` method."""
    return as_masks(env.env_method("action_masks"), env.num_envs, mask_width(env.action_space))
