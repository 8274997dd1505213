"""Finding the `KernelEnv` inside a learner's env, where nothing round it needs Python at a step.

The wrappers that are passed over count episodes, so they are told of each rollout afterwards.
"""

import time
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rlsuite.agents.deep.stepping import LEAN_STEP_REPLACES
from rlsuite.agents.deep.stock import is_stock
from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv
from rlsuite.core.kernels import Array, kernel
from rlsuite.envs.driver import UNLIMITED, BatchedVectorEnv, Info, is_inherited
from rlsuite.envs.kernel_env import KernelEnv

_SINGLE_METHODS = ("step", "reset", "action_masks")


class Finished(NamedTuple):
    """The episodes that ended, in the order of their ends."""

    returns: Array
    lengths: Array


@kernel
def tally(rewards: Array, dones: Array, returns: Array, lengths: Array) -> Finished:
    """Add steps [T, N] to the `returns` and `lengths` [N] of the episodes under way."""
    totals, counts = np.empty(dones.size), np.empty(dones.size, np.int64)
    ended = 0
    for step in range(len(rewards)):
        for copy in range(len(returns)):
            returns[copy] += rewards[step, copy]
            lengths[copy] += 1
            if dones[step, copy]:
                totals[ended], counts[ended] = returns[copy], lengths[copy]
                returns[copy] = lengths[copy] = 0
                ended += 1
    return Finished(totals[:ended], counts[:ended])


class VectorInside:
    """A compiled env's vector form in `GymnasiumVecEnv`, with or without an `EpisodeMonitor`."""

    def __init__(
        self, vector: BatchedVectorEnv[Any], monitor: EpisodeMonitor | None, reward_dtype: type
    ) -> None:
        self.reward_dtype = reward_dtype
        self.batch: KernelEnv = vector.batch
        self._vector, self._monitor = vector, monitor
        self._unreported = np.zeros(vector.num_envs), np.zeros(vector.num_envs, np.int64)

    def begin(self) -> tuple[int, float]:
        """The time limit, and the scale of the rewards."""
        return self._vector.time_limit, float(self._monitor.reward_scale if self._monitor else 1)

    def under_way(self) -> tuple[Array, Array]:
        """The returns and lengths so far."""
        return (self._monitor.returns, self._monitor.lengths) if self._monitor else self._unreported

    def end(self, rewards: Array, finished: Finished, most: int) -> list[Info]:
        """What a monitor says of the `most` recent episodes."""
        if self._monitor is None:
            return []
        self._monitor.exact_rewards = rewards[-1]
        recent = zip(*(each[::-1][:most][::-1].tolist() for each in finished), strict=True)
        return [self._monitor.episode(total, length) for total, length in recent]


class SingleInside:
    """One compiled env, in the wrappers that `gymnasium.make` and SB3 give it."""

    reward_dtype = np.float64

    def __init__(self, batch: KernelEnv, limit: TimeLimit[Any, Any] | None, monitor: Any) -> None:
        self.batch = batch
        self._limit: Any = limit
        self._monitor = monitor

    def begin(self) -> tuple[int, float]:
        if self._limit is None:
            return UNLIMITED, 1.0
        self.batch.episodes.elapsed[0] = self._limit._elapsed_steps
        return min(int(self._limit._max_episode_steps), UNLIMITED), 1.0

    def under_way(self) -> tuple[Array, Array]:
        rewards = self._monitor.rewards
        return np.array([sum(rewards)], np.float64), np.array([len(rewards)], np.int64)

    def end(self, rewards: Array, finished: Finished, most: int) -> list[Info]:
        if self._limit is not None:
            self._limit._elapsed_steps = self.batch.episodes.elapsed.item()
        self.batch.episodes.elapsed[0] = 0
        monitor = self._monitor
        returns, lengths = finished.returns.tolist(), finished.lengths.tolist()
        seconds = time.time() - monitor.t_start
        monitor.rewards += rewards.ravel().tolist()
        del monitor.rewards[: sum(lengths)]
        monitor.total_steps += len(rewards)
        monitor.episode_returns += returns
        monitor.episode_lengths += lengths
        monitor.episode_times += [seconds] * len(returns)
        return [
            {"r": round(total, 6), "l": length, "t": round(seconds, 6)}
            for total, length in zip(returns, lengths, strict=True)
        ]


def _vector_inside(env: VecEnv) -> VectorInside | None:
    monitor = env if type(env) is EpisodeMonitor else None
    inner = monitor.venv if monitor else env
    if not isinstance(inner, GymnasiumVecEnv) or not isinstance(inner.env, BatchedVectorEnv):
        return None
    is_plain = (
        isinstance(inner.env.batch, KernelEnv)
        and is_inherited(inner.env, BatchedVectorEnv, _SINGLE_METHODS)
        and all(is_stock(each, (*LEAN_STEP_REPLACES, "env_method")) for each in (env, inner))
    )
    return VectorInside(inner.env, monitor, inner.reward_dtype) if is_plain else None


def _single_inside(env: gym.Env[Any, Any]) -> SingleInside | None:
    if type(env) is not Monitor or env.results_writer or env.info_keywords or env.reset_keywords:
        return None
    layers: list[Any] = [env]
    while type(inner := layers[-1].env) in (TimeLimit, OrderEnforcing, PassiveEnvChecker):
        layers.append(inner)
    limits = [each for each in layers if type(each) is TimeLimit]
    is_plain = (
        isinstance(inner, KernelEnv)
        and is_inherited(inner, KernelEnv, _SINGLE_METHODS)
        and all(is_stock(each, _SINGLE_METHODS) for each in layers)
        and len(limits) <= 1
        and not env.needs_reset
    )
    return SingleInside(inner, limits[0] if limits else None, env) if is_plain else None


def find_inside(env: VecEnv) -> VectorInside | SingleInside | None:
    if type(env) is not DummyVecEnv:
        return _vector_inside(env)
    is_plain = env.num_envs == 1 and is_stock(env, (*LEAN_STEP_REPLACES, "env_method"))
    return _single_inside(env.envs[0]) if is_plain else None
