"""Rollouts and acting for PPO and A2C."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.distributions import make_proba_distribution
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.batches import NO_MASKS, Observations, as_masks, read_masks, stack
from rlsuite.agents.deep import stock
from rlsuite.agents.deep.accelerated import Accelerated
from rlsuite.agents.deep.exploration import rollout_noise
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.stepping import cut_short, step_function, watches_steps
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.agents.losses import policy_gradient
from rlsuite.agents.losses.distributions import Distribution, distribution_for
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, NotCompilableError, Optimizer
from rlsuite.networks.autograd import TorchNetwork, TorchOptimizer
from rlsuite.networks.compiled.network import CompiledNetwork, Tower
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters

# The methods of a policy that a masked distribution of ours takes the place of.
_MASKING_REPLACES = (
    *("forward", "evaluate_actions", "get_distribution", "_get_action_dist_from_latent"),
    *("predict_values", "predict", "_predict"),
)


class Rollout(NamedTuple):
    """A full rollout buffer with a row for each step, in SB3's order: env after env."""

    observations: Observations
    actions: Array
    masks: Array
    targets: Array


def _logits_and_value(policy: ActorCriticPolicy, observations: PyTorchObs) -> torch.Tensor:
    features = policy.extract_features(observations)
    if policy.share_features_extractor:
        for_actor, for_critic = policy.mlp_extractor(features)
    else:
        for_actor = policy.mlp_extractor.forward_actor(features[0])
        for_critic = policy.mlp_extractor.forward_critic(features[1])
    return torch.cat([policy.action_net(for_actor), policy.value_net(for_critic)], dim=1)


