"""The maths of value-based methods: targets, exploration, and the error δ.

`masks` is [N, A], or empty when every action is legal. `rewards` [N, n] holds up to n steps of
reward, padded with zeros; `discounts` [N] weighs the value after them, and is 0 past a termination.
"""

import math

import numpy as np

from rlsuite.core.kernels import Array, kernel, leaf_kernel


@leaf_kernel
def _best_action(q: Array, masks: Array, row: int) -> int:
    """The legal action of highest value, or −1 if none is legal."""
    best = -1
    for action in range(q.shape[1]):
        if (not len(masks) or masks[row, action]) and (best < 0 or q[row, action] > q[row, best]):
            best = action
    return best


@leaf_kernel
def n_step_target(
    rewards: Array, discounts: Array, gamma: float, row: int, next_value: float
) -> float:
    """r₀ + γ·r₁ + … + γⁿ·V(sₙ)."""
    total = 0.0
    for step in range(rewards.shape[1] - 1, -1, -1):
        total = rewards[row, step] + gamma * total
    return float(total + discounts[row] * next_value)


@kernel
def epsilon_greedy(q: Array, masks: Array, epsilon: float, draws: Array, per_row: bool) -> Array:
    """Actions [N]: the best, or with chance ε any legal one.

    `draws` [N, 2] is a uniform coin and die a row. Without `per_row`, all use the first coin.
    """
    actions = np.empty(len(q), np.int64)
    for row in range(len(q)):
        actions[row] = _best_action(q, masks, row)
        if actions[row] < 0:
            raise ValueError("An action mask allows no action.")
        if epsilon > 0 and draws[row if per_row else 0, 0] < epsilon:
            legal = 0
            for action in range(q.shape[1]):
                legal += not len(masks) or masks[row, action]
            skip = int(draws[row, 1] * legal)
            for action in range(q.shape[1]):
                if skip >= 0 and (not len(masks) or masks[row, action]):
                    actions[row] = action
                    skip -= 1
    return actions


@kernel
def q_learning_delta(
    q: Array, actions: Array, rewards: Array, discounts: Array, gamma: float,
    next_q: Array, chooser_q: Array, next_masks: Array, weights: Array, huber: bool,
) -> tuple[Array, Array, float]:  # fmt: skip
    """δ [N, A], the TD errors [N] and the loss of Q(s, a) → r + γ·next_q(s′, argmax chooser_q).

    With the online network as the chooser this is Double Q-learning (van Hasselt et al. 2016).
    `weights` [N] scale the rows, unless empty. A row whose next legal actions are unknown (none is
    marked) teaches nothing.
    """
    delta = np.zeros_like(q)
    errors = np.zeros(len(q))
    loss = 0.0
    for row in range(len(q)):
        if not 0 <= actions[row, 0] < q.shape[1]:
            raise ValueError("A stored action is outside the action space.")
        best = _best_action(chooser_q, next_masks, row)
        if best < 0 and discounts[row] > 0:
            continue
        target = n_step_target(rewards, discounts, gamma, row, next_q[row, best])
        errors[row] = error = q[row, actions[row, 0]] - target
        share = (weights[row] if len(weights) else 1.0) / len(q)
        if not huber:
            cost, slope = error * error, 2 * error
        elif abs(error) > 1:
            cost, slope = abs(error) - 0.5, math.copysign(1, error)
        else:
            cost, slope = 0.5 * error * error, error
        delta[row, actions[row, 0]] = share * slope
        loss += share * cost
    return delta, errors, loss


@kernel
def twin_critic_delta(
    q: Array, rewards: Array, discounts: Array, gamma: float, next_q: Array
) -> tuple[Array, float]:
    """δ [N, C] and the loss of C critics, each → r + γ·min next_q (Fujimoto et al. 2018)."""
    delta = np.empty_like(q)
    loss = 0.0
    for row in range(len(q)):
        least = next_q[row, 0]
        for critic in range(q.shape[1]):
            least = min(least, next_q[row, critic])
        target = n_step_target(rewards, discounts, gamma, row, least)
        for critic in range(q.shape[1]):
            error = q[row, critic] - target
            delta[row, critic] = 2 * error / len(q)
            loss += error * error / len(q)
    return delta, loss


@kernel
def least_value_delta(q: Array) -> tuple[Array, float]:
    """δ [N, C] and an actor's loss −mean min Q, where the minimum is over C critics."""
    delta = np.zeros_like(q)
    loss = 0.0
    for row in range(len(q)):
        least = 0
        for critic in range(q.shape[1]):
            least = critic if q[row, critic] < q[row, least] else least
        delta[row, least] = -1 / len(q)
        loss -= q[row, least] / len(q)
    return delta, loss


def mean_value_delta(q: Array) -> tuple[Array, float]:
    """δ and an actor's loss −mean Q, over all rows and columns."""
    return np.full_like(q, -1 / q.size), -float(q.sum()) / q.size
