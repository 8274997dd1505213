"""A single env that is one copy of a native vector env."""

import operator
from typing import Any, Generic, TypeVar

import gymnasium as gym
import numpy as np

from rlsuite.envs.native_vector import NativeVectorEnv

Copies = TypeVar("Copies", bound=NativeVectorEnv)


class OneCopyEnv(gym.Env[Any, int], Generic[Copies]):
    """For whole-number actions. `gymnasium.make` adds any time limit."""

    def __init__(self, copies: Copies) -> None:
        self._copies, self.render_mode = copies, copies.render_mode
        self.observation_space = copies.single_observation_space
        self.action_space = copies.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._copies.reset(seed=seed)[0][0], {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, ended, *_ = self._copies.step(np.array([operator.index(action)]))
        return observations[0], rewards.item(), ended.item(), False, {}

    def render(self) -> Any:
        return (self._copies.render() or [None])[0]
