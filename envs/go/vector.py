"""Many games of Go."""

from rlsuite.envs.driver import BatchedVectorEnv
from rlsuite.envs.go.env import GoEnv
from rlsuite.envs.go.game import Go


class GoVectorEnv(BatchedVectorEnv[GoEnv]):
    env_class = GoEnv

    @property
    def game(self) -> Go:
        return self.batch.game
