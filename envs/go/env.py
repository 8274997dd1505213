"""`rlsuite/Go-v0`."""

import operator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from rlsuite.envs.go.vector import GoVectorEnv
from rlsuite.envs.kernels import Array


class GoEnv(gym.Env[Array, int]):
    """Play Go: captures, no suicide, positional superko, and area scoring with komi.

    Action `row · size + column` counts from the top left, and `size²` passes. `action_masks()`
    gives the legal ones. A game ends at two passes in a row, or after 3 · size² moves, and every
    stone then on the board counts as alive. The last reward is 1 for a win, −1 for a loss and 0 for
    a tie. An illegal move loses at once.

    An observation is [size, size, 8], as the player to move sees it. Its planes are: own stones,
    the other's stones, legal points, stones whose chain has one liberty, or two, whether the last
    move was a pass, whether Black is to move, and ones.

    Arguments:
        size: 5 to 19.
        komi: the points added to White's area.
        opponent: "random" plays any legal point that its own stones don't ring, or else passes.
            A function from an observation and a mask to an action is your own opponent.
            With "self" the agent plays both colours, and a reward is for the one who just moved.
        colour: the agent's: "black", "white", or "random" for each game.
        render_mode: "ansi" or "rgb_array".
    """

    metadata = GoVectorEnv.metadata

    def __init__(self, **arguments: Any) -> None:
        self._copies = copies = GoVectorEnv(1, autoreset_mode=AutoresetMode.DISABLED, **arguments)
        self.game, self.render_mode = copies.game, copies.render_mode
        self.observation_space = copies.single_observation_space
        self.action_space = copies.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        return self._copies.reset(seed=seed)[0][0], {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observations, rewards, ended, *_ = self._copies.step(np.array([operator.index(action)]))
        return observations[0], rewards.item(), ended.item(), False, {}

    def action_masks(self) -> Array:
        return np.asarray(self._copies.action_masks()[0])

    def render(self) -> Any:
        return (self._copies.render() or [None])[0]
