"""REINFORCE (Williams 1992): θ += α·(G − b(s))·∇ log π(a | s), from whole episodes."""

from collections.abc import Callable

import numpy as np
import torch
from pydantic import Field

from rlsuite.agents.classical import base
from rlsuite.core.kernels import Array
from rlsuite.networks.compiled.layers import Tower


class Settings(base.Settings):
    baseline: bool = True
    """Whether b(s) is a learned V(s), or 0."""
    longest_episode: int = Field(default=10_000, ge=1)
    """An episode that never ends is cut off here."""


class Reinforce(base.PolicyLearner):
    """An update learns from one episode of each copy of the env."""

    Settings = Settings

    def _value_tower(self) -> Tower:
        zero = torch.nn.Parameter(torch.zeros(1))
        return super()._value_tower() if self.settings.baseline else zero

    def _episodes(self) -> tuple[base.Step, Array]:
        """The steps, in arrays [T, N, ...], and which belong to each copy's first episode."""
        steps: list[base.Step] = []
        live = [np.ones(self.env.num_envs, bool)]
        while live[-1].any() and len(steps) < self.settings.longest_episode:
            steps.append(self.step())
            live.append(live[-1] & ~steps[-1].dones)
        if not steps[-1].dones.all():
            self.restart()
        return base.Step._make(map(np.array, zip(*steps, strict=True))), np.array(live[:-1])

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        while self.steps < total_steps:
            between_updates()
            steps, live = self._episodes()
            tails = np.zeros(live.shape, np.float32)
            gamma = self.settings.gamma
            returns = base.discounted_returns(steps.rewards, steps.dones, tails, gamma)[live]
            advantages = returns - steps.outputs[live, -1]
            targets = returns if self.settings.baseline else None
            progress = self.steps / total_steps
            self.improve(steps.inputs[live], steps.actions[live], advantages, targets, progress)
            self.steps += len(returns)
