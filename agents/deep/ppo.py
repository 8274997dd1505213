"""Proximal policy optimization (Schulman et al. 2017)."""

from typing import Any

import numpy as np
import stable_baselines3 as sb3

from rlsuite.agents.batches import take_rows
from rlsuite.agents.deep.accelerated import extends
from rlsuite.agents.deep.on_policy import ActorCritic, Rollout
from rlsuite.agents.losses.policy_gradient import OFF, actor_critic_delta
from rlsuite.networks import Network


class PPO(ActorCritic, sb3.PPO):
    """SB3's PPO, compiled for MLP policies on a CPU.

    Args:
        use_masks: Choose only among the actions that the env's `action_masks()` allows.
    """

    @extends(sb3.PPO.__init__)
    def __init__(self, *args: Any, use_masks: bool = False, **kwargs: Any) -> None:
        self.use_masks = use_masks
        super().__init__(*args, **kwargs)

    def train(self) -> None:
        if (networks := self._networks()) is None:
            super().train()
            return
        self._update_learning_rate(self.policy.optimizer)
        schedules: dict[str, Any] = {"clip_range": self.clip_range}
        schedules |= {"clip_range_vf": self.clip_range_vf} if self.clip_range_vf else {}
        ranges = {name: at(self._current_progress_remaining) for name, at in schedules.items()}
        rollout, epochs = self._rollout(), []
        for _ in range(self.n_epochs):
            epochs.append(self._train_epoch(networks[0], rollout, **ranges))
            self._n_updates += 1
            if self._strayed(kl := epochs[-1][-1][3]):
                if self.verbose >= 1:
                    self.logger.info(f"Stopping after epoch {len(epochs)}: KL reached {kl:.2f}")
                break

        policy_loss, value_loss, entropy_loss, _, clipped = np.concatenate(epochs).T
        self._finish_update(
            rollout,
            policy_gradient_loss=policy_loss.mean(),
            value_loss=value_loss.mean(),
            entropy_loss=entropy_loss.mean(),
            approx_kl=sum(losses[3] for losses in epochs[-1]) / len(epochs[-1]),
            clip_fraction=clipped.mean(),
            loss=policy_loss[-1] + self.ent_coef * entropy_loss[-1] + self.vf_coef * value_loss[-1],
            **ranges,
        )

    def _strayed(self, kl: float) -> bool:
        return self.target_kl is not None and kl > 1.5 * self.target_kl

    def _train_epoch(
        self, network: Network, rollout: Rollout, clip_range: float, clip_range_vf: float = OFF
    ) -> list[tuple[float, ...]]:
        """One shuffled pass, or less if the policy strays. Returns each minibatch's losses."""
        order, history = np.random.permutation(len(rollout.targets)), []
        gaussian = self._head.is_gaussian
        settings = gaussian, bool(self.normalize_advantage), clip_range, clip_range_vf
        coefficients = float(self.ent_coef), float(self.vf_coef)
        for first in range(0, len(order), self.batch_size):
            rows = order[first : first + self.batch_size]
            delta, losses = actor_critic_delta(
                network.forward(take_rows(rollout.observations, rows)),
                rollout.actions.take(rows, axis=0),
                rollout.masks.take(rows, axis=0) if self.use_masks else rollout.masks,
                rollout.targets.take(rows, axis=0),
                *settings,
                *coefficients,
                self._head.bounds,
            )
            history.append(losses)
            if self._strayed(losses[3]):
                break
            network.update(delta, self.max_grad_norm)
        return list(history)
