"""A whole rollout as one compiled loop: network, sampling, env, normalisation and buffer.

It calls the kernels that the loop in `on_policy` calls a step at a time, so both give one result.
There are N copies and T steps. Observations travel as float64 [N, F], whatever their dtype.
"""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from rlsuite.agents.deep.normalization import Scaling, scale_step, standardize
from rlsuite.agents.losses import categorical, gaussian
from rlsuite.core.kernels import Array, kernel
from rlsuite.core.linking import Kernel
from rlsuite.envs.driver import SAME_STEP, Episodes
from rlsuite.networks.compiled.backprop import forward_shard
from rlsuite.networks.compiled.inputs import distinct

FINISHED, BAD_ACTION, NOT_FINITE = range(3)


class Actor(NamedTuple):
    """A `CompiledNetwork`'s table and weights. `slots` is empty unless its input is one-hot."""

    layers: Array
    parameters: Array
    slots: Array
    tape: Array
    columns: int
    rows_for_two_shards: float
    part_bounds: Array
    """Where each part of a discrete action begins among the logits."""
    allows_empty_masks: bool
    limits: Array
    """[2, size]: the lowest and the highest action that the env is given."""


class Copies(NamedTuple):
    """The driver's arrays, and where the env's kernels write."""

    streams: Array
    bounds: Array
    time_limit: int
    observations: Array
    masks: Array
    actions: Array
    reward_scale: float


class Rows(NamedTuple):
    """[T, N, ...] each: a rollout buffer's arrays, and the rewards and ends that the env gave."""

    observations: Array
    actions: Array
    rewards: Array
    starts: Array
    values: Array
    log_probs: Array
    masks: Array
    exact_rewards: Array
    dones: Array


# The loop is compiled with a distribution's kernel and an env's loops in place of these.
_sample = _step = _reset = _observe = _mask = _settle = cast("Kernel", None)


@kernel
def sample_choices(actor: Actor, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
    return categorical.sample(outputs, masks, noise, actor.part_bounds, actor.allows_empty_masks)


@kernel
def sample_numbers(actor: Actor, outputs: Array, masks: Array, noise: Array) -> tuple[Array, Array]:
    return gaussian.sample(outputs, noise)


@kernel
def _copy(source: Array, target: Array) -> bool:
    """Between arrays of one size and any dtypes. Returns whether all were finite."""
    total = 0.0
    for index in range(target.size):
        target.flat[index] = value = source.flat[index]
        total += value - value
    return total == 0


@kernel
def _infer(actor: Actor, settings: Array | None, seen: Array) -> Array:
    """As `CompiledNetwork.infer` does."""
    rows, is_one_hot = len(seen), len(actor.slots) > 0
    inputs = np.empty((0 if is_one_hot else rows, seen.shape[1]), np.float32)
    states = places = np.empty(rows if is_one_hot else 0, np.int64)
    _copy(seen, inputs)
    _copy(seen, states)
    if is_one_hot:
        states, places = distinct(states, actor.slots)
    outputs = np.empty((len(inputs) + len(states), actor.columns), np.float32)
    shards = 1 if len(outputs) < actor.rows_for_two_shards else 2
    for shard in range(shards):
        network = actor.layers, settings, actor.parameters
        forward_shard(shard, shards, *network, inputs, states, actor.tape, outputs)
    if not is_one_hot:
        return outputs
    by_row = np.empty((rows, actor.columns), np.float32)
    for row in range(rows):
        for column in range(actor.columns):
            by_row[row, column] = outputs[places[row], column]
    return by_row


def rollout_loop(
    constants: object, states: Any, episodes: Episodes, copies: Copies,
    actor: Actor, settings: Array | None, scaling: Scaling, gamma: float,
    noises: Array, rows: Rows, seen: Array, starts: Array,
) -> tuple[int, int]:  # fmt: skip
    """Fill `rows`, and return how that ended and after how many whole steps.

    `seen` and `starts` are those before the first step, and become those after the last.
    """
    count = len(seen)
    every_copy, ended = np.arange(count), np.empty(count, np.int64)
    terminated, truncated = np.empty(count, np.bool_), np.empty(count, np.bool_)
    rewards, finals = np.empty(count), np.empty_like(seen)
    cut = np.empty(count, np.int64)
    observations, masks, env_actions = copies.observations, copies.masks, copies.actions
    for step in range(len(noises)):
        _copy(seen, rows.observations[step])
        _copy(starts, rows.starts[step])
        if len(masks):
            masks.fill(False)
            _mask(constants, states, every_copy, masks)
            _copy(masks, rows.masks[step])
        outputs = _infer(actor, settings, seen)
        actions, log_probs = _sample(actor, outputs, masks, noises[step])
        size = actions.shape[1]
        for copy in range(count):
            rows.values[step, copy] = outputs[copy, -1]
            rows.log_probs[step, copy] = log_probs[copy]
            for axis in range(size):
                rows.actions[step, copy, axis] = action = actions[copy, axis]
                held = min(max(action, actor.limits[0, axis]), actor.limits[1, axis])
                env_actions.flat[copy * size + axis] = held

        exact = rows.exact_rewards[step]
        fixed = copies.streams, copies.bounds, episodes.terminated, episodes.live
        if not _step(constants, states, *fixed, env_actions, exact):
            return BAD_ACTION, step
        endings = _settle(episodes, copies.time_limit, SAME_STEP, terminated, truncated, ended)
        cuts = 0
        if endings:
            observations.fill(0)
            _observe(constants, states, ended[:endings], observations)
            for copy in ended[:endings]:
                if not terminated[copy]:
                    if not _copy(observations[copy : copy + 1], finals[cuts : cuts + 1]):
                        return NOT_FINITE, step
                    cut[cuts] = copy
                    cuts += 1
            _reset(constants, states, copies.streams, ended[:endings])
        observations.fill(0)
        _observe(constants, states, every_copy, observations)
        is_finite = _copy(observations, seen)
        for copy in range(count):
            is_finite &= math.isfinite(exact[copy])
            rewards[copy] = np.float32(exact[copy]) * np.float32(copies.reward_scale)
            starts[copy] = terminated[copy] or truncated[copy]
        if not is_finite:
            return NOT_FINITE, step

        _copy(starts, rows.dones[step])
        scale_step(scaling, seen, rewards, starts)
        _copy(rewards, rows.rewards[step])
        if cuts:  # such an episode would have gone on
            standardize(scaling, finals[:cuts])
            outputs = _infer(actor, settings, finals[:cuts])
            for index in range(cuts):
                rows.rewards[step, cut[index]] += np.float32(gamma) * outputs[index, -1]
    return FINISHED, len(noises)
