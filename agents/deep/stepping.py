"""Stepping SB3's vector envs without the work that only a callback would need."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rlsuite.agents.batches import Observations
from rlsuite.agents.deep.stock import is_stock
from rlsuite.agents.learner import Seen
from rlsuite.core.kernels import Array
from rlsuite.envs.driver import Info

Infos = list[Info]
Step = tuple[Seen, Array, Array, Infos]
"""The observations, rewards, dones and infos of a vector env."""

LEAN_STEP_REPLACES = ("step", "step_async", "step_wait", "_save_obs", "_obs_from_buf")
"""The methods of `DummyVecEnv` that `lean_step` does not call."""


class BetweenUpdates(BaseCallback):
    """Calls `hook` after each update and before the next rollout. It needs no steps."""

    def __init__(self, hook: Callable[[], None]) -> None:
        super().__init__()
        self.hook = hook

    def _on_rollout_start(self) -> None:
        self.hook()

    def _on_step(self) -> bool:
        return True


def watches_steps(callback: BaseCallback) -> bool:
    """Whether `callback` must be told of every step."""
    if type(callback) is ConvertCallback:
        return callback.callback is not None
    return type(callback) is not BetweenUpdates


def lean_step(env: DummyVecEnv, actions: Array, final_masks: bool = False) -> Step:
    """`DummyVecEnv.step` that copies an info only where an episode ends.

    With `final_masks`, the mask at a time limit goes into `info["action_mask"]` before the reset.
    """
    parts: dict[Any, Array] = env.buf_obs
    whole = parts.get(None)
    rewards, dones = env.buf_rews, env.buf_dones
    infos = []
    for index, single in enumerate(env.envs):
        observation, rewards[index], terminated, truncated, info = single.step(actions[index])
        dones[index] = done = terminated or truncated
        info["TimeLimit.truncated"] = truncated and not terminated
        if done:
            info = {**info, "terminal_observation": deepcopy(observation)}
            if final_masks and not terminated:
                info["action_mask"] = single.get_wrapper_attr("action_masks")()
            if "action_mask" in info:
                info["action_mask"] = np.array(info["action_mask"])
            observation, env.reset_infos[index] = single.reset()
        if whole is None:
            for key, part in parts.items():
                part[index] = observation[key]
        else:
            whole[index] = observation
        infos.append(info)
    env.buf_infos = infos
    observations = (
        {key: part.copy() for key, part in parts.items()} if whole is None else whole.copy()
    )
    return observations, rewards.copy(), dones.copy(), infos


def cut_short(infos: Infos, ended: list[int]) -> dict[int, Observations]:
    """For each of the `ended` copies that a time limit stopped, the observation where it was.

    Such an episode would have gone on, so a learner adds the value of that observation.
    """
    return {
        index: infos[index]["terminal_observation"]
        for index in ended
        if infos[index].get("TimeLimit.truncated")
        and infos[index].get("terminal_observation") is not None
    }


def _uniform_step(env: VecEnv, actions: Array) -> Step:
    """`env.step` with a float and a bool for each copy, whatever types the copies returned."""
    observations, rewards, dones, infos = env.step(actions)
    rewards, dones = np.asarray(rewards), np.asarray(dones, bool)
    if rewards.dtype.char not in "fd":
        rewards = rewards.astype(np.float64)
    if rewards.ndim != 1 or dones.ndim != 1:
        rewards, dones = rewards.reshape(env.num_envs), dones.reshape(env.num_envs)
    return observations, rewards, dones, infos


def _copy_of(info: Info) -> Info:
    """`deepcopy`, which is slow, only where the info holds more than whether time ran out."""
    return deepcopy(info) if len(info) > 1 else dict(info)


def _watched_step(env: DummyVecEnv, final_masks: bool, actions: Array) -> Step:
    """For code of a user's, which may keep the infos, or replace `env`'s methods at any step."""
    if not vars(env).keys().isdisjoint(LEAN_STEP_REPLACES):
        return _uniform_step(env, actions)
    env.actions = actions
    observations, rewards, dones, infos = lean_step(env, actions, final_masks)
    return observations, rewards, dones, [_copy_of(info) for info in infos]


def step_function(
    env: VecEnv, *, watched: bool, is_compiled: bool, final_masks: bool = False
) -> Callable[[Array], Step]:
    """The quickest way to step `env` that nobody can tell from `env.step`.

    A compiled model has found already that its env's methods are SB3's own.
    """
    if type(env) is not DummyVecEnv or not (is_compiled or is_stock(env, LEAN_STEP_REPLACES)):
        return partial(_uniform_step, env)
    if watched or not is_compiled:
        return partial(_watched_step, env, final_masks)
    return partial(lean_step, env, final_masks=True) if final_masks else partial(lean_step, env)
