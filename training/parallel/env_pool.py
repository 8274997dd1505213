"""EnvPool's C++ copies of Gymnasium's standard envs, as an SB3 vector env."""

import importlib
import importlib.util
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from rlsuite.agents.deep.stepping import Step
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.driver import Info

_MUJOCO = (
    *("Ant", "HalfCheetah", "Hopper", "Humanoid", "HumanoidStandup", "InvertedDoublePendulum"),
    *("InvertedPendulum", "Pusher", "Reacher", "Swimmer", "Walker2d"),
)
SAME_TASKS = (
    *("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"),
    *("LunarLander-v3", "LunarLanderContinuous-v3", "BipedalWalker-v3"),
    *(f"{name}-v5" for name in _MUJOCO),
)
"""The ids at which benchmarks/envpool_tasks.py finds no difference from Gymnasium's envs."""


def obstacle_to_pooling(env_id: str) -> str | None:
    if env_id not in SAME_TASKS:
        return f"EnvPool is not known to have the same task as {env_id}"
    if importlib.util.find_spec("envpool") is None:
        return "EnvPool is not installed. Install it with: pip install 'rlsuite[envpool]'"
    return None


class EnvPoolVecEnv(VecEnv):
    """It has the spaces of Gymnasium's env. Its infos say only how an episode ended."""

    def __init__(self, env_id: str, n_envs: int) -> None:
        if obstacle := obstacle_to_pooling(env_id):
            raise InputError(f"{obstacle}.")
        self._env_id = env_id
        self._pool: Any = None
        with gym.make(env_id) as single:
            super().__init__(n_envs, single.observation_space, single.action_space)

    def _new_pool(self, seed: int | None) -> Any:
        """A pool takes its seed only when it is made."""
        options = {"num_envs": self.num_envs, "seed": _pool_seed(seed)}
        threads = min(torch.get_num_threads(), self.num_envs)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered")  # of its own spaces
            envpool = importlib.import_module("envpool")
            pool = envpool.make(self._env_id, "gymnasium", num_threads=threads, **options)
            sizes = pool.observation_space.shape, pool.action_space.shape
        if sizes != (self.observation_space.shape, self.action_space.shape):
            raise InputError(f"This version of EnvPool has other spaces for {self._env_id}.")
        return pool

    def reset(self) -> Array:
        if any(self._options):
            raise InputError("EnvPool's envs take no options at a reset.")
        if self._pool is None or self._seeds[0] is not None:
            self._pool = self._new_pool(self._seeds[0])
        self._reset_seeds()
        return np.array(self._pool.reset()[0])

    def step_async(self, actions: Array) -> None:
        self._pool.send(np.asarray(actions))

    def step_wait(self) -> Step:
        observations, rewards, terminated, truncated, _ = self._pool.recv()
        dones = terminated | truncated
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        ended = np.flatnonzero(dones)
        for index in ended.tolist():
            infos[index]["terminal_observation"] = observations[index].copy()
            infos[index]["TimeLimit.truncated"] = not terminated[index]
        if len(ended):
            observations[ended] = self._pool.reset(ended.astype(np.int32))[0]
        return observations, rewards, dones, infos

    def close(self) -> None:
        self._pool = None

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name != "render_mode":
            raise AttributeError(f"EnvPool's envs have no attribute {attr_name!r}.")
        return [None for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"EnvPool's envs have no attribute {attr_name!r}.")

    def env_method(self, method_name: str, *args: object, **kwargs: object) -> list[Any]:
        raise AttributeError(f"EnvPool's envs have no method {method_name!r}.")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _pool_seed(seed: int | None) -> int:
    """It counts upward from there for each copy, within 32 bits."""
    return int(np.random.SeedSequence(seed).generate_state(1)[0] >> 2)
