"""Twin delayed DDPG (Fujimoto et al. 2018), and DDPG (Lillicrap et al. 2016) as a case of it."""

from typing import Any, NamedTuple

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.td3.policies import Actor, MultiInputPolicy, TD3Policy

from rlsuite.agents.deep import exploration
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.off_policy import ReplayLearner
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.agents.losses.temporal_difference import twin_critic_delta
from rlsuite.agents.replay.buffers import Batch
from rlsuite.core.kernels import Array
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatParameters


class _Networks(NamedTuple):
    actor: CompiledNetwork
    critics: CompiledNetwork
    first_critic: CompiledNetwork
    actor_target: CompiledNetwork
    critics_target: CompiledNetwork


class TD3(ReplayLearner[_Networks], sb3.TD3):
    """SB3's TD3, compiled for MLP policies on a CPU. Actors output actions scaled to [−1, 1]."""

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
        actor, target = self.actor, self.actor_target
        critics: Any = self.critic.q_networks
        target_critics: Any = self.critic_target.q_networks
        critic_parameters = FlatParameters(self.critic)
        networks = _Networks(
            CompiledNetwork(FlatParameters(actor), [actor.mu], features, actor),
            CompiledNetwork(critic_parameters, critics, None, self.critic),
            CompiledNetwork(critic_parameters, critics[:1]),
            CompiledNetwork(FlatParameters(target), [target.mu], features),
            CompiledNetwork(FlatParameters(self.critic_target), target_critics),
        )
        size = spaces.flatdim(self.action_space)
        for network in (networks.actor, networks.actor_target):
            network.require_shape(features.width, size)
        for network in (networks.critics, networks.critics_target):
            network.require_shape(features.width + size, len(critics))
        networks.actor.parameters.require_layout_of(networks.actor_target.parameters)
        critic_parameters.require_layout_of(networks.critics_target.parameters)
        return networks

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_features", "_last_critic_input"]

    def _shaped(self, actions: Array) -> Array:
        return actions.reshape(-1, *self.action_space.shape or ())

    def _explore(
        self, network: CompiledNetwork, masks: Array, warming_up: bool, noise: ActionNoise | None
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
        observation: Any,
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        if (actor := self._acting_network()) is None:
            return super().predict(observation, state, episode_start, deterministic)
        batch, vectorized = self._as_batch(observation)
        actions = self.policy.unscale_action(self._shaped(actor.infer(batch)))
        return actions if vectorized else actions.squeeze(axis=0), state

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if (networks := self._networks()) is None:
            super().train(gradient_steps, batch_size)
            return
        self._update_learning_rate([self.actor.optimizer, self.critic.optimizer])
        replay, actor_losses, critic_losses = self._current_replay(), [], []
        for _ in range(gradient_steps):
            self._n_updates += 1
            batch = replay.sample(batch_size, self._gamma(), self._vec_normalize_env)
            critic_losses.append(self._train_critics(networks, batch))
            if self._n_updates % self.policy_delay == 0:
                actor_losses.append(self._train_actor(networks, batch))
                networks.critics_target.follow(networks.critics, self.tau)
                networks.actor_target.follow(networks.actor, self.tau)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        if actor_losses:
            self.logger.record("train/actor_loss", sum(actor_losses) / len(actor_losses))
        self.logger.record("train/critic_loss", sum(critic_losses) / len(critic_losses))
        self._end_training()

    def _show_gradients(self) -> None:
        """In SB3 the actor's loss also leaves its gradient on the first critic."""
        if not (self._binding and self._binding.is_compiled):
            return
        networks: _Networks = self._binding.networks
        super()._show_gradients()
        if self._last_critic_input is not None and networks.critics.is_current():
            q = networks.first_critic.forward(self._last_critic_input)
            extra = networks.first_critic.gradient(np.full_like(q, -1 / len(q)))
            parameters = networks.critics.parameters
            for tensor in parameters.tensors:
                if tensor.grad is not None:
                    tensor.grad += parameters.view(extra, tensor)
        self._last_critic_input = None

    def _critic_input(self, observations: Array, actions: Array) -> Array:
        return np.concatenate([self._features(observations), actions], axis=1, dtype=np.float32)

    def _train_critics(self, networks: _Networks, batch: Batch) -> float:
        next_actions = networks.actor_target.infer(batch.next_observations)
        if limit := self.target_noise_clip:
            noise = torch.empty(next_actions.shape).normal_(0, self.target_policy_noise).numpy()
            next_actions = (next_actions + noise.clip(-limit, limit)).clip(-1, 1)
        next_input = self._critic_input(batch.next_observations, next_actions)
        next_q = networks.critics_target.infer(next_input)
        q = networks.critics.forward(self._critic_input(batch.observations, batch.actions))
        delta, loss = twin_critic_delta(q, batch.rewards, batch.discounts, self._gamma(), next_q)
        networks.critics.update(delta)
        self._last_critic_input = None
        return loss

    def _train_actor(self, networks: _Networks, batch: Batch) -> float:
        """The loss is −mean Q₁(s, μ(s)), so the actor's δ is what reaches the critic's input."""
        actions = networks.actor.forward(batch.observations)
        self._last_critic_input = self._critic_input(batch.observations, actions)
        q = networks.first_critic.forward(self._last_critic_input)
        at_input = networks.first_critic.input_delta(np.full_like(q, -1 / len(q)))
        networks.actor.update(np.ascontiguousarray(at_input[:, -actions.shape[1] :]))
        return -float(q.sum()) / len(q)


class DDPG(TD3, sb3.DDPG):
    """SB3's DDPG, compiled for MLP policies on a CPU."""
