"""Advantage actor-critic (Mnih et al. 2016)."""

from typing import Any

import stable_baselines3 as sb3

from rlsuite.agents.deep.accelerated import extends
from rlsuite.agents.deep.on_policy import RolloutLearner
from rlsuite.agents.losses.policy_gradient import OFF, actor_critic_delta
from rlsuite.networks import update


class A2C(RolloutLearner, sb3.A2C):
    """SB3's A2C, compiled for MLP policies on a CPU.

    Args:
        use_masks: Choose only among the actions that the env's `action_masks()` allows.
    """

    @extends(sb3.A2C.__init__)
    def __init__(self, *args: Any, use_masks: bool = False, **kwargs: Any) -> None:
        self.use_masks = use_masks
        super().__init__(*args, **kwargs)

    def train(self) -> None:
        if (networks := self._networks()) is None:
            super().train()
            return
        network, optimizer = networks
        self._update_learning_rate(self.policy.optimizer)
        rollout = self._rollout()
        outputs, tape = network.forward(rollout.observations)
        delta, (policy_loss, value_loss, entropy_loss, _, _) = actor_critic_delta(
            outputs,
            self._distribution.evaluate(outputs, rollout.masks, rollout.actions),
            rollout.targets,
            bool(self.normalize_advantage),
            OFF,
            OFF,
            float(self.ent_coef),
            float(self.vf_coef),
        )
        update(network, optimizer, tape, delta, self.max_grad_norm)
        self._n_updates += 1
        self._finish_update(
            rollout, policy_loss=policy_loss, value_loss=value_loss, entropy_loss=entropy_loss
        )
