"""Gymnasium vector envs as SB3 expects them, and a monitor that keeps up with them."""

import time
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from rlsuite.agents.batches import row_of
from rlsuite.agents.deep.stepping import Step
from rlsuite.agents.learner import Seen
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array, kernel
from rlsuite.envs.driver import Info

_FLOAT32 = np.dtype(np.float32)


def _info_of(infos: Info, index: int) -> Info:
    """One copy's part of Gymnasium's batched infos, in which `_key` says who has `key`."""
    return {
        key: _info_of(value, index) if isinstance(value, dict) else value[index]
        for key, value in infos.items()
        if key[0] != "_" and (f"_{key}" not in infos or infos[f"_{key}"][index])
    }


def _can_reset_in_step(env: VectorEnv[Seen, Array, Array]) -> bool:
    if env.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP:
        return True
    serial = isinstance(env, SyncVectorEnv | AsyncVectorEnv)
    return serial or getattr(env, "supports_reset_mask", False)


class GymnasiumVecEnv(VecEnv):
    """Any Gymnasium vector env, resetting in the step that ends an episode.

    Next-step autoreset would show the learner a transition from one episode's end to the next one's
    start, so finished copies are reset at once with `reset_mask`. An env that cannot do that (such
    as Gymnasium's NumPy CartPole) is replaced by single envs from its spec.
    """

    def __init__(self, env: VectorEnv[Seen, Array, Array], reward_dtype: type = np.float32) -> None:
        self.reward_dtype = reward_dtype
        if not _can_reset_in_step(env):
            if env is not env.unwrapped or env.spec is None:
                raise InputError(f"{env} resets a step late. Make it with same-step autoreset.")
            env = gym.make_vec(env.spec.id, **{**env.spec.kwargs, "vectorization_mode": "sync"})
        self.env = env
        self._same_step = env.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Seen:
        observations, infos = self.env.reset(seed=self._seeds[0], options=self._options[0] or None)
        self.reset_infos = [_info_of(infos, index) for index in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return deepcopy(observations)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> Step:
        observations, rewards, terminated, truncated, batched = self.env.step(self._actions)
        observations = _copy(observations)
        batched = dict(batched)
        finals = batched.pop("final_obs", observations)
        final_infos = batched.pop("final_info", {})
        if any(key[0] != "_" for key in batched):
            infos = [_info_of(batched, index) for index in range(self.num_envs)]
        else:
            infos = [{} for _ in range(self.num_envs)]
        rewards, dones = rewards.astype(self.reward_dtype), terminated | truncated
        ended = dones.nonzero()[0].tolist()
        for index in ended:
            if self._same_step:
                self.reset_infos[index], infos[index] = infos[index], _info_of(final_infos, index)
            infos[index]["terminal_observation"] = row_of(finals, index)
            infos[index]["TimeLimit.truncated"] = not terminated[index]
        if ended and not self._same_step:
            observations = _copy(self.env.reset(options={"reset_mask": dones.copy()})[0])
        return observations, rewards, dones, infos

    def close(self) -> None:
        self.env.close()

    def _per_copy(self, values: Any, indices: VecEnvIndices) -> Any:
        return values if indices is None else [values[each] for each in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        env = self.env.unwrapped
        if isinstance(env, SyncVectorEnv | AsyncVectorEnv):
            return list(self._per_copy(env.get_attr(attr_name), indices))
        return list(self._per_copy([getattr(env, attr_name)] * self.num_envs, indices))

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        env = self.env.unwrapped
        if indices is not None:
            raise NotImplementedError("A Gymnasium vector env sets attributes on all its copies.")
        if isinstance(env, SyncVectorEnv | AsyncVectorEnv):
            env.set_attr(attr_name, [value] * self.num_envs)
        else:
            setattr(env, attr_name, value)

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **kwargs: object
    ) -> Any:
        """A native vector env's method is called once, and returns a row for each copy."""
        env = self.env.unwrapped
        if isinstance(env, SyncVectorEnv | AsyncVectorEnv):
            return list(self._per_copy(env.call(method_name, *args, **kwargs), indices))
        return self._per_copy(getattr(env, method_name)(*args, **kwargs), indices)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return list(self.env.render() or ())


def _copy(observations: Seen) -> Seen:
    return observations.copy() if isinstance(observations, np.ndarray) else deepcopy(observations)


@kernel
def _all_finite(values: Array) -> bool:
    total = 0.0
    for value in values.flat:
        total += value - value
    return total == 0


@kernel
def _tally(rewards: Array, returns: Array, lengths: Array) -> bool:
    for copy in range(len(rewards)):
        returns[copy] += rewards[copy]
        lengths[copy] += 1
    return _all_finite(rewards)


@kernel
def _all_within(rows: Array, low: Array, high: Array) -> bool:
    """False for a NaN too."""
    for row in rows:
        for index in range(len(row)):
            if not low[index] <= row[index] <= high[index]:
                return False
    return True


def as_members(actions: Array, space: gym.Space[object]) -> Array:
    """A batch of a learner's actions, in the dtype and within the bounds of their `space`."""
    if isinstance(space, gym.spaces.Box):
        actions = np.asarray(actions)
        is_usual = actions.dtype is space.dtype is _FLOAT32 and actions.ndim == 2
        if (
            is_usual
            and actions.shape[1:] == space.shape
            and _all_within(actions, space.low, space.high)
        ):
            return actions
        if actions.dtype.char in "fd" and not _all_finite(actions):
            raise FloatingPointError("The policy's action is not finite.")
        # Stretching an action to its bounds can round it past them.
        actions = np.minimum(np.maximum(actions, space.low), space.high)
    if type(actions) is np.ndarray and actions.dtype != space.dtype and space.shape is not None:
        return actions.astype(space.dtype)
    return actions


def refuse_if_not_finite(
    name: str, rows: Iterable[Array], copies: Iterable[int], lengths: Array
) -> None:
    for values, copy in zip(rows, copies, strict=True):
        for place in np.flatnonzero(~np.isfinite(values)):
            value = str(np.ravel(values)[place]).replace("nan", "NaN")
            where = f" at index {place}" if np.ndim(values) else ""
            raise InputError(
                f"The env returned {value} as its {name}{where}, "
                f"at step {lengths[copy]} of an episode (copy {copy})."
            )


class EpisodeMonitor(VecEnvWrapper):
    """Reports episodes as `VecMonitor` does, and stops at a NaN or an infinity from the env.

    The env gets only members of its action space. The learner's rewards are multiplied by
    `reward_scale` and rounded to float32; the reported returns and `exact_rewards` are not.
    """

    def __init__(self, venv: VecEnv, reward_scale: float = 1.0) -> None:
        super().__init__(venv)
        self.reward_scale = reward_scale
        self._began = time.time()
        self.returns, self.lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)
        self.exact_rewards: Array = np.zeros(self.num_envs)
        """Those of the last step, as the env gave them."""

    def reset(self) -> Seen:
        self.returns[:], self.lengths[:] = 0, 0
        observations = self.venv.reset()
        self._check(observations)
        return observations

    def step_async(self, actions: Array) -> None:
        self.venv.step_async(as_members(actions, self.action_space))

    def step_wait(self) -> Step:
        observations, rewards, dones, infos = self.venv.step_wait()
        if not _tally(rewards, self.returns, self.lengths):
            refuse_if_not_finite("reward", rewards, range(self.num_envs), self.lengths)
        for index in dones.nonzero()[0].tolist():
            info = infos[index]
            if info.get("TimeLimit.truncated"):
                self._check(info.get("terminal_observation"), index)
            info["episode"] = self.episode(self.returns.item(index), self.lengths.item(index))
            self.returns[index] = self.lengths[index] = 0
        self._check(observations)
        self.exact_rewards = rewards
        rewards = rewards.astype(np.float32)
        if self.reward_scale != 1:
            rewards = rewards * np.float32(self.reward_scale)
        return observations, rewards, dones, infos

    def episode(self, total: float, length: int) -> Info:
        """The record of one that has just ended."""
        return {"r": total, "l": length, "t": time.time() - self._began}

    def _check(self, values: object, copy: int | None = None, name: str = "observation") -> None:
        """`values` has a row for each copy, or belongs to `copy`."""
        if isinstance(values, dict):
            for key, part in values.items():
                self._check(part, copy, f"{name} {key!r}")
        elif type(values) is np.ndarray and values.dtype.char in "fd" and not _all_finite(values):
            if copy is None:
                refuse_if_not_finite(name, values, range(self.num_envs), self.lengths)
            else:
                refuse_if_not_finite(name, [values], [copy], self.lengths)


def bare_env(env: VecEnv) -> VectorEnv[Seen, Array, Array] | None:
    """The Gymnasium vector env inside, or None if any wrapper but the monitor comes between."""
    inner = env.venv if type(env) is EpisodeMonitor else env
    return inner.env if isinstance(inner, GymnasiumVecEnv) else None
