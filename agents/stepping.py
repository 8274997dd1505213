"""Stepping SB3's vector envs without the work that only a callback would need."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rlsuite.envs.kernels import Array

Step = tuple[Any, Array, Array, list[dict[str, Any]]]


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


def lean_step(env: DummyVecEnv, actions: Array) -> Step:
    """`DummyVecEnv.step` that copies an info only where an episode ends."""
    parts: dict[Any, Array] = env.buf_obs
    whole, rewards, dones, infos = parts.get(None), env.buf_rews, env.buf_dones, []
    for index, single in enumerate(env.envs):
        observation, rewards[index], terminated, truncated, info = single.step(actions[index])
        dones[index] = done = terminated or truncated
        info["TimeLimit.truncated"] = truncated and not terminated
        if done:
            info = {**info, "terminal_observation": deepcopy(observation)}
            if "action_mask" in info:
                info["action_mask"] = np.array(info["action_mask"])
            observation, env.reset_infos[index] = single.reset()
        if whole is None:
            for key, part in parts.items():
                part[index] = observation[key]
        else:
            whole[index] = observation
        infos.append(info)
    observations = (
        {key: part.copy() for key, part in parts.items()} if whole is None else whole.copy()
    )
    return observations, rewards.copy(), dones.copy(), infos


def step_function(env: VecEnv, watched: bool) -> Callable[[Array], Step]:
    """The quickest way to step `env` that nobody can tell from `env.step`."""
    if type(env) is DummyVecEnv and not watched:
        return partial(lean_step, env)
    return env.step
