"""Learning the quantiles of a return (Dabney et al. 2018), for QR-DQN and TQC.

`temporal_difference` describes the rewards and the discounts.
"""

import numpy as np

from rlsuite.agents.losses.temporal_difference import n_step_target
from rlsuite.core.kernels import Array, kernel, vector_kernel

_ZERO, _HALF, _ONE = np.array([0, 0.5, 1], np.float32)


@vector_kernel
def _regress(quantiles: Array, targets: Array, share: float, delta: Array) -> float:
    """The loss `share`·Σᵢ Σⱼ |τᵢ − [tⱼ < qᵢ]|·huber(tⱼ − qᵢ), for τᵢ = (i + ½)/Q. Fills its δ."""
    total = 0.0
    for index in range(len(quantiles)):
        quantile = quantiles[index]
        level = np.float32((index + 0.5) / len(quantiles))
        cost = pull = _ZERO
        for other in range(len(targets)):
            error = targets[other] - quantile
            slope = _ONE if error > _ONE else error
            slope = -_ONE if slope < -_ONE else slope
            weighted = slope * (_ONE - level if error < _ZERO else level)
            pull += weighted
            cost += weighted * (error - _HALF * slope)
        delta[index] = -share * pull
        total += share * cost
    return total


@kernel
def mean_values(outputs: Array, actions: int) -> Array:
    """[N, A]: each action's value, from outputs [N, Q·A] that go quantile by quantile."""
    quantiles = outputs.shape[1] // actions
    values = np.empty((len(outputs), actions), np.float32)
    for row in range(len(outputs)):
        for action in range(actions):
            total = 0.0
            for index in range(quantiles):
                total += outputs[row, index * actions + action]
            values[row, action] = total / quantiles
    return values


@kernel
def quantile_q_delta(
    outputs: Array, actions: Array, rewards: Array, discounts: Array, gamma: float,
    next_outputs: Array, next_values: Array,
) -> tuple[Array, float]:  # fmt: skip
    """δ [N, Q·A] and the loss of the taken action's quantiles → r + γ·the best next one's."""
    choices = next_values.shape[1]
    count = outputs.shape[1] // choices
    delta = np.zeros_like(outputs)
    own, targets = np.empty(count, np.float32), np.empty(count, np.float32)
    by_own = np.empty(count, np.float32)
    loss = 0.0
    for row in range(len(outputs)):
        taken, best = actions[row, 0], np.argmax(next_values[row])
        if not 0 <= taken < choices:
            raise ValueError("A stored action is outside the action space.")
        earned = n_step_target(rewards, discounts, gamma, row, 0.0)
        for index in range(count):
            own[index] = outputs[row, index * choices + taken]
            targets[index] = earned + discounts[row] * next_outputs[row, index * choices + best]
        loss += _regress(own, targets, 1 / (len(outputs) * count), by_own)
        for index in range(count):
            delta[row, index * choices + taken] = by_own[index]
    return delta, loss


@kernel
def truncated_critic_delta(
    q: Array, rewards: Array, discounts: Array, gamma: float, next_q: Array, critics: int, kept: int
) -> tuple[Array, float]:
    """δ [N, C·Q] and the loss of C critics → r + γ·the lowest `kept` of all their next quantiles.

    This is TQC's target (Kuznetsov et al. 2020).
    """
    rows, total = q.shape
    count = total // critics
    delta = np.empty_like(q)
    targets = np.empty(total, np.float32)
    loss = 0.0
    for row in range(rows):
        earned = n_step_target(rewards, discounts, gamma, row, 0.0)
        for index in range(total):
            targets[index] = earned + discounts[row] * next_q[row, index]
        for last in range(total - 1, kept - 1, -1):  # few are dropped, so this beats a sort
            targets[np.argmax(targets[: last + 1])] = targets[last]
        for first in range(0, total, count):
            own = slice(first, first + count)
            loss += _regress(q[row][own], targets[:kept], 1 / (q.size * kept), delta[row][own])
    return delta, loss
