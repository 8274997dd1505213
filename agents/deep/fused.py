"""Runs `rollout_loop` on a model's network, env and buffer, where they all allow it."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.deep import rollout_loop
from rlsuite.agents.deep.kernel_envs import (
    SingleInside,
    VectorInside,
    find_inside,
    tally,
)
from rlsuite.agents.deep.normalization import Scaling
from rlsuite.agents.deep.rollout_loop import Actor, Copies, Rows
from rlsuite.agents.losses.distributions import Categorical, Gaussian, MultiCategorical
from rlsuite.agents.vec_env import refuse_if_not_finite
from rlsuite.core.kernels import Array
from rlsuite.core.linking import Kernel, link_allocating
from rlsuite.envs.driver import Info
from rlsuite.networks.compiled.network import CompiledNetwork

_MOST_SHARDS = 4
"""A step of more work than this many gains more from two threads than from leaving Python."""


def _has_plain_spaces(env: VecEnv) -> bool:
    seen, actions = env.observation_space, env.action_space
    is_box = isinstance(seen, spaces.Box) and not is_image_space(seen)
    has_numbers = isinstance(actions, spaces.Box) and actions.dtype in (np.float32, np.float64)
    return (is_box or isinstance(seen, spaces.Discrete | spaces.MultiBinary)) and (
        has_numbers or isinstance(actions, spaces.Discrete | spaces.MultiDiscrete)
    )


def _actor(network: CompiledNetwork, distribution: Any, env: VecEnv) -> Actor:
    space = env.action_space
    if isinstance(space, spaces.Box):
        limits = np.array([space.low.ravel(), space.high.ravel()], np.float64)
        parts = np.empty(0, np.int64), False
    else:
        limits = np.repeat([[-np.inf], [np.inf]], len(distribution.bounds) - 1, axis=1)
        parts = distribution.bounds, distribution.allows_empty_masks
    return Actor(
        network.table.rows,
        network.parameters.values,
        np.empty(0, np.int64) if network.slots is None else network.slots,
        np.empty((env.num_envs, network.table.tape_width), np.float32),
        network.output_width,
        float(network.rows_for_two_shards),
        *parts,
        limits,
    )


class FusedRollout:
    """Valid for as long as the model keeps this network, and nothing changes its env's wrappers."""

    @classmethod
    def of(cls, env: VecEnv, network: object, distribution: Any, uses_masks: bool) -> Self | None:
        """`env` is the learner's, less any `VecNormalize`."""
        is_plain = type(distribution) in (Categorical, MultiCategorical, Gaussian)
        if type(network) is not CompiledNetwork or not (is_plain and _has_plain_spaces(env)):
            return None
        if isinstance(env.observation_space, spaces.Discrete) and network.slots is None:
            return None
        if network.slots is None and env.num_envs > _MOST_SHARDS * network.rows_for_two_shards:
            return None
        inside = find_inside(env)
        loops = inside.batch.compiled_loops(uses_masks) if inside else None
        if inside is None or loops is None:
            return None
        # A model may have been given an env whose spaces are not those that it was built for.
        sizes = spaces.flatdim(inside.batch.observation_space), spaces.flatdim(env.action_space)
        if sizes != (network.input_width, distribution.width):
            return None
        return cls(inside, loops, _actor(network, distribution, env), network, uses_masks)

    def __init__(
        self,
        inside: VectorInside | SingleInside,
        loops: dict[str, Kernel],
        actor: Actor,
        network: CompiledNetwork,
        uses_masks: bool,
    ) -> None:
        self._inside, self._actor, self._settings = inside, actor, network.table.settings
        has_choices = len(actor.part_bounds) > 0
        sample = rollout_loop.sample_choices if has_choices else rollout_loop.sample_numbers
        self._kernels = loops | {"_sample": sample}
        batch = inside.batch
        count = len(batch.every_copy)
        self.observations = batch.blanks(count)
        """The last ones, as the env gave them."""
        self.rewards = np.zeros(count, np.float32)
        """The last ones, before any normalisation."""
        self._masks = np.zeros((count, actor.part_bounds[-1]) if uses_masks else (0, 0), bool)
        self._actions = batch.action_bounds[0].copy()
        self._linked: tuple[object, Kernel] | None = None

    def fits(self, buffer: Any, steps: int, observations: object, starts: Array) -> bool:
        """The loop checks no index, so all that it is given must be sized for this env."""
        count, shape = len(self.observations), self.observations.shape
        rows = (steps, count)
        return (
            (getattr(observations, "shape", None), np.shape(starts)) == (shape, (count,))
            and buffer.observations.shape == (*rows, *(shape[1:] or [1]))
            and buffer.actions.shape == (*rows, self._actions[0].size)
            and (not len(self._masks) or buffer.action_masks.shape == (steps, *self._masks.shape))
        )

    def _call(self, *arguments: object) -> tuple[int, int]:
        """The linked loop checks no types, so other constants are linked anew."""
        batch = self._inside.batch
        arguments = batch.constants, batch.states, batch.episodes, *arguments
        if self._linked is None or self._linked[0] is not batch.constants:
            loop = link_allocating(rollout_loop.rollout_loop, *arguments, **self._kernels)
            self._linked = batch.constants, loop
        try:
            outcome, steps = self._linked[1](*arguments)
        except IndexError:
            raise batch.out_of_bounds("reset, step, observe or mask") from None
        if outcome == rollout_loop.BAD_ACTION:
            raise batch.bad_action(self._actions)
        return outcome, steps

    def run(
        self,
        buffer: Any,
        noises: Iterable[Array],
        scaling: Scaling,
        gamma: float,
        seen: Array,
        starts: Array,
        most_episodes: int,
    ) -> list[Info]:
        """Fill `buffer`, and move `seen` and `starts` on. Returns the latest episodes' records."""
        batch = self._inside.batch
        limit, scale = self._inside.begin()
        written = self.observations, self._masks, self._actions
        copies = Copies(batch.streams, batch.action_bounds, limit, *written, scale)
        rewards = np.zeros(buffer.rewards.shape)
        dones = np.zeros(rewards.shape, bool)
        masks = buffer.action_masks if len(self._masks) else np.empty((0, 0, 0), bool)
        whole = Rows(
            *(buffer.observations, buffer.actions, buffer.rewards, buffer.episode_starts),
            *(buffer.values, buffer.log_probs, masks, rewards, dones),
        )
        first = 0
        for noise in noises:
            rows = Rows._make([each[first:] for each in whole]) if first else whole
            outcome, steps = self._call(
                copies, self._actor, self._settings, scaling, gamma, noise, rows, seen, starts
            )
            first += steps
            if outcome == rollout_loop.NOT_FINITE:
                self._refuse(rewards[: first + 1], dones[: first + 1])
        self.rewards = rewards[-1].astype(np.float32) * np.float32(scale)
        rewards = rewards.astype(self._inside.reward_dtype, copy=False)
        finished = tally(rewards, dones, *self._inside.under_way())
        return self._inside.end(rewards, finished, most_episodes)

    def _refuse(self, rewards: Array, dones: Array) -> None:
        returns, lengths = self._inside.under_way()
        tally(rewards, dones, returns, lengths)
        refuse_if_not_finite("reward", rewards[-1], range(len(lengths)), lengths)
        refuse_if_not_finite("observation", self.observations, range(len(lengths)), lengths)
