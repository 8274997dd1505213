"""`rlsuite/POMDP-v0`."""

import operator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.envs.pomdp.vector import PomdpVectorEnv


class PomdpEnv(gym.Env[Any, int]):
    """Act in a POMDP. Actions are numbered in the order of its file. A cost is a negative reward.

    It never terminates. `gymnasium.make` truncates it after `max_episode_steps`, 100 by default.

    Arguments:
        model: "tiger", the path of a `.POMDP` file, or a `Pomdp`.
        observation: "last" is the number of the last of Z observations, or Z before the first.
            "with-action" is a·Z + z, or A·Z before the first. "belief" is the exact belief.
        expected_rewards: pay Σ b(s)·r(s, a) under the exact belief. For any policy the mean is the
            same, and the noise is less.
        render_mode: "ansi".
    """

    metadata = PomdpVectorEnv.metadata

    def __init__(self, **arguments: Any) -> None:
        self._copies = copies = PomdpVectorEnv(1, **arguments)
        self.model, self.options, self.render_mode = (
            copies.model,
            copies.options,
            copies.render_mode,
        )
        self.observation_space = copies.single_observation_space
        self.action_space = copies.single_action_space

    @property
    def state(self) -> int:
        """The hidden state."""
        return int(self._copies.states[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._copies.reset(seed=seed)[0][0], {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, *_ = self._copies.step(np.array([operator.index(action)]))
        return observations[0], float(rewards[0]), False, False, {}

    def render(self) -> Any:
        return (self._copies.render() or [None])[0]
