"""Playing episodes with a fixed policy, and intervals for their means."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.batches import any_legal, choice_sizes, read_masks
from rlsuite.agents.learner import Acting, Learner
from rlsuite.agents.random_state import separate_stream
from rlsuite.envs.kernels import Array
from rlsuite.training.config import Config
from rlsuite.training.env_specs import find_spec, is_native
from rlsuite.training.environments import make_env

LONGEST_EPISODE = 10_000
"""Where an env has no time limit of its own, a policy that never finishes is stopped here."""

Actor = Callable[[VecEnv, Any, Array], Array]
"""From an env, its observations and which copies begin an episode, to actions."""


class Episodes(NamedTuple):
    returns: Array
    discounted: Array
    lengths: Array


def acting(learner: Learner, greedy: bool) -> Actor:
    """The learner's policy, given its masks and carrying its memory."""
    act = Acting(learner, greedy)
    return lambda env, observations, starts: act(observations, partial(read_masks, env), starts)


def at_random(env: VecEnv, observations: Any, starts: Array) -> Array:
    """Any action, or any legal one where the env has masks."""
    space: Any = env.action_space
    if isinstance(space, Box) or not env.has_attr("action_masks"):
        return np.array([space.sample() for _ in starts])
    parts = np.split(read_masks(env), np.cumsum(choice_sizes(space))[:-1], axis=1)
    return np.stack([any_legal(part, np.random) for part in parts], axis=1).reshape(
        -1, *space.shape
    )


def evaluation_env(config: Config, episodes: int) -> VecEnv:
    """Enough copies for `episodes`, within what is cheap to make."""
    spec = find_spec(config.env)
    limit = {} if spec.max_episode_steps else {"max_episode_steps": LONGEST_EPISODE}
    copies = min(episodes, 1000 if is_native(spec) and not config.wrappers else 10)
    return make_env(config.env, limit | config.env_kwargs, copies, wrapping=config.wrapping)


def steps_of(env: VecEnv, act: Actor, seed: int) -> Iterator[tuple[Array, Array]]:
    """Reset `env` and step it for ever, yielding the rewards and dones."""
    env.seed(seed)
    env.action_space.seed(seed)
    observations, dones = env.reset(), np.ones(env.num_envs, bool)
    while True:
        observations, rewards, dones, _ = env.step(act(env, observations, dones))
        yield rewards, dones


def play_episodes(env: VecEnv, act: Actor, count: int, seed: int, gamma: float = 1.0) -> Episodes:
    """Each copy plays a share fixed beforehand, so that short episodes are not favoured."""
    left = (count + np.arange(env.num_envs)) // env.num_envs
    totals, finished = np.zeros((3, env.num_envs)), []
    with separate_stream(seed):
        for rewards, dones in steps_of(env, act, seed):
            totals[0] += rewards
            totals[1] += rewards * gamma ** totals[2]
            totals[2] += 1
            if dones.any():
                finished.append(totals[:, dones & (left > 0)])
                left[dones] -= 1
                totals[:, dones] = 0
                if left.max() <= 0:
                    break
    return Episodes(*np.concatenate(finished, axis=1))
