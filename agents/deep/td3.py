"""Twin delayed DDPG (Fujimoto et al. 2018), and DDPG (Lillicrap et al. 2016) as a case of it."""

from typing import NamedTuple, cast

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.td3.policies import Actor, MultiInputPolicy, TD3Policy

from rlsuite.agents.batches import Observations
from rlsuite.agents.deep import exploration
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.off_policy import ReplayLearner
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.agents.losses.temporal_difference import twin_critic_delta
from rlsuite.agents.replay.buffers import Batch
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, update
from rlsuite.networks.compiled.network import CompiledNetwork, Tower
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters


class _Networks(NamedTuple):
    actor: CompiledNetwork
    critics: CompiledNetwork
    first_critic: CompiledNetwork
    actor_target: CompiledNetwork
    critics_target: CompiledNetwork
    actor_optimizer: FlatOptimizer
    critics_optimizer: FlatOptimizer


def _towers(critic: ContinuousCritic) -> list[Tower]:
    return cast("list[Tower]", critic.q_networks)


class TD3(ReplayLearner[_Networks], sb3.TD3):
    """SB3's TD3, compiled for MLP policies on a CPU. Actors output actions scaled to [−1, 1]."""

    _unsaved = (*ReplayLearner._unsaved, "_features", "_last_critic_input")
    _last_critic_input: Array | None = None
    """What the first critic was asked about, if the last update was the actor's."""

    def _compile(self) -> _Networks:
        self._last_critic_input = None
        self._features = features = Features.of(self.actor)
        require_exactly(self.policy, TD3Policy, MultiInputPolicy)
        self._require_stock_collection("actor", "actor_target", "critic", "critic_target")
        for each in (self.actor, self.actor_target):
            require_exactly(each, Actor)
            Features.of(each)
        for critic in (self.critic, self.critic_target):
            require_exactly(critic, ContinuousCritic)
            Features.of(critic)
        actor, actor_target = (
            CompiledNetwork(FlatParameters(each), [each.mu], features)
            for each in (self.actor, self.actor_target)
        )
        critics, critics_target = (
            CompiledNetwork(FlatParameters(each), _towers(each))
            for each in (self.critic, self.critic_target)
        )
        size = spaces.flatdim(self.action_space)
        for network in (actor, actor_target):
            network.require_shape(features.width, size)
        for network in (critics, critics_target):
            network.require_shape(features.width + size, len(self.critic.q_networks))
        actor.parameters.require_layout_of(actor_target.parameters)
        critics.parameters.require_layout_of(critics_target.parameters)
        return _Networks(
            actor,
            critics,
            CompiledNetwork(critics.parameters, _towers(self.critic)[:1]),
            actor_target,
            critics_target,
            FlatOptimizer(actor.parameters, self.actor.optimizer),
            FlatOptimizer(critics.parameters, self.critic.optimizer),
        )

    def _shaped(self, actions: Array) -> Array:
        return actions.reshape(-1, *self.action_space.shape or ())

    def _explore(
        self, network: Network, masks: Array, warming_up: bool, noise: ActionNoise | None
    ) -> tuple[Array, Array]:
        scaled = self._shaped(network.infer(self._last_obs))
        if warming_up:
            chances = exploration.uniforms(scaled.shape, self._rollout_key, self.num_timesteps)
            scaled = (2 * chances - 1).astype(np.float32)
        if noise is not None:
            scaled = (scaled + noise()).clip(-1, 1)
        return self.policy.unscale_action(scaled), scaled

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
        actions = self.policy.unscale_action(self._shaped(actor.infer(batch)))
        return actions if vectorized else actions.squeeze(axis=0), state

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if (networks := self._networks()) is None:
            super().train(gradient_steps, batch_size)
            return
        self._update_learning_rate([self.actor.optimizer, self.critic.optimizer])
        replay = self._current_replay()
        actor_losses, critic_losses = [], []
        for _ in range(gradient_steps):
            self._n_updates += 1
            batch = replay.sample(batch_size, self._gamma(), self._vec_normalize_env)
            critic_losses.append(self._train_critics(networks, batch))
            if self._n_updates % self.policy_delay == 0:
                actor_losses.append(self._train_actor(networks, batch))
                networks.critics_target.parameters.follow(networks.critics.parameters, self.tau)
                networks.actor_target.parameters.follow(networks.actor.parameters, self.tau)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        if actor_losses:
            self.logger.record("train/actor_loss", sum(actor_losses) / len(actor_losses))
        self.logger.record("train/critic_loss", sum(critic_losses) / len(critic_losses))
        self._end_training()

    def _show_gradients(self) -> None:
        """In SB3 the actor's loss also leaves its gradient on the first critic."""
        super()._show_gradients()
        networks = self._binding.networks if self._binding else None
        critic_input, self._last_critic_input = self._last_critic_input, None
        if networks is None or critic_input is None:
            return
        parameters = networks.critics.parameters
        if parameters.is_current() and networks.critics_optimizer.is_current():
            q, tape = networks.first_critic.forward(critic_input)
            parameters.gradients.fill(0)
            networks.first_critic.backward(tape, np.full_like(q, -1 / len(q)))
            for tensor, extra in parameters.views(parameters.gradient()).items():
                if tensor.grad is not None:
                    tensor.grad += extra

    def _critic_input(self, observations: Observations, actions: Array) -> Array:
        return np.concatenate([self._features(observations), actions], axis=1, dtype=np.float32)

    def _train_critics(self, networks: _Networks, batch: Batch) -> float:
        next_actions = networks.actor_target.infer(batch.next_observations)
        if limit := self.target_noise_clip:
            noise = torch.empty(next_actions.shape).normal_(0, self.target_policy_noise).numpy()
            next_actions = (next_actions + noise.clip(-limit, limit)).clip(-1, 1)
        next_input = self._critic_input(batch.next_observations, next_actions)
        next_q = networks.critics_target.infer(next_input)
        q, tape = networks.critics.forward(self._critic_input(batch.observations, batch.actions))
        delta, loss = twin_critic_delta(q, batch.rewards, batch.discounts, self._gamma(), next_q)
        update(networks.critics, networks.critics_optimizer, tape, delta)
        self._last_critic_input = None
        return loss

    def _train_actor(self, networks: _Networks, batch: Batch) -> float:
        """The loss is −mean Q₁(s, μ(s)), so the actor's δ is what reaches the critic's input."""
        actions, tape = networks.actor.forward(batch.observations)
        self._last_critic_input = self._critic_input(batch.observations, actions)
        q, critic_tape = networks.first_critic.forward(self._last_critic_input)
        by_q = np.full_like(q, -1 / len(q))
        at_input = networks.first_critic.backward(critic_tape, by_q, weights=False, inputs=True)
        by_action = np.ascontiguousarray(at_input[:, -actions.shape[1] :])
        update(networks.actor, networks.actor_optimizer, tape, by_action)
        return -float(q.sum()) / len(q)


class DDPG(TD3, sb3.DDPG):
    """SB3's DDPG, compiled for MLP policies on a CPU."""
