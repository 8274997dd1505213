"""One-step actor-critic with a critic of Q (Sutton et al. 2000).

critic:  w += β·(r + γ·Q̄(s′) − Q(s, a))·∇Q(s, a)
actor:   θ += α·(Q(s, a) − Q̄(s))·∇ log π(a | s)

Q̄(s) is Σ π(a | s)·Q(s, a), or for a Gaussian policy Q(s, its mean). Taking it from Q(s, a) leaves
the expected update as it is, and removes most of its noise.
"""

from collections.abc import Callable

import numpy as np
import torch
from pydantic import Field

from rlsuite.agents.classical import base
from rlsuite.agents.schedules import Linear, Schedule
from rlsuite.core.kernels import Array
from rlsuite.networks.compiled.layers import Tower


class Settings(base.Settings):
    learning_rate: Schedule = Linear(start=3e-4, end=0)
    critic_speed: float = Field(default=10.0, gt=0)
    """β / α. The critic must keep ahead of the actor."""
    ent_coef: float = Field(default=0.01, ge=0)


class QActorCritic(base.PolicyLearner):
    """The critic has an output for each discrete action. It takes a continuous one as input."""

    Settings = Settings

    def _value_tower(self) -> Tower:
        return torch.nn.Parameter(torch.zeros(1))

    def _build(self) -> dict[str, base.TrainableNetwork]:
        inputs, outputs = self.encoder.width, self.actions.width
        if self.actions.is_gaussian:
            inputs, outputs = inputs + outputs, 1
        critic = base.perceptron([inputs, *self.settings.net_arch, outputs])
        features = None if self.actions.is_gaussian else self.encoder.features
        return super()._build() | {"critic": base.TrainableNetwork({"q": critic}, features)}

    def _with_actions(self, inputs: Array, actions: Array) -> Array:
        if not self.actions.is_gaussian:
            return inputs
        flat = self.encoder.features(inputs) if self.encoder.features else inputs
        taken = self.actions.for_env(actions).reshape(len(flat), -1)
        return np.hstack([flat, taken], dtype=np.float32)

    def _expected_q(self, inputs: Array, outputs: Array) -> Array:
        """Q̄, where the policy's network gives `outputs`."""
        own = outputs[:, : self.actions.width]
        q = self.parts["critic"].network.infer(self._with_actions(inputs, own))
        if self.actions.is_gaussian:
            return q[:, 0]
        return np.asarray((self.actions.probabilities(outputs) * q).sum(axis=1))

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        critic = self.parts["critic"]
        rows = np.arange(self.env.num_envs)
        while self.steps < total_steps:
            between_updates()
            step = self.step()
            progress = self.steps / total_steps
            ahead = self._expected_q(step.after, self.policy.network.infer(step.after))
            targets = step.rewards + self.settings.gamma * ahead * ~step.terminated
            q, tape = critic.network.forward(self._with_actions(step.inputs, step.actions))
            taken = rows, 0 if self.actions.is_gaussian else step.actions
            advantages = q[taken] - self._expected_q(step.inputs, step.outputs)
            delta = np.zeros_like(q)
            delta[taken] = (q[taken] - targets) / len(rows)
            self.descend(critic, tape, delta, progress, self.settings.critic_speed)
            self.improve(step.inputs, step.actions, advantages, None, progress)
            self.steps += len(rows)
