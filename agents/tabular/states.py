"""Which row of a table an observation is."""

import numpy as np
from gymnasium import spaces

from rlsuite.agents.learner import Seen
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

MAX_ROWS = 100_000
"""For observations that are vectors. A `Discrete` space has as many rows as it has states."""


class Rows:
    """A `Discrete` observation is its own row. A vector of whole numbers gets the next free one."""

    def __init__(self, space: spaces.Space[object]) -> None:
        self.is_direct = isinstance(space, spaces.Discrete)
        if space.dtype is None or space.dtype.kind not in "biu" or len(space.shape or ()) > 1:
            raise InputError(f"A table needs discrete observations, not {space}. Use ppo or dqn.")
        self.capacity = int(space.n) if isinstance(space, spaces.Discrete) else MAX_ROWS + 1
        self.known: dict[tuple[int, ...], int] = {}

    @property
    def used(self) -> int:
        """Row 0 of a table of vectors stays untouched, and stands for any that was never met."""
        return self.capacity if self.is_direct else len(self.known) + 1

    def meet(self, observation: Seen) -> int:
        if self.is_direct:
            if not 0 <= observation < self.capacity:
                raise InputError(f"The env returned {observation}, outside its observation space.")
            return int(observation)
        row = self.known.setdefault(tuple(observation.tolist()), self.used)
        if row > MAX_ROWS:
            raise InputError(f"More states than a table's limit of {MAX_ROWS:,}. Use ppo or dqn.")
        return row

    def find(self, observations: Array) -> Array:
        if self.is_direct:
            return np.asarray(observations, np.int64).ravel()
        return np.array([self.known.get(tuple(each), 0) for each in observations.tolist()])
