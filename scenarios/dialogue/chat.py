"""Talking with a trained policy."""

import math

import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.core.errors import InputError
from rlsuite.scenarios.dialogue.yardstick import as_agent


class Conversation:
    """`turns` holds what both sides have said."""

    def __init__(self, learner: Learner, temperature: float = 0.0, seed: int | None = None) -> None:
        if not 0 <= temperature < math.inf:
            raise InputError(f"temperature: expected 0 or a positive number, not {temperature}.")
        self._agent, self._random = as_agent(learner), np.random.default_rng(seed)
        self._decoding = self._agent.decoding(greedy=True)._replace(temperature=temperature)
        self.turns: list[str] = []

    def say(self, text: str) -> str:
        """The policy's reply."""
        self.turns.append(text.encode(errors="replace").decode())
        self.turns += self._agent.policy.reply([self.turns], self._decoding, self._random)
        return self.turns[-1]

    def rewards(self) -> dict[str, float]:
        """The last reply's terms, and their weighted total."""
        reward_model = self._agent.simulator.reward_model
        terms = reward_model.terms([self.turns[:-1]], self.turns[-1:])
        return {
            name: float(each[0])
            for name, each in (terms | {"total": reward_model.total(terms)}).items()
        }
