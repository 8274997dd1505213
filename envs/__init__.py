"""Gymnasium environments. Importing this package registers them, and loads nothing heavy."""

import importlib
from typing import TYPE_CHECKING

import gymnasium as gym

if TYPE_CHECKING:
    from rlsuite.core.random_streams import normal, uniform
    from rlsuite.envs.driver import BatchedEnv
    from rlsuite.envs.kernel_env import KernelEnv

__all__ = ["BatchedEnv", "KernelEnv", "normal", "uniform"]


def __getattr__(name: str) -> object:
    """These load Numba, so they wait until they are asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "core.random_streams" if name in ("normal", "uniform") else "envs.kernel_env"
    return getattr(importlib.import_module(f"rlsuite.{home}"), name)


gym.register(
    "rlsuite/Gridworld-v0",
    entry_point="rlsuite.envs.gridworld.env:GridworldEnv",
    vector_entry_point="rlsuite.envs.gridworld.vector:GridworldVectorEnv",
    max_episode_steps=1000,
)
gym.register(
    "rlsuite/Bidding-v0",
    entry_point="rlsuite.envs.bidding.env:BiddingEnv",
    vector_entry_point="rlsuite.envs.bidding.vector:BiddingVectorEnv",
)
gym.register(
    "rlsuite/Dialogue-v0",
    entry_point="rlsuite.envs.dialogue.env:DialogueEnv",
    vector_entry_point="rlsuite.envs.dialogue.env:DialogueVectorEnv",
)
gym.register(
    "rlsuite/POMDP-v0",
    entry_point="rlsuite.envs.pomdp.env:PomdpEnv",
    vector_entry_point="rlsuite.envs.pomdp.vector:PomdpVectorEnv",
    max_episode_steps=100,
)
gym.register(
    "rlsuite/Go-v0",
    entry_point="rlsuite.envs.go.env:GoEnv",
    vector_entry_point="rlsuite.envs.go.vector:GoVectorEnv",
)
