"""Soft actor-critic (Haarnoja et al. 2018), with its entropy coefficient α fixed or learned."""

import math
from typing import Any, NamedTuple

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.sac import policies
from torch import nn

from rlsuite.agents.batches import NO_MASKS, Observations
from rlsuite.agents.deep import exploration
from rlsuite.agents.deep.continuous import Acting, ContinuousLearner, Critics
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.state_dependent import StateDependentNetwork, require_stock_noise
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.agents.losses.distributions import SquashedGaussian, StateDependentGaussian
from rlsuite.agents.losses.temporal_difference import least_value_delta, twin_critic_delta
from rlsuite.agents.replay.buffers import Batch
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, update
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters


class _Networks(NamedTuple):
    actor: Network
    actor_optimizer: FlatOptimizer
    critics: Critics
    alpha_optimizer: FlatOptimizer | None


class _Losses(NamedTuple):
    ent_coef: float
    actor_loss: float
    critic_loss: float
    ent_coef_loss: float


class SoftActorCritic(ContinuousLearner[_Networks]):
    """SAC and TQC, which differ only in their critics."""

    _unsaved = (*ContinuousLearner._unsaved, "_distribution")
    _distribution: SquashedGaussian | StateDependentGaussian
    _policies: Any
    """The module that has the parent's policy and actor."""
    actor: Any
    log_ent_coef: torch.Tensor | None
    ent_coef_tensor: torch.Tensor
    ent_coef_optimizer: torch.optim.Adam | None
    target_entropy: Any
    target_update_interval: int

    def _own_critics(self) -> Critics:
        raise NotImplementedError

    def _critic_delta(self, q: Array, batch: Batch, next_q: Array) -> tuple[Array, float]:
        raise NotImplementedError

    def _value_delta(self, q: Array) -> tuple[Array, float]:
        """δ and the loss, which is minus what the critics together make of the actor's actions."""
        raise NotImplementedError

    def _helpers(self) -> list[object]:
        noise = getattr(self.actor, "action_dist", None)
        parts = noise, getattr(noise, "bijector", None)
        return [*super()._helpers(), *(part for part in parts if part is not None)]

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        return [*super()._optimizers(), *filter(None, [self.ent_coef_optimizer])]

    def _compile(self) -> _Networks:
        require_exactly(self.actor, self._policies.Actor)
        self._features = Features.of(self.actor)  # before the policy, so that a reason names it
        aliases = self._policies.MlpPolicy, self._policies.MultiInputPolicy
        require_exactly(self.policy, *aliases)
        self._require_stock_collection("actor", "critic", "critic_target")
        actor = self._compile_actor()
        actor.require_shape(self._features.width, self._distribution.columns)
        alpha_optimizer = None
        if self.ent_coef_optimizer is not None and self.log_ent_coef is not None:
            log_alpha = FlatParameters(self.log_ent_coef)
            alpha_optimizer = FlatOptimizer(log_alpha, self.ent_coef_optimizer)
        actor_optimizer = FlatOptimizer(actor.parameters, self.actor.optimizer)
        return _Networks(actor, actor_optimizer, self._own_critics(), alpha_optimizer)

    def _compile_actor(self) -> CompiledNetwork | StateDependentNetwork:
        actor, space = self.actor, self.action_space
        assert isinstance(space, spaces.Box)
        parameters = FlatParameters(actor)
        if self.use_sde:
            require_stock_noise(actor.action_dist, squashes=True, learns_features=True)
            self._distribution = StateDependentGaussian(space, squashes=True)
            noise = actor.log_std, actor.action_dist
            return StateDependentNetwork(
                parameters, [actor.latent_pi], actor.mu, [], self._features, *noise
            )
        require_exactly(actor.action_dist, SquashedDiagGaussianDistribution)
        self._distribution = SquashedGaussian(space)
        bounds = nn.Hardtanh(self._policies.LOG_STD_MIN, self._policies.LOG_STD_MAX)
        towers = [[actor.latent_pi, actor.mu], [actor.latent_pi, actor.log_std, bounds]]
        return CompiledNetwork(parameters, towers, self._features)

    def _sample(self, outputs: Array, noise: Array | None = None) -> tuple[Array, Array, Array]:
        """Flat actions, their log-probabilities, and the noise, which by default is torch's."""
        if noise is None:
            width = 0 if self.use_sde else self._distribution.width  # gSDE's is in the outputs
            noise = torch.randn(len(outputs), width).numpy()
        actions, log_probs = self._distribution.sample(outputs, NO_MASKS, noise)
        return actions.reshape(len(outputs), -1), log_probs, noise

    def _choose(self, actor: Network, observations: Observations, how: Acting) -> Array:
        outputs = actor.infer(observations)
        if how == "greedy":
            return self._distribution.mode(outputs, NO_MASKS)
        if how == "sample":
            return self._sample(outputs)[0]
        shape = len(outputs), self._distribution.width
        noise = exploration.normals(shape, self._rollout_key, self.num_timesteps)
        return self._sample(outputs, noise)[0]

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        if gradient_steps < 1 or (networks := self._networks()) is None:
            super().train(gradient_steps, batch_size)
            return
        optimizers = [self.actor.optimizer, self.critic.optimizer, self.ent_coef_optimizer]
        self._update_learning_rate([each for each in optimizers if each is not None])
        replay = self._current_replay()
        critics = networks.critics
        history = []
        for step in range(gradient_steps):
            batch = replay.sample(batch_size, self._gamma(), self._vec_normalize_env)
            history.append(self._update(networks, batch))
            if step % self.target_update_interval == 0:
                critics.target.parameters.follow(critics.online.parameters, self.tau)
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        for name, values in zip(_Losses._fields, zip(*history, strict=True), strict=True):
            if name != "ent_coef_loss" or networks.alpha_optimizer:
                self.logger.record(f"train/{name}", sum(values) / gradient_steps)
        self._end_training()

    def _update(self, networks: _Networks, batch: Batch) -> _Losses:
        """The actor's loss is mean(α·log π − Q), and its δ goes back through its own sample."""
        if self.use_sde:
            self.actor.reset_noise()
        outputs, tape = networks.actor.forward(batch.observations)
        actions, log_probs, noise = self._sample(outputs)
        entropy = -float(np.add.reduce(log_probs)) / len(log_probs)
        alpha, alpha_loss = self._train_alpha(networks.alpha_optimizer, entropy)
        critic_loss = self._train_critics(networks, batch, alpha)
        by_action, value_loss = self._ask_critics(
            networks.critics, batch.observations, actions, self._value_delta
        )
        delta = self._distribution.delta_through_sample(
            outputs, noise, by_action, alpha / len(outputs)
        )
        update(networks.actor, networks.actor_optimizer, tape, delta)
        return _Losses(alpha, value_loss - alpha * entropy, critic_loss, alpha_loss)

    def _train_alpha(self, optimizer: FlatOptimizer | None, entropy: float) -> tuple[float, float]:
        """α before the step, and its loss, which is log α·(entropy − target)."""
        if optimizer is None:
            return self.ent_coef_tensor.item(), 0.0
        log_alpha = optimizer.values.item(0)
        surplus = entropy - float(self.target_entropy)
        optimizer.parameters.gradients[0, 0] = surplus
        optimizer.step()
        return math.exp(log_alpha), log_alpha * surplus

    def _train_critics(self, networks: _Networks, batch: Batch, alpha: float) -> float:
        critics = networks.critics
        next_actions, log_probs, _ = self._sample(networks.actor.infer(batch.next_observations))
        next_q = critics.target.infer(self._critic_input(batch.next_observations, next_actions))
        next_q -= alpha * log_probs[:, None]
        q, tape = critics.online.forward(self._critic_input(batch.observations, batch.actions))
        delta, loss = self._critic_delta(q, batch, next_q)
        update(critics.online, critics.optimizer, tape, delta)
        return loss


class SAC(SoftActorCritic, sb3.SAC):
    """SB3's SAC, compiled for MLP policies on a CPU."""

    _policies = policies

    def _own_critics(self) -> Critics:
        return self._compile_critics(ContinuousCritic, outputs=1)

    def _critic_delta(self, q: Array, batch: Batch, next_q: Array) -> tuple[Array, float]:
        delta, loss = twin_critic_delta(q, batch.rewards, batch.discounts, self._gamma(), next_q)
        delta *= 0.5
        return delta, 0.5 * loss

    def _value_delta(self, q: Array) -> tuple[Array, float]:
        return least_value_delta(q)
