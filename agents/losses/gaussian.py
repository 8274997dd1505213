"""Gaussians in D independent dimensions, plain or squashed by tanh.

`outputs` [N, 2·D or more] has the means and then the log standard deviations. Those may differ from
row to row. Further columns are ignored. `normal` [N, D] has standard normal numbers.
"""

import math

import numpy as np

from rlsuite.agents.losses.policy_gradient import ENTROPY, LOG_PROB, Evaluation
from rlsuite.core.kernels import Array, kernel, leaf_kernel

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_ONE = np.float32(1)
_LEAST_SLOPE = np.float32(1e-6)  # of tanh, as in SB3

INSIDE = _ONE - np.finfo(np.float32).eps
"""A squashed action is held within this before its tanh is undone."""


@leaf_kernel
def _log_prob(outputs: Array, actions: Array, row: int) -> float:
    size = actions.shape[1]
    log_prob = 0.0
    for axis in range(size):
        log_std = outputs[row, size + axis]
        z = (actions[row, axis] - outputs[row, axis]) * math.exp(-log_std)
        log_prob -= 0.5 * z * z + log_std + _HALF_LOG_2PI
    return log_prob


@kernel
def sample(outputs: Array, normal: Array) -> tuple[Array, Array]:
    """Actions μ + σ·normal [N, D], and their log-probabilities."""
    rows, size = normal.shape
    actions = np.empty((rows, size), np.float32)
    log_probs = np.empty(rows, np.float32)
    for row in range(rows):
        for axis in range(size):
            spread = math.exp(outputs[row, size + axis])
            actions[row, axis] = outputs[row, axis] + spread * normal[row, axis]
        log_probs[row] = _log_prob(outputs, actions, row)
        if not math.isfinite(log_probs[row]):
            raise FloatingPointError("The policy's output is not finite.")
    return actions, log_probs


@kernel
def evaluate(outputs: Array, actions: Array) -> Evaluation:
    """With z = (a − μ)/σ: ∂log π/∂μ = z/σ, ∂log π/∂log σ = z² − 1, and ∂H/∂log σ = 1."""
    rows, size = actions.shape
    values = np.zeros((2, rows))
    deltas = np.zeros((2, rows, 2 * size))
    for row in range(rows):
        values[LOG_PROB, row] = _log_prob(outputs, actions, row)
        for axis in range(size):
            precision = math.exp(-outputs[row, size + axis])
            z = (actions[row, axis] - outputs[row, axis]) * precision
            values[ENTROPY, row] += 0.5 + _HALF_LOG_2PI + outputs[row, size + axis]
            deltas[LOG_PROB, row, axis] = np.float64(z) * precision
            deltas[LOG_PROB, row, size + axis] = z * z - 1
            deltas[ENTROPY, row, size + axis] = 1
    return values, deltas


@kernel
def squashing_cost(actions: Array) -> Array:
    """[N]: what a = tanh(u) takes from the log-probability of u (Haarnoja et al. 2018, C)."""
    costs = np.zeros(len(actions), np.float32)
    for row in range(len(actions)):
        for action in actions[row]:
            costs[row] += math.log(_ONE - action * action + _LEAST_SLOPE)
    return costs


@kernel
def squashed_sample(outputs: Array, normal: Array) -> tuple[Array, Array]:
    """Actions tanh(μ + σ·normal) [N, D], and their log-probabilities."""
    actions, log_probs = sample(outputs, normal)
    for index in range(actions.size):
        actions.flat[index] = math.tanh(actions.flat[index])
    for row, cost in enumerate(squashing_cost(actions)):
        log_probs[row] -= cost
    return actions, log_probs


@leaf_kernel
def _through_tanh(action: float, by_action: float, by_log_prob: float) -> float:
    """∂loss/∂u for a = tanh(u), by way of a and of its squashing cost."""
    slope = _ONE - action * action
    return float(slope * (by_action + by_log_prob * 2 * action / (slope + _LEAST_SLOPE)))


@kernel
def squashed_delta(outputs: Array, normal: Array, by_action: Array, by_log_prob: float) -> Array:
    """δ [N, 2·D] through a = tanh(μ + σ·normal), with the noise held still.

    `by_action` [N, D] is ∂loss/∂a, and `by_log_prob` is ∂loss/∂log π(a) in every row.
    """
    rows, size = normal.shape
    delta = np.empty((rows, 2 * size), np.float32)
    for row in range(rows):
        for axis in range(size):
            spread = math.exp(outputs[row, size + axis])
            action = math.tanh(outputs[row, axis] + spread * normal[row, axis])
            by_mean = _through_tanh(action, by_action[row, axis], by_log_prob)
            delta[row, axis] = by_mean
            delta[row, size + axis] = by_mean * spread * normal[row, axis] - by_log_prob
    return delta


@kernel
def state_dependent_delta(
    actions: Array, log_prob_delta: Array, by_action: Array, by_log_prob: float
) -> Array:
    """δ [N, 3·D] at μ, log σ and the noise n, through a = tanh(μ + n).

    `log_prob_delta` [N, 2·D] is that of log π with a held still. log π finds u again from a, so
    where a has rounded to ±1, u no longer moves it.
    """
    rows, size = actions.shape
    delta = np.empty((rows, 3 * size), np.float32)
    for row in range(rows):
        for axis in range(size):
            action = actions[row, axis]
            moves = by_log_prob if abs(action) <= INSIDE else 0.0
            by_sum = _through_tanh(action, by_action[row, axis], moves)
            by_sum -= moves * log_prob_delta[row, axis]
            delta[row, axis] = by_sum + by_log_prob * log_prob_delta[row, axis]
            delta[row, size + axis] = by_log_prob * log_prob_delta[row, size + axis]
            delta[row, 2 * size + axis] = by_sum
    return delta
