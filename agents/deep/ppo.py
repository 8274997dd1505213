"""Proximal policy optimization (Schulman et al. 2017)."""

from typing import Any

import numpy as np
import stable_baselines3 as sb3

from rlsuite.agents.batches import take_rows
from rlsuite.agents.deep.accelerated import extends
from rlsuite.agents.deep.on_policy import Rollout, RolloutLearner
from rlsuite.agents.losses.policy_gradient import OFF, Losses, actor_critic_delta
from rlsuite.core.kernels import Array
from rlsuite.networks import Inputs, Network, Optimizer, update


class ProximalLearner(RolloutLearner):
    """The clipped update, for SB3's PPO and for sb3-contrib's two, which do not descend from it."""

    batch_size: Any
    n_epochs: int
    clip_range: Any
    clip_range_vf: Any
    normalize_advantage: bool
    target_kl: float | None

    def _order(self, count: int) -> Array:
        """That of the rollout's rows in one epoch."""
        return np.random.permutation(count)

    def _inputs(self, network: Network, rollout: Rollout, rows: Array) -> Inputs:
        return take_rows(rollout.observations, rows)

    def train(self) -> None:
        if (networks := self._networks()) is None:
            super().train()
            return
        self._update_learning_rate(self.policy.optimizer)
        schedules: dict[str, Any] = {"clip_range": self.clip_range}
        if self.clip_range_vf:
            schedules["clip_range_vf"] = self.clip_range_vf
        ranges = {name: at(self._current_progress_remaining) for name, at in schedules.items()}
        rollout = self._rollout()
        history: list[Losses] = []
        for epoch in range(1, self.n_epochs + 1):
            losses, strayed = self._train_epoch(*networks, rollout, **ranges)
            history += losses
            self._n_updates += 1
            if strayed is not None:
                if self.verbose >= 1:
                    self.logger.info(f"Stopping after epoch {epoch}: KL reached {strayed:.2f}")
                break

        policy_loss, value_loss, entropy_loss, kl, clipped = np.array(history).T
        self._finish_update(
            rollout,
            policy_gradient_loss=policy_loss.mean(),
            value_loss=value_loss.mean(),
            entropy_loss=entropy_loss.mean(),
            approx_kl=sum(kl[-len(losses) :].tolist()) / len(losses),
            clip_fraction=clipped.mean(),
            loss=policy_loss[-1] + self.ent_coef * entropy_loss[-1] + self.vf_coef * value_loss[-1],
            **ranges,
        )

    def _train_epoch(
        self,
        network: Network,
        optimizer: Optimizer,
        rollout: Rollout,
        clip_range: float,
        clip_range_vf: float = OFF,
    ) -> tuple[list[Losses], float | None]:
        """One shuffled pass. Returns each minibatch's losses, and any KL that ended it early."""
        order = self._order(len(rollout.targets))
        actions = rollout.actions.take(order, axis=0)
        targets = rollout.targets.take(order, axis=0)
        masks = rollout.masks.take(order, axis=0) if len(rollout.masks) else rollout.masks
        settings = bool(self.normalize_advantage), clip_range, clip_range_vf
        coefficients = float(self.ent_coef), float(self.vf_coef)
        history = []
        size = self.batch_size or len(order)  # sb3-contrib takes None for the whole rollout
        for first in range(0, len(order), size):
            rows = slice(first, first + size)
            outputs, tape = network.forward(self._inputs(network, rollout, order[rows]))
            evaluation = self._distribution.evaluate(outputs, masks[rows], actions[rows])
            delta, losses = actor_critic_delta(
                outputs, evaluation, targets[rows], *settings, *coefficients
            )
            history.append(losses)
            _, _, _, kl, _ = losses
            if self.target_kl is not None and kl > 1.5 * self.target_kl:
                return history, kl
            update(network, optimizer, tape, delta, self.max_grad_norm)
        return history, None


class PPO(ProximalLearner, sb3.PPO):
    """SB3's PPO, compiled for MLP policies on a CPU.

    Args:
        use_masks: Choose only among the actions that the env's `action_masks()` allows.
    """

    @extends(sb3.PPO.__init__)
    def __init__(self, *args: Any, use_masks: bool = False, **kwargs: Any) -> None:
        self.use_masks = use_masks
        super().__init__(*args, **kwargs)
