"""Twin delayed DDPG (Fujimoto et al. 2018), and DDPG (Lillicrap et al. 2016) as a case of it."""

from typing import NamedTuple

import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.td3.policies import Actor, MultiInputPolicy, TD3Policy

from rlsuite.agents.batches import Observations
from rlsuite.agents.deep.continuous import Acting, ContinuousLearner, Critics
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.agents.losses.temporal_difference import mean_value_delta, twin_critic_delta
from rlsuite.agents.replay.buffers import Batch
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, update
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters


class _Networks(NamedTuple):
    actor: CompiledNetwork
    actor_target: CompiledNetwork
    actor_optimizer: FlatOptimizer
    critics: Critics


class TD3(ContinuousLearner[_Networks], sb3.TD3):
    """SB3's TD3, compiled for MLP policies on a CPU."""

    def _compile(self) -> _Networks:
        self._features = features = Features.of(self.actor)
        require_exactly(self.policy, TD3Policy, MultiInputPolicy)
        self._require_stock_collection("actor", "actor_target", "critic", "critic_target")
        actors = []
        for module in (self.actor, self.actor_target):
            require_exactly(module, Actor)
            network = CompiledNetwork(FlatParameters(module), [module.mu], Features.of(module))
            network.require_shape(features.width, spaces.flatdim(self.action_space))
            actors.append(network)
        actor, target = actors
        actor.parameters.require_layout_of(target.parameters)
        critics = self._compile_critics(ContinuousCritic, outputs=1, judges=1)
        optimizer = FlatOptimizer(actor.parameters, self.actor.optimizer)
        return _Networks(actor, target, optimizer, critics)

    def _choose(self, actor: Network, observations: Observations, how: Acting) -> Array:
        return actor.infer(observations)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if gradient_steps < 1 or (networks := self._networks()) is None:
            super().train(gradient_steps, batch_size)
            return
        self._update_learning_rate([self.actor.optimizer, self.critic.optimizer])
        replay = self._current_replay()
        critics = networks.critics
        actor_losses, critic_losses = [], []
        for _ in range(gradient_steps):
            self._n_updates += 1
            batch = replay.sample(batch_size, self._gamma(), self._vec_normalize_env)
            critic_losses.append(self._train_critics(networks, batch))
            if self._n_updates % self.policy_delay == 0:
                actor_losses.append(self._train_actor(networks, batch))
                critics.target.parameters.follow(critics.online.parameters, self.tau)
                networks.actor_target.parameters.follow(networks.actor.parameters, self.tau)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        if actor_losses:
            self.logger.record("train/actor_loss", sum(actor_losses) / len(actor_losses))
        self.logger.record("train/critic_loss", sum(critic_losses) / len(critic_losses))
        self._end_training()

    def _train_critics(self, networks: _Networks, batch: Batch) -> float:
        critics = networks.critics
        next_actions = networks.actor_target.infer(batch.next_observations)
        if limit := self.target_noise_clip:
            noise = torch.empty(next_actions.shape).normal_(0, self.target_policy_noise).numpy()
            next_actions = (next_actions + noise.clip(-limit, limit)).clip(-1, 1)
        next_q = critics.target.infer(self._critic_input(batch.next_observations, next_actions))
        q, tape = critics.online.forward(self._critic_input(batch.observations, batch.actions))
        delta, loss = twin_critic_delta(q, batch.rewards, batch.discounts, self._gamma(), next_q)
        update(critics.online, critics.optimizer, tape, delta)
        self._last_question = None
        return loss

    def _train_actor(self, networks: _Networks, batch: Batch) -> float:
        """The loss is −mean Q₁(s, μ(s)), so the actor's δ is what reaches the critic's input."""
        seen = batch.observations
        actions, tape = networks.actor.forward(seen)
        by_action, loss = self._ask_critics(networks.critics, seen, actions, mean_value_delta)
        update(networks.actor, networks.actor_optimizer, tape, by_action)
        return loss


class DDPG(TD3, sb3.DDPG):
    """SB3's DDPG, compiled for MLP policies on a CPU."""
