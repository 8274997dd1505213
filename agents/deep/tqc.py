"""Truncated quantile critics (Kuznetsov et al. 2020): SAC with critics that learn quantiles."""

import sb3_contrib
from sb3_contrib.tqc import policies

from rlsuite.agents.deep.continuous import Critics
from rlsuite.agents.deep.sac import SoftActorCritic
from rlsuite.agents.losses.quantiles import truncated_critic_delta
from rlsuite.agents.losses.temporal_difference import mean_value_delta
from rlsuite.agents.replay.buffers import Batch
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array


class TQC(SoftActorCritic, sb3_contrib.TQC):
    """sb3-contrib's TQC, compiled for MLP policies on a CPU."""

    _policies = policies

    def _own_critics(self) -> Critics:
        return self._compile_critics(policies.Critic, getattr(self.critic, "n_quantiles", 1))

    def _critic_delta(self, q: Array, batch: Batch, next_q: Array) -> tuple[Array, float]:
        critics, total = len(self.critic.q_networks), q.shape[1]
        kept = min(total - critics * self.top_quantiles_to_drop_per_net, total)
        if kept < 1:
            raise InputError("top_quantiles_to_drop_per_net must be less than n_quantiles.")
        return truncated_critic_delta(
            q, batch.rewards, batch.discounts, self._gamma(), next_q, critics, kept
        )

    def _value_delta(self, q: Array) -> tuple[Array, float]:
        return mean_value_delta(q)
