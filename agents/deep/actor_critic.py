"""The networks of A2C and the three kinds of PPO, and how they act."""

from functools import partial
from typing import Any, ClassVar

import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.distributions import make_proba_distribution
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from stable_baselines3.common.type_aliases import PyTorchObs

from rlsuite.agents.batches import Observations, as_masks
from rlsuite.agents.deep import stock
from rlsuite.agents.deep.accelerated import Accelerated
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.state_dependent import StateDependentNetwork, require_stock_noise
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.agents.deep.trunks import trunk_of
from rlsuite.agents.losses.distributions import (
    Distribution,
    StateDependentGaussian,
    distribution_for,
)
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, NotCompilableError, Optimizer
from rlsuite.networks.autograd import TorchNetwork, TorchOptimizer
from rlsuite.networks.compiled.layers import Tower
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters

# The methods of a policy that a masked distribution of ours takes the place of.
_MASKING_REPLACES = (
    *("forward", "evaluate_actions", "get_distribution", "_get_action_dist_from_latent"),
    *("predict_values", "predict", "_predict"),
)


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
    _stock_policies: ClassVar[tuple[type, ...]] = (ActorCriticPolicy, MultiInputActorCriticPolicy)
    _stock_buffers: ClassVar[tuple[type, ...]] = (RolloutBuffer, DictRolloutBuffer)

    def _setup_model(self) -> None:
        super()._setup_model()
        if self.use_masks:
            self._check_maskable()

    def _choose_path(self) -> tuple[tuple[Network, Optimizer] | None, str]:
        self._distribution = self._new_distribution()
        return super()._choose_path()

    def _new_distribution(self) -> Distribution:
        if self.use_sde and isinstance(self.action_space, spaces.Box):
            return StateDependentGaussian(self.action_space, self.policy.squash_output)
        return distribution_for(self.action_space)

    def _check_maskable(self) -> None:
        if isinstance(self.action_space, spaces.Box):
            raise InputError(
                "Masks need Discrete, MultiDiscrete or MultiBinary actions, "
                f"not {self.action_space}."
            )

    def _helpers(self) -> list[object]:
        noise = getattr(self.policy, "action_dist", None)
        parts = self.rollout_buffer, noise, getattr(noise, "bijector", None)
        return [part for part in parts if part is not None]

    def _require_stock_distribution(self) -> None:
        own = self.policy.action_dist
        if self.use_sde:
            require_stock_noise(own, squashes=self.policy.squash_output, learns_features=False)
        else:
            require_exactly(own, type(make_proba_distribution(self.action_space)))
        stock.require_no_overrides(own)

    def _require_stock_parts(self) -> None:
        require_exactly(self.policy, *self._stock_policies)
        require_exactly(self.rollout_buffer, *self._stock_buffers)
        self._require_stock_distribution()
        require_exactly(self.policy.mlp_extractor, MlpExtractor)

    def _compile(self) -> tuple[Network, Optimizer]:
        policy, space = self.policy, self.observation_space
        trunks = {  # first, so that a reason names the extractor
            child: trunk_of(child, space)
            for name, child in policy.named_children()
            if name.endswith("features_extractor")
        }
        self._require_stock_parts()
        if policy.share_features_extractor:
            for_actor = for_critic = trunks[policy.features_extractor]
        else:
            for_actor = trunks[policy.pi_features_extractor]
            for_critic = trunks[policy.vf_features_extractor]
        features = Features(policy.observation_space, policy.normalize_images)
        hidden = [*for_actor, policy.mlp_extractor.policy_net]
        critic = [*for_critic, policy.mlp_extractor.value_net, policy.value_net]
        network = self._compile_actor(FlatParameters(policy), hidden, [critic], features)
        network.require_shape(features.width, self._distribution.columns + 1)
        return network, FlatOptimizer(network.parameters, policy.optimizer)

    def _compile_actor(
        self,
        parameters: FlatParameters,
        hidden: list[torch.nn.Module],
        others: list[Tower],
        features: Features | None,
    ) -> CompiledNetwork | StateDependentNetwork:
        """The `hidden` layers and what the distribution reads of them, and then `others`."""
        policy: Any = self.policy
        if self.use_sde:
            noise = policy.log_std, policy.action_dist
            return StateDependentNetwork(
                parameters, hidden, policy.action_net, others, features, *noise
            )
        towers: list[Tower] = [[*hidden, policy.action_net]]
        if isinstance(self.action_space, spaces.Box):
            towers.append(policy.log_std)
        return CompiledNetwork(parameters, towers + others, features)

    def _wrap_torch(self) -> tuple[Network, Optimizer] | None:
        if not self.use_masks:
            return None
        if type(self.rollout_buffer) not in self._stock_buffers:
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
            return self._torch_network()
        except NotCompilableError as reason:
            raise InputError(f"Masks do not work with this policy, because {reason}.") from None

    def _torch_network(self) -> Network:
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
        if (network := self._network_for_predict(action_masks)) is None:
            return super().predict(observation, state, episode_start, deterministic)
        batch, vectorized = self._as_batch(observation)
        actions = self._choose(network.infer(batch), action_masks, deterministic)
        return actions if vectorized else actions.squeeze(axis=0), state

    def _network_for_predict(self, masks: Array | None) -> Network | None:
        """None where the policy's own method will do."""
        network = self._bind(acting_only=True).actor
        if masks is None:
            return network
        self._check_maskable()
        return network or self._maskable_network()

    def _choose(self, outputs: Array, given_masks: Array | None, deterministic: bool) -> Array:
        distribution = self._distribution
        masks = as_masks(given_masks, len(outputs), distribution.width)
        if deterministic:
            return distribution.for_env(distribution.mode(outputs, masks))
        [noise] = distribution.noise(1, len(outputs), torch.default_generator)
        return distribution.for_env(distribution.sample(outputs, masks, noise)[0])
