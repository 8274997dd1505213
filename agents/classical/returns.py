"""Discounted returns along a stretch of steps."""

from collections.abc import Sequence

import numpy as np

from rlsuite.agents.classical.base import Step
from rlsuite.agents.losses.policy_gradient import generalized_advantages
from rlsuite.core.kernels import Array


def discounted_returns(steps: Sequence[Step], tails: Array, gamma: float) -> Array:
    """[T, N]: Gₜ = rₜ + γ·Gₜ₊₁. Where an episode or the stretch stops, Gₜ₊₁ is `tails` [T, N]."""
    rewards, stops = np.array([each.rewards for each in steps]), np.array([e.dones for e in steps])
    stops[-1] = True
    paid, starts = rewards + np.float32(gamma) * tails * stops, np.roll(stops, 1, axis=0)
    nothing = np.zeros_like(paid)
    return generalized_advantages(
        paid, nothing, starts.astype(np.float32), nothing[0], stops[-1], gamma, 1.0
    )
