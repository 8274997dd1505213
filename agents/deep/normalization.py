"""What SB3's `VecNormalize` does at a step, in kernels."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from rlsuite.agents.deep.stepping import Step
from rlsuite.agents.deep.stock import require_exactly, require_no_overrides
from rlsuite.core.kernels import Array, kernel
from rlsuite.networks import NotCompilableError

_MEAN, _VARIANCE, _COUNT = range(3)


class Scaling(NamedTuple):
    """`observed` [3, F] and `earned` [3, 1] have the mean, the variance and the count so far."""

    observed: Array
    earned: Array
    returns: Array
    """[N, 1]: each copy's discounted sum of rewards, whose spread scales the rewards."""
    learns: bool
    scales_observations: bool
    scales_rewards: bool
    gamma: float
    epsilon: float
    observation_limit: float
    reward_limit: float


_NOTHING = np.empty((0, 0))
NO_SCALING = Scaling(_NOTHING, _NOTHING, _NOTHING, False, False, False, 0.0, 0.0, 0.0, 0.0)


@kernel
def _absorb(moments: Array, batch: Array) -> None:
    """Add the rows of `batch`, by the parallel algorithm of Chan et al. (1979)."""
    rows = len(batch)
    for column in range(batch.shape[1]):
        mean = squares = 0.0
        for row in range(rows):
            mean += batch[row, column] / rows
        for row in range(rows):
            squares += (batch[row, column] - mean) ** 2
        count, shift = moments[_COUNT, column], mean - moments[_MEAN, column]
        total = count + rows
        squares += moments[_VARIANCE, column] * count + shift * shift * count * rows / total
        moments[_MEAN, column] += shift * rows / total
        moments[_VARIANCE, column] = squares / total
        moments[_COUNT, column] = total


@kernel
def _clipped(value: float, limit: float) -> float:
    """As a float32. A NaN stays one."""
    held = -limit if value < -limit else (limit if value > limit else value)
    return np.float64(np.float32(held))


@kernel
def standardize(scaling: Scaling, seen: Array) -> None:
    """Float64 observations [N, F], in place."""
    for column in range(seen.shape[1] if scaling.scales_observations else 0):
        mean = scaling.observed[_MEAN, column]
        spread = math.sqrt(scaling.observed[_VARIANCE, column] + scaling.epsilon)
        for row in range(len(seen)):
            score = (seen[row, column] - mean) / spread
            seen[row, column] = _clipped(score, scaling.observation_limit)


@kernel
def scale_step(scaling: Scaling, seen: Array, rewards: Array, dones: Array) -> None:
    """Learn from a step's float64 observations and rewards, and scale them in place."""
    returns = scaling.returns
    if scaling.learns:
        if scaling.scales_observations:
            _absorb(scaling.observed, seen)
        for copy in range(len(returns)):
            returns[copy, 0] = returns[copy, 0] * scaling.gamma + rewards[copy]
        _absorb(scaling.earned, returns)
    standardize(scaling, seen)
    for copy in range(len(returns)):
        if scaling.scales_rewards:
            spread = math.sqrt(scaling.earned[_VARIANCE, 0] + scaling.epsilon)
            rewards[copy] = _clipped(rewards[copy] / spread, scaling.reward_limit)
        if dones[copy]:
            returns[copy, 0] = 0


def can_stand_in_for(env: VecEnv) -> bool:
    """Whether `env` is SB3's own `VecNormalize`, on observations that are one array."""
    if type(env) is not VecNormalize or isinstance(env.observation_space, spaces.Dict):
        return False
    statistics = [env.ret_rms, *([env.obs_rms] if env.norm_obs else [])]
    try:
        require_no_overrides(env)
        require_no_overrides(env.venv, ["step"])  # which we call, and `VecNormalize` does not
        for each in statistics:
            require_exactly(each, RunningMeanStd)
            require_no_overrides(each)
    except NotCompilableError:
        return False
    return True


def _packed(statistics: Any, shape: tuple[int, ...]) -> Array:
    """Statistics of another shape are broadcast, as they are in SB3."""
    moments = np.empty((3, *shape))
    moments[_MEAN] = statistics.mean
    moments[_VARIANCE] = statistics.var
    moments[_COUNT] = statistics.count
    return moments.reshape(3, -1)


def _unpack(moments: Array, statistics: Any, shape: tuple[int, ...]) -> None:
    shaped = moments.reshape(3, *shape)
    statistics.mean = shaped[_MEAN]
    statistics.var = shaped[_VARIANCE]
    statistics.count = moments.item(_COUNT, 0)


def take_statistics(env: VecNormalize, shape: tuple[int, ...]) -> Scaling:
    """Copies for a batch of observations of that `shape`. `give_statistics` hands them back."""
    returns = np.empty((shape[0], 1))
    returns[:, 0] = env.returns
    return Scaling(
        _packed(env.obs_rms, shape[1:]) if env.norm_obs else _NOTHING,
        _packed(env.ret_rms, ()),
        returns,
        *map(bool, (env.training, env.norm_obs, env.norm_reward)),
        *map(float, (env.gamma, env.epsilon, env.clip_obs, env.clip_reward)),
    )


def give_statistics(env: VecNormalize, scaling: Scaling, shape: tuple[int, ...]) -> None:
    if scaling.learns and scaling.scales_observations:
        _unpack(scaling.observed, env.obs_rms, shape[1:])
    if scaling.learns:
        _unpack(scaling.earned, env.ret_rms, ())
    env.returns = scaling.returns.ravel()


def scaled_step(env: VecNormalize, step: Callable[[Array], Step], actions: Array) -> Step:
    """`env.step`, where `step` is that of the env inside it."""
    observations, rewards, dones, infos = step(actions)
    if not len(observations) == len(rewards) == len(dones):
        raise ValueError("The env's observations, rewards and dones differ in number.")
    env.old_obs, env.old_reward = observations, rewards
    scaling = take_statistics(env, observations.shape)
    rewards = rewards.astype(np.float64)
    if not scaling.scales_observations:
        scale_step(scaling, _NOTHING, rewards, dones)
        give_statistics(env, scaling, observations.shape)
        return observations.copy(), rewards.astype(np.float32), dones, infos
    seen = np.array(observations, np.float64, order="C")
    scale_step(scaling, seen.reshape(len(seen), -1), rewards, dones)
    give_statistics(env, scaling, observations.shape)
    for index in dones.nonzero()[0].tolist():
        if "terminal_observation" in infos[index]:
            final = np.array(infos[index]["terminal_observation"], np.float64, order="C")
            standardize(scaling, final.reshape(1, seen[0].size))
            infos[index]["terminal_observation"] = final.astype(np.float32)
    return seen.astype(np.float32), rewards.astype(np.float32), dones, infos
