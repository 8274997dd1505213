"""A policy's discounted value by simulation, in a POMDP that never ends. Needs no torch.

Play has to stop somewhere. What any policy can earn after that lies between the worst and the best
values of the fully observed model, so the interval takes in both.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlsuite.agents.planning import value_iteration
from rlsuite.core.kernels import Array
from rlsuite.envs.pomdp.model import Pomdp
from rlsuite.envs.pomdp.vector import PomdpVectorEnv
from rlsuite.training.report.results import interval

MOST_STEPS = 200_000
QUICK_STEPS = 5000

_NEGLIGIBLE = 1e-4
_CHECK_EVERY = 16
_FEWEST_EPISODES = 30

Policy = Callable[[Array], Array]


class ValueRange(NamedTuple):
    """[S] each: no policy earns less than `worst` from a state, or more than `best`."""

    worst: Array
    best: Array
    error: float
    """What the planner may have got wrong in either."""


class Returns(NamedTuple):
    """[N] each: the episodes' returns, with the unplayed rest estimated, at worst and at best."""

    estimated: Array
    lowest: Array
    highest: Array


def horizon(gamma: float) -> int:
    """The steps after which the discount is negligible."""
    return math.ceil(math.log(_NEGLIGIBLE) / math.log(gamma)) if gamma else 1


def affordable_episodes(usual: int, gamma: float) -> int:
    """Fewer than `usual` where a discount near 1 makes each one long."""
    share = min(QUICK_STEPS / min(horizon(gamma), MOST_STEPS), 1)
    return max(int(usual * share), _FEWEST_EPISODES)


class Simulator:
    """Measures policies on one model, at a discount below 1."""

    def __init__(self, model: Pomdp, gamma: float) -> None:
        self._model, self._gamma = model, gamma
        observed = model.fully_observed()
        best = value_iteration(observed, gamma)
        worst = value_iteration(replace(observed, rewards=-observed.rewards), gamma)
        error = max(best.error_bound or 0, worst.error_bound or 0)
        self._range = ValueRange(-worst.values, best.values, error)

    def play(self, env: PomdpVectorEnv, act: Policy, seed: int, most_steps: int) -> Returns:
        """An episode in each copy, until the rest is negligible beside what has been earned."""
        gamma, (worst, best, error) = self._gamma, self._range
        observations = env.reset(seed=seed)[0]
        totals, recent = np.zeros(env.num_envs), np.zeros(env.num_envs)
        discount = 1.0
        for step in range(most_steps):
            if step % _CHECK_EVERY == 0:
                unsure = discount * env.expectation(best - worst).mean()
                if unsure <= _NEGLIGIBLE * np.abs(totals).mean() + 2 * error:
                    break
            observations, rewards, *_ = env.step(act(observations))
            totals += discount * rewards
            discount *= gamma
            # A mean that weighs a step by about the cube of its number, and so forgets the start.
            recent += (rewards - recent) * 4 / (step + 4)
        low, high = env.expectation(worst), env.expectation(best)
        rest = np.minimum(np.maximum(recent / (1 - gamma), low), high)
        return Returns(
            estimated=totals + discount * rest,
            lowest=totals + discount * low - error,
            highest=totals + discount * high + error,
        )

    def value(
        self, env: PomdpVectorEnv, act: Policy, seed: int, greedy: bool
    ) -> tuple[float, list[float]]:
        """The value at the start, and its 95% interval."""
        returns = self.play(env, act, seed, MOST_STEPS)
        low, high = interval(returns.lowest)[0], interval(returns.highest)[1]
        is_unanimous = np.ptp(returns.estimated) <= _NEGLIGIBLE * np.abs(returns.estimated).max()
        if is_unanimous and not (greedy and self._model.is_deterministic):
            # Equal returns do not rule out an event too rare for them to have met. The bound on its
            # chance is Clopper and Pearson's, for none in N.
            chance = 1 - 0.025 ** (1 / env.num_envs)
            low += chance * min(self._range.worst.min() - low, 0)
            high += chance * max(self._range.best.max() - high, 0)
        return float(returns.estimated.mean()), [float(low), float(high)]
