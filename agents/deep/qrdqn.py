"""Quantile regression DQN (Dabney et al. 2018)."""

import math

import sb3_contrib
from sb3_contrib.qrdqn.policies import MultiInputPolicy, QRDQNPolicy, QuantileNetwork

from rlsuite.agents.batches import NO_MASKS, Observations
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.agents.deep.value_based import QNetworks, ValueLearner, trunk_and_features
from rlsuite.agents.losses.quantiles import mean_values, quantile_q_delta
from rlsuite.core.kernels import Array
from rlsuite.networks import update
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters


def _compile_quantiles(network: QuantileNetwork, count: int) -> CompiledNetwork:
    trunk, features = trunk_and_features(network, QuantileNetwork)
    compiled = CompiledNetwork(FlatParameters(network), [[*trunk, network.quantile_net]], features)
    compiled.require_shape(features.width, count * int(network.action_space.n))
    return compiled


class QRDQN(ValueLearner, sb3_contrib.QRDQN):
    """sb3-contrib's QRDQN, compiled for MLP policies on a CPU."""

    def _compile(self) -> QNetworks:
        online = _compile_quantiles(self.quantile_net, self.n_quantiles)
        target = _compile_quantiles(self.quantile_net_target, self.n_quantiles)
        require_exactly(self.policy, QRDQNPolicy, MultiInputPolicy)
        self._require_stock_collection("quantile_net", "quantile_net_target")
        online.parameters.require_layout_of(target.parameters)
        return QNetworks(online, target, FlatOptimizer(online.parameters, self.policy.optimizer))

    def _action_values(self, outputs: Array) -> Array:
        return mean_values(outputs, outputs.shape[1] // self.n_quantiles)

    def predict(
        self,
        observation: Observations,
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        if (actor := self._bind(acting_only=True).actor) is None:
            return super().predict(observation, state, episode_start, deterministic)
        batch, vectorized = self._as_batch(observation)
        epsilon, key = self._chance_to_explore(deterministic)
        actions = self._choose(actor.infer(batch), NO_MASKS, epsilon, key)
        return actions if vectorized else actions.squeeze(axis=0), state

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if gradient_steps < 1 or (networks := self._networks()) is None:
            super().train(gradient_steps, batch_size)
            return
        online, target, optimizer = networks
        self._update_learning_rate(self.policy.optimizer)
        max_norm = math.inf if self.max_grad_norm is None else self.max_grad_norm
        total_loss = 0.0
        for batch, next_outputs in self._valued_batches(target, gradient_steps, batch_size):
            outputs, tape = online.forward(batch.observations)
            delta, loss = quantile_q_delta(
                outputs,
                batch.actions,
                batch.rewards,
                batch.discounts,
                self._gamma(),
                next_outputs,
                self._action_values(next_outputs),
            )
            update(online, optimizer, tape, delta, max_norm)
            total_loss += loss
        self._finish_updates(gradient_steps, total_loss)
