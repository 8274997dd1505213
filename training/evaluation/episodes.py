"""Playing episodes with a fixed policy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs

from rlsuite.agents.batches import Observations, any_legal, choice_sizes, read_masks
from rlsuite.agents.learner import Acting, Learner
from rlsuite.agents.random_state import separate_stream
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.env.vector import layout_of

LONGEST_EPISODE = 10_000
"""Where an env's episodes have no end of their own, a policy is stopped here."""

Actor = Callable[[VecEnv, Observations, Array], Array]
"""From an env, its observations and which copies begin an episode, to actions."""

Seeding = Literal["seeded", "unseeded", "self-seeded", "fixed"]
"""What decides an env's episodes.

seeded: the seed given to `reset`.
unseeded: something else, which is different in each copy.
self-seeded: something else, so that every copy plays the same series of episodes.
fixed: nothing, since they are all the same.
"""


class Episodes(NamedTuple):
    returns: Array
    discounted: Array
    lengths: Array
    cut: int = 0
    """How many were stopped at `limit`, before the env had ended them."""
    limit: int | None = None
    seeding: Seeding = "seeded"

    def without_repeats(self) -> "Episodes":
        """One round, if an env that seeds itself has come back to the start of its series."""
        if self.seeding != "self-seeded":
            return self
        returns = self.returns
        for period in range(2, len(returns) // 2 + 1):
            if returns[period] == returns[0] and (returns[period:] == returns[:-period]).all():
                first = [each[:period] for each in (returns, self.discounted, self.lengths)]
                cut = self.cut * period // len(returns)
                return Episodes(first[0], first[1], first[2], cut, self.limit, self.seeding)
        return self


def acting(learner: Learner, greedy: bool) -> Actor:
    """The learner's policy, given its masks and carrying its memory."""
    act = Acting(learner, greedy)
    return lambda env, observations, starts: act(observations, partial(read_masks, env), starts)


def _masks_by_part(env: VecEnv) -> list[Array]:
    return np.split(read_masks(env), np.cumsum(choice_sizes(env.action_space))[:-1], axis=1)


def random_actions(env: VecEnv, generator: Any) -> Array:
    """Any action, or any legal one where the env has masks, which `generator` then draws."""
    space: Any = env.action_space
    if not layout_of(env).has_usable_masks:
        return np.array([space.sample() for _ in range(env.num_envs)])
    choices = [any_legal(part, generator) for part in _masks_by_part(env)]
    return np.stack(choices, axis=1).reshape(-1, *space.shape)


def at_random(env: VecEnv, observations: Observations, starts: Array) -> Array:
    return random_actions(env, np.random)


def held_to_masks(act: Actor) -> Actor:
    """`act`, which may not choose what the env's masks forbid."""

    def checked(env: VecEnv, observations: Observations, starts: Array) -> Array:
        actions = act(env, observations, starts)
        choices = np.reshape(actions, (env.num_envs, -1)).astype(int).T
        for part, chosen in zip(_masks_by_part(env), choices, strict=True):
            is_legal = (part & (np.arange(part.shape[1]) == chosen[:, None])).any(axis=1)
            if (part.any(axis=1) & ~is_legal).any():
                raise InputError(
                    "A yardstick's rule chose an action that the env's masks forbid, which the "
                    'learner may not do. It can read them from `env.env_method("action_masks")`.'
                )
        return actions

    return checked


class Transition(NamedTuple):
    """One step of every copy."""

    observations: VecEnvObs
    rewards: Array
    dones: Array


def steps_of(env: EpisodeMonitor, act: Actor, seed: int) -> Iterator[Transition]:
    """Reset `env` and step it for ever."""
    env.seed(seed)
    env.action_space.seed(seed)
    observations, dones = env.reset(), np.ones(env.num_envs, bool)
    while True:
        observations, _, dones, _ = env.step(act(env, observations, dones))
        yield Transition(observations, env.exact_rewards, dones)


def play_episodes(
    env: EpisodeMonitor,
    act: Actor,
    count: int,
    seed: int,
    gamma: float = 1.0,
    *,
    limit: int = LONGEST_EPISODE,
    seed_each: bool = False,
) -> Episodes:
    """Each copy plays a share fixed beforehand, so that short episodes are not favoured.

    A copy whose episode is cut at `limit` waits for the next round, which resets them all with
    new seeds. With `seed_each`, so does a copy whose episode has ended.
    """
    left = (count + np.arange(env.num_envs)) // env.num_envs
    finished, cut = [], 0
    with separate_stream(seed):
        while (playing := left > 0).any():
            returns, discounted, lengths = totals = np.zeros((3, env.num_envs))
            for steps, (_, rewards, dones) in enumerate(steps_of(env, act, seed), 1):
                returns += rewards
                discounted += rewards * gamma**lengths
                lengths += 1
                if steps < limit and not dones.any():
                    continue
                is_cut = playing & ~dones & (lengths >= limit)
                is_over = playing & dones | is_cut
                if is_over.any():
                    finished.append(totals[:, is_over])
                cut += int(is_cut.sum())
                left[is_over] -= 1
                playing &= (left > 0) & ~(is_over if seed_each else is_cut)
                totals[:, dones] = 0
                if not playing.any():
                    break
            seed += env.num_envs
    returns, discounted, lengths = np.concatenate(finished, axis=1)
    return Episodes(returns, discounted, lengths, cut, limit)
