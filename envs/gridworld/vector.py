"""Many copies of the gridworld."""

from rlsuite.core.kernels import Array
from rlsuite.envs.driver import BatchedVectorEnv
from rlsuite.envs.gridworld.dynamics import Copies
from rlsuite.envs.gridworld.env import GridworldEnv


class GridworldVectorEnv(BatchedVectorEnv[GridworldEnv]):
    env_class = GridworldEnv

    @property
    def states(self) -> Array:
        return self.batch.cells

    @property
    def copies(self) -> Copies:
        batch = self.batch
        arrays = batch.streams, batch.states, batch.cells, batch.episodes.elapsed
        return Copies(batch.constants, self.time_limit, *arrays)
