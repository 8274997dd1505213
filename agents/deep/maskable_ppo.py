"""PPO that keeps to action masks (Huang and Ontañón 2022), with sb3-contrib's policies."""

from typing import Any

import sb3_contrib
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable import buffers, policies
from sb3_contrib.common.maskable.distributions import make_masked_proba_distribution
from sb3_contrib.common.maskable.utils import is_masking_supported
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.batches import Observations, choice_sizes
from rlsuite.agents.deep import stock
from rlsuite.agents.deep.ppo import ProximalLearner
from rlsuite.agents.losses.distributions import Categorical, Distribution, MultiCategorical
from rlsuite.core.kernels import Array


class MaskablePPO(ProximalLearner, sb3_contrib.MaskablePPO):
    """sb3-contrib's MaskablePPO, compiled for MLP policies on a CPU."""

    _stock_policies = (
        policies.MaskableActorCriticPolicy,
        policies.MaskableMultiInputActorCriticPolicy,
    )
    _stock_buffers = (buffers.MaskableRolloutBuffer, buffers.MaskableDictRolloutBuffer)

    def _new_distribution(self) -> Distribution:
        """A bit has two logits here. Where a mask allows nothing, the parent picks at random."""
        kind = Categorical if isinstance(self.action_space, spaces.Discrete) else MultiCategorical
        return kind(choice_sizes(self.action_space), allows_empty_masks=True)

    def _require_stock_distribution(self) -> None:
        usual = make_masked_proba_distribution(self.action_space)
        stock.require_exactly(self.policy.action_dist, type(usual))

    def _keeps_masks(self) -> bool:
        return True

    def predict(
        self,
        observation: Observations,
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        is_compiled = self._bind(acting_only=True).is_compiled
        predict = (ProximalLearner if is_compiled else sb3_contrib.MaskablePPO).predict
        return predict(self, observation, state, episode_start, deterministic, action_masks)

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        arguments = env, callback, rollout_buffer, n_rollout_steps, use_masking
        lacks_masks = use_masking and not is_masking_supported(env)  # which the parent refuses
        if lacks_masks or self._recent_binding().networks is None:
            return sb3_contrib.MaskablePPO.collect_rollouts(self, *arguments)
        return self._collect(*arguments)

    def _call_policy(self, seen: PyTorchObs, masks: Array) -> tuple[torch.Tensor, ...]:
        return tuple(self.policy(seen, action_masks=masks if len(masks) else None))

    def _more_for_buffer(self, masks: Array) -> dict[str, object]:
        return {"action_masks": masks if len(masks) else None}
