"""`rlsuite/POMDP-v0`."""

from typing import Any

from rlsuite.envs.one_copy import OneCopyEnv
from rlsuite.envs.pomdp.vector import PomdpVectorEnv


class PomdpEnv(OneCopyEnv[PomdpVectorEnv]):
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
        super().__init__(PomdpVectorEnv(1, **arguments))
        self.model, self.options = self._copies.model, self._copies.options

    @property
    def state(self) -> int:
        """The hidden state."""
        return int(self._copies.states[0])
