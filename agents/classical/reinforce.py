"""REINFORCE (Williams 1992): θ += α·(G − b(s))·∇ log π(a | s), from whole episodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pydantic import Field

from rlsuite.agents.classical import base
from rlsuite.agents.classical.returns import discounted_returns


class Settings(base.Settings):
    baseline: bool = True
    """Whether b(s) is a learned V(s), or 0."""
    longest_episode: int = Field(default=10_000, ge=1)
    """An episode that never ends is cut off here."""


class Reinforce(base.PolicyLearner):
    """An update learns from one episode of each copy of the env."""

    Settings = Settings

    def _value_tower(self) -> Any:
        zero = torch.nn.Parameter(torch.zeros(1))
        return super()._value_tower() if self.settings.baseline else zero

    def _episodes(self) -> tuple[list[base.Step], Any]:
        """The steps, and which of them [T, N] belong to each copy's first episode."""
        steps: list[base.Step] = []
        live = [np.ones(self.env.num_envs, bool)]
        while live[-1].any() and len(steps) < self.settings.longest_episode:
            steps.append(self.step())
            live.append(live[-1] & ~steps[-1].dones)
        if not steps[-1].dones.all():
            self.restart()
        return steps, np.array(live[:-1])

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        while self.steps < total_steps:
            between_updates()
            steps, live = self._episodes()
            returns = discounted_returns(
                steps, np.zeros(live.shape, np.float32), self.settings.gamma
            )[live]
            inputs, actions, outputs = (
                np.array(each)[live] for each in [*zip(*steps, strict=True)][:3]
            )
            targets = returns if self.settings.baseline else None
            self.improve(
                inputs, actions, returns - outputs[:, -1], targets, self.steps / total_steps
            )
            self.steps += len(returns)