class ActorCritic(Accelerated[tuple[Network, Optimizer]], OnPolicyAlgorithm):
    """One network, whose outputs `policy_gradient` describes."""

    _unsaved = (*Accelerated._unsaved, "_distribution")
    _distribution: Distribution
    _last_obs: Observations
    _last_episode_starts: Array

    def _setup_model(self) -> None:
        super()._setup_model()
        self._distribution = distribution_for(self.action_space)
        if self.use_masks:
            self._check_maskable()

    def _check_maskable(self) -> None:
        if isinstance(self.action_space, spaces.Box):
            raise InputError(
                "Masks need Discrete, MultiDiscrete or MultiBinary actions, "
                f"not {self.action_space}."
            )

    def _helpers(self) -> list[object]:
        return [self.rollout_buffer, getattr(self.policy, "action_dist", None) or self.policy]

    def _require_stock_distribution(self) -> None:
        require_exactly(self.policy.action_dist, type(make_proba_distribution(self.action_space)))
        stock.require_no_overrides(self.policy.action_dist)

    def _compile(self) -> tuple[Network, Optimizer]:
        policy = self.policy
        if self.use_sde:
            raise NotCompilableError("it uses gSDE")
        features = Features.of(policy)  # first, so that the reason names an extractor
        require_exactly(policy, ActorCriticPolicy, MultiInputActorCriticPolicy)
        require_exactly(self.rollout_buffer, RolloutBuffer, DictRolloutBuffer)
        self._require_stock_distribution()
        hidden = policy.mlp_extractor
        require_exactly(hidden, MlpExtractor)
        require_exactly(hidden.policy_net, torch.nn.Sequential)
        require_exactly(hidden.value_net, torch.nn.Sequential)
        towers: list[Tower] = [[*hidden.policy_net, policy.action_net]]
        if isinstance(self.action_space, spaces.Box):
            towers.append(policy.log_std)
        towers.append([*hidden.value_net, policy.value_net])
        network = CompiledNetwork(FlatParameters(policy), towers, features)
        network.require_shape(features.width, self._distribution.columns + 1)
        return network, FlatOptimizer(network.parameters, policy.optimizer)

    def _wrap_torch(self) -> tuple[Network, Optimizer] | None:
        if not self.use_masks:
            return None
        if type(self.rollout_buffer) not in (RolloutBuffer, DictRolloutBuffer):
            raise InputError("use_masks does not work with a custom rollout_buffer_class.")
        try:
            stock.require_no_overrides(self.rollout_buffer, ("get", "_get_samples"))
        except NotCompilableError as reason:
            raise InputError(f"use_masks does not work here, because {reason}.") from None
        return self._maskable_network(), TorchOptimizer(self.policy.optimizer, self.policy)

    def _maskable_network(self) -> Network:
        self._check_maskable()
        try:
            stock.require_no_overrides(self.policy, _MASKING_REPLACES)
            self._require_stock_distribution()
            if any(stock.hook_tables(self.policy)):
                raise NotCompilableError("the policy itself has a hook (its layers may have them)")
        except NotCompilableError as reason:
            raise InputError(f"Masks do not work with this policy, because {reason}.") from None
        outputs = partial(_logits_and_value, self.policy)
        return TorchNetwork(self.policy, outputs, self.policy.set_training_mode)

    def predict(
        self,
        observation: Observations,
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """As in SB3. `action_masks` keeps a discrete choice to the legal actions."""
        network = self._bind(acting_only=True).actor
        if network is None and action_masks is None:
            return super().predict(observation, state, episode_start, deterministic)
        if action_masks is not None:
            self._check_maskable()
        network = network or self._maskable_network()
        batch, vectorized = self._as_batch(observation)
        distribution = self._distribution
        outputs = network.infer(batch)
        masks = as_masks(action_masks, len(outputs), distribution.width)
        if deterministic:
            actions = distribution.mode(outputs, masks)
        else:
            [noise] = distribution.noise(1, len(outputs), torch.default_generator)
            actions, _ = distribution.sample(outputs, masks, noise)
        actions = distribution.for_env(actions)
        return actions if vectorized else actions.squeeze(axis=0), state

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        if self._recent_binding().networks is None:
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        rollout_buffer.reset()
        callback.on_rollout_start()
        # A callback can change the model so that it has no network of ours any more. The rest of
        # the rollout then goes through the methods of the policy and the buffer.
        network, is_compiled = self._network_for_rollout()
        watched = watches_steps(callback)
        step = step_function(env, watched=watched, is_compiled=is_compiled)
        action_masks = NO_MASKS
        all_masks = []
        noises = rollout_noise(
            self._distribution, n_rollout_steps, env.num_envs, self.seed, self.num_timesteps
        )
        for n_steps, noise in enumerate(noises):
            if self.use_masks:
                all_masks.append(action_masks := read_masks(env))
            seen = self._last_obs
            actions, values, log_probs = self._act(network, action_masks, noise)
            clipped_actions = self._distribution.for_env(actions)
            new_obs, rewards, dones, infos = step(clipped_actions)
            self.num_timesteps += env.num_envs
            if watched:
                callback.update_locals(locals() | self._as_tensors(seen, values, log_probs))
                if not callback.on_step():
                    return False
                if not self._unobserved:
                    network, is_compiled = self._network_for_rollout()
                idx, done = len(dones) - 1, dones[-1]  # SB3's loop leaves these for callbacks
            ended = dones.nonzero()[0].tolist()
            self._record_episodes(infos, dones, bool(ended) or not is_compiled)
            if ended and (cut := cut_short(infos, ended)):
                rewards = rewards.copy()  # the env may keep its array, or have made it read-only
                rewards[list(cut)] += self.gamma * self._values(network, stack(list(cut.values())))
            if is_compiled:
                self._store(rollout_buffer, n_steps, actions, rewards, values, log_probs)
            else:
                tensors = torch.tensor(values), torch.tensor(log_probs)
                rollout_buffer.add(
                    self._last_obs, actions, rewards, self._last_episode_starts, *tensors
                )
            self._last_obs = new_obs
            self._last_episode_starts = dones

        values = self._values(network, new_obs)
        if is_compiled:
            self._estimate_advantages(rollout_buffer, values, dones)
        else:
            rollout_buffer.compute_returns_and_advantage(torch.tensor(values), dones)
        if all_masks:
            rollout_buffer.action_masks = rollout_buffer.swap_and_flatten(np.array(all_masks))
        if watched:
            n_steps = n_rollout_steps
            actions = actions if actions.ndim > 1 else actions[:, None]
            callback.update_locals(locals() | self._as_tensors(seen, values, log_probs))
        callback.on_rollout_end()
        return True

    def _network_for_rollout(self) -> tuple[Network | None, bool]:
        """The network to act with, if we have one, and whether it is compiled."""
        binding = self._recent_binding()
        if not binding.is_compiled and self.policy.training:
            self.policy.set_training_mode(False)
        return binding.actor, binding.is_compiled

    def _act(
        self, network: Network | None, masks: Array, noise: Array
    ) -> tuple[Array, Array, Array]:
        """Actions for the last observations, those observations' values, and log-probabilities."""
        if network is not None:
            outputs = network.infer(self._last_obs)
            actions, log_probs = self._distribution.sample(outputs, masks, noise)
            return actions, outputs[:, -1], log_probs
        with torch.no_grad():
            chosen, values, chances = self.policy(obs_as_tensor(self._last_obs, self.device))
        return chosen.cpu().numpy(), values.cpu().numpy().ravel(), chances.cpu().numpy()

    def _values(self, network: Network | None, observations: Observations) -> Array:
        if network is not None:
            return network.infer(observations)[:, -1].copy()
        with torch.no_grad():
            values = self.policy.predict_values(obs_as_tensor(observations, self.device))
        return values.cpu().numpy().ravel()

    def _as_tensors(
        self, observations: Observations, values: Array, log_probs: Array
    ) -> dict[str, object]:
        """The local variables that SB3 shows to callbacks as tensors."""
        return {
            "obs_tensor": obs_as_tensor(observations, self.device),
            "values": torch.from_numpy(values[:, None]),
            "log_probs": torch.from_numpy(log_probs),
        }

    def _store(
        self,
        buffer: Any,
        row: int,
        actions: Array,
        rewards: Array,
        values: Array,
        log_probs: Array,
    ) -> None:
        last = self._last_obs
        if isinstance(last, dict):
            for key, part in last.items():
                buffer.observations[key][row] = part.reshape(len(actions), *buffer.obs_shape[key])
        else:
            buffer.observations[row] = last if last.ndim > 1 else last[:, None]
        buffer.actions[row] = actions.reshape(len(actions), -1)
        buffer.rewards[row] = rewards
        buffer.episode_starts[row] = self._last_episode_starts
        buffer.values[row] = values
        buffer.log_probs[row] = log_probs
        buffer.pos = row + 1
        buffer.full = buffer.pos == buffer.buffer_size

    @staticmethod
    def _estimate_advantages(buffer: RolloutBuffer, last_values: Array, dones: Array) -> None:
        buffer.advantages = policy_gradient.generalized_advantages(
            buffer.rewards,
            buffer.values,
            buffer.episode_starts,
            last_values,
            dones,
            float(buffer.gamma),
            float(buffer.gae_lambda),
        )
        buffer.returns = buffer.advantages + buffer.values

    def _rollout(self) -> Rollout:
        buffer: Any = self.rollout_buffer
        assert buffer.full, "The rollout buffer is not full."
        flatten = (lambda rows: rows) if buffer.generator_ready else buffer.swap_and_flatten
        stored = buffer.observations
        columns = buffer.values, buffer.log_probs, buffer.advantages, buffer.returns
        targets = np.array(columns, np.float32).T.copy().reshape(-1, len(columns))
        return Rollout(
            {key: flatten(stored[key]) for key in stored}
            if isinstance(stored, dict)
            else flatten(stored),
            np.ascontiguousarray(flatten(buffer.actions), np.float32),
            buffer.action_masks if self.use_masks else NO_MASKS,
            targets,
        )

    def _finish_update(self, rollout: Rollout, **losses: float) -> None:
        losses["explained_variance"] = policy_gradient.explained_variance(rollout.targets)
        if isinstance(self.action_space, spaces.Box):
            losses["std"] = float(np.exp(self.policy.log_std.detach().numpy()).mean())
        for name, value in losses.items():
            self.logger.record(f"train/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self._end_training()
