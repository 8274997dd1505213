"""`rlsuite/Go-v0`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from rlsuite.core.kernels import Array
from rlsuite.envs.go.vector import GoVectorEnv
from rlsuite.envs.one_copy import OneCopyEnv


class GoEnv(OneCopyEnv[GoVectorEnv]):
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
        super().__init__(GoVectorEnv(1, autoreset_mode=AutoresetMode.DISABLED, **arguments))
        self.game = self._copies.game

    def action_masks(self) -> Array:
        return np.asarray(self._copies.action_masks()[0])
