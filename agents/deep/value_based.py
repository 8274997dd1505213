"""What DQN and QR-DQN share: ε-greedy acting, and a target network that follows on a schedule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from rlsuite.agents.deep import exploration
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.off_policy import ReplayLearner
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.agents.deep.trunks import trunk_of
from rlsuite.agents.losses.temporal_difference import epsilon_greedy
from rlsuite.agents.replay.buffers import Batch
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, Optimizer

_ROWS_AT_ONCE = 512
_NO_DRAWS = np.empty((0, 2))


class QNetworks(NamedTuple):
    online: Network
    target: Network
    optimizer: Optimizer


def trunk_and_features(network: BasePolicy, kind: type) -> tuple[list[nn.Module], Features]:
    """What comes before the head of a Q-network, which must be of that `kind`."""
    require_exactly(network, kind)
    trunk = trunk_of(network.features_extractor, network.observation_space)
    return trunk, Features(network.observation_space, network.normalize_images)


class ValueLearner(ReplayLearner[QNetworks]):
    explore_per_env: bool | None = False
    exploration_rate: float
    exploration_schedule: Schedule
    target_update_interval: int
    _n_calls: int

    def _action_values(self, outputs: Array) -> Array:
        """[N, A], from a network's outputs."""
        return outputs

    def _choose(self, outputs: Array, masks: Array, epsilon: float, key: int) -> Array:
        q = self._action_values(outputs)
        draws = exploration.uniforms((len(q), 2), key, self.num_timesteps) if epsilon else _NO_DRAWS
        return epsilon_greedy(q, masks, epsilon, draws, self.explore_per_env is not False)

    def _explore(
        self, network: Network, masks: Array, warming_up: bool, noise: ActionNoise | None
    ) -> tuple[Array, Array]:
        epsilon = 1.0 if warming_up else float(self.exploration_rate)
        actions = self._choose(network.infer(self._last_obs), masks, epsilon, self._rollout_key)
        return actions, actions

    def _chance_to_explore(self, deterministic: bool) -> tuple[float, int]:
        """ε for `predict`, and the key of its random numbers."""
        epsilon = 0.0 if deterministic else float(self.exploration_rate)
        return epsilon, exploration.new_key() if epsilon else 0

    def _on_step(self) -> None:
        if self._binding is None or not self._binding.is_compiled:
            super()._on_step()
            return
        self._n_calls += 1
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            online, target = self._binding.weights
            target.follow(online, self.tau)
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)
        self.logger.record("rollout/exploration_rate", self.exploration_rate)

    def _valued_batches(
        self, target: Network, count: int, size: int, beta: float | None = None
    ) -> Iterator[tuple[Batch, Array]]:
        """`count` batches, each with the target network's outputs for its next observations.

        That network stands still meanwhile, so batches are drawn and valued several at a time,
        unless priorities, whose `beta` is then given, tie each to the updates before it.
        """
        replay = self._current_replay()
        at_once = max(1, _ROWS_AT_ONCE // size) if beta is None else 1
        for done in range(0, count, at_once):
            batches = min(at_once, count - done)
            drawn = replay.sample(
                size, self._gamma(), self._vec_normalize_env, beta or 0.0, batches
            )
            next_q = target.infer(drawn.next_observations)
            for first in range(0, batches * size, size):
                rows = slice(first, first + size)
                yield (drawn.part(rows), next_q[rows]) if batches > 1 else (drawn, next_q)

    def _finish_updates(self, count: int, total_loss: float) -> None:
        self._n_updates += count
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", total_loss / count)
        self._end_training()
