"""The maths of actor-critic methods: advantages, the surrogate, the value loss, and the error δ.

A network's outputs [N, K] are the C columns that a `Distribution` reads, and then the value.
"""

import math

import numpy as np

from rlsuite.core.kernels import Array, kernel, leaf_kernel

OLD_VALUE, OLD_LOG_PROB, ADVANTAGE, RETURN = range(4)
"""The columns of `targets`."""

Evaluation = tuple[Array, Array]
"""What a distribution says of N actions: values [2, N], and their δs [2, N, C] at its columns."""

LOG_PROB, ENTROPY = range(2)
"""The first axis of both."""

Losses = tuple[float, float, float, float, float]
"""The means of the policy loss, the value loss, −entropy, the KL estimate and the clipped rows."""

OFF = -1.0
"""A clipping range that is not in use."""


@kernel
def generalized_advantages(
    rewards: Array, values: Array, starts: Array, last_values: Array, last_dones: Array,
    gamma: float, lam: float,
) -> Array:  # fmt: skip
    """Aₜ = δₜ + γ·λ·Aₜ₊₁ with δₜ = rₜ + γ·Vₜ₊₁ − Vₜ, within episodes (Schulman et al. 2016).

    The first three are [T, N], as is the result. The `last` arrays [N] describe step T.
    """
    steps, copies = rewards.shape
    advantages = np.empty((steps, copies), np.float32)
    for copy in range(copies):
        next_value = last_values[copy]
        going_on = 1.0 - last_dones[copy]
        advantage = 0.0
        for step in range(steps - 1, -1, -1):
            error = rewards[step, copy] + gamma * going_on * next_value - values[step, copy]
            advantages[step, copy] = advantage = error + gamma * lam * going_on * advantage
            next_value = values[step, copy]
            going_on = 1.0 - starts[step, copy]
    return advantages


@leaf_kernel
def surrogate(
    log_prob: float, old_log_prob: float, advantage: float, clip_range: float
) -> tuple[float, float, float, bool]:
    """One row's policy loss, its derivative by log π, the KL estimate, and whether it is clipped.

    The loss is −min(ρ·A, clip(ρ, 1 ± ε)·A) with ρ = π/π_old (Schulman et al. 2017), or, with
    clipping off, the plain policy gradient's −A·log π.
    """
    if clip_range == OFF:
        return -advantage * log_prob, -advantage, 0.0, False
    ratio = math.exp(np.float32(log_prob - old_log_prob))
    free = advantage * ratio
    held = advantage * min(max(ratio, 1 - clip_range), 1 + clip_range)
    kl = ratio - 1.0 - (log_prob - old_log_prob)
    return -min(free, held), 0.0 if held < free else -free, kl, abs(ratio - 1) > clip_range


@leaf_kernel
def value_loss(value: float, old: float, target: float, clip_range: float) -> tuple[float, float]:
    """One row's squared error and its derivative, for a value held within `clip_range` of `old`."""
    if clip_range != OFF and abs(value - old) > clip_range:
        return (old + math.copysign(clip_range, value - old) - target) ** 2, 0.0
    return (value - target) ** 2, 2 * (value - target)


@leaf_kernel
def _moments(column: Array) -> tuple[float, float]:
    """The mean, and the sum of squared deviations from it."""
    mean = squares = 0.0
    for value in column:
        mean += value
    mean /= len(column)
    for value in column:
        squares += (value - mean) ** 2
    return mean, squares


@kernel
def actor_critic_delta(
    outputs: Array, evaluation: Evaluation, targets: Array, normalize: bool,
    clip_range: float, clip_range_vf: float, ent_coef: float, vf_coef: float,
) -> tuple[Array, Losses]:  # fmt: skip
    """δ [N, K] of mean(surrogate − ent_coef·entropy + vf_coef·value loss), by the chain rule."""
    values, deltas = evaluation
    rows = len(outputs)
    delta = np.zeros_like(outputs)
    share = 1 / rows
    centre, scale = 0.0, 1.0
    if normalize and rows > 1:
        centre, squares = _moments(targets[:, ADVANTAGE])
        scale = 1 / (math.sqrt(squares / (rows - 1)) + 1e-8)
    policy_loss = squared_error = entropy_loss = kl = clipped = 0.0
    for row in range(rows):
        advantage = (targets[row, ADVANTAGE] - centre) * scale
        loss, by_log_prob, drift, is_clipped = surrogate(
            values[LOG_PROB, row], targets[row, OLD_LOG_PROB], advantage, clip_range
        )
        for column in range(deltas.shape[2]):
            of_policy = by_log_prob * deltas[LOG_PROB, row, column]
            delta[row, column] = share * (of_policy - ent_coef * deltas[ENTROPY, row, column])
        squared, by_value = value_loss(
            outputs[row, -1], targets[row, OLD_VALUE], targets[row, RETURN], clip_range_vf
        )
        delta[row, -1] = share * vf_coef * by_value
        policy_loss += share * loss
        squared_error += share * squared
        entropy_loss -= share * values[ENTROPY, row]
        kl += share * drift
        clipped += share * is_clipped
    return delta, (policy_loss, squared_error, entropy_loss, kl, clipped)


@kernel
def explained_variance(targets: Array) -> float:
    """1 − Var(return − value) / Var(return), or NaN where the returns are all equal."""
    spread = _moments(targets[:, RETURN])[1]
    residuals = np.empty(len(targets), np.float32)
    for row in range(len(targets)):
        residuals[row] = targets[row, RETURN] - targets[row, OLD_VALUE]
    return 1 - _moments(residuals)[1] / spread if spread else np.nan
