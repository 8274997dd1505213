"""Many copies of a POMDP."""

import numpy as np

from rlsuite.core.kernels import Array
from rlsuite.envs.driver import BatchedVectorEnv
from rlsuite.envs.pomdp.env import PomdpEnv
from rlsuite.envs.pomdp.model import Pomdp


class PomdpVectorEnv(BatchedVectorEnv[PomdpEnv]):
    env_class = PomdpEnv

    @property
    def model(self) -> Pomdp:
        return self.batch.model

    def expectation(self, values: Array) -> Array:
        """[N], from [S]: under each copy's belief if it keeps one, or else at its hidden state."""
        last, beliefs = self.batch.states
        return np.asarray(beliefs @ values if beliefs.size else values[last["state"]])
