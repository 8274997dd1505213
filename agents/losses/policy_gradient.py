"""The maths of actor-critic methods: advantages, action distributions, and the error δ.

A network's outputs [N, K] are the policy's columns followed by the value. The policy's columns are
logits, or the means and then the log standard deviations of a Gaussian. `masks` is [N, A], or empty
when every action is legal. An action of P independent parts has `bounds` [P + 1]: part p chooses
among the logits from `bounds[p]` up to `bounds[p + 1]`.
"""

import math

import numpy as np

from rlsuite.core.kernels import Array, kernel, leaf_kernel

OLD_VALUE, OLD_LOG_PROB, ADVANTAGE, RETURN = range(4)
"""The columns of `targets`."""

OFF = -1.0
"""A clipping range that is not in use."""

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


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
        next_value, going_on, advantage = last_values[copy], 1.0 - last_dones[copy], 0.0
        for step in range(steps - 1, -1, -1):
            error = rewards[step, copy] + gamma * going_on * next_value - values[step, copy]
            advantages[step, copy] = advantage = error + gamma * lam * going_on * advantage
            next_value, going_on = values[step, copy], 1.0 - starts[step, copy]
    return advantages


@leaf_kernel
def _softmax(outputs: Array, masks: Array, row: int, first: int, end: int, chances: Array) -> float:
    """Fill `chances[first:end]` for one row. Returns log Z, where log π(a) = logit(a) − log Z."""
    top, total, any_legal = np.float32(-np.inf), np.float32(0), False
    for action in range(first, end):
        if not len(masks) or masks[row, action]:
            top, any_legal = max(top, outputs[row, action]), True
    if not any_legal:
        raise ValueError("An action mask allows no action.")
    for action in range(first, end):
        legal = not len(masks) or masks[row, action]
        chances[action] = math.exp(outputs[row, action] - top) if legal else 0
        total += chances[action]
    for action in range(first, end):
        chances[action] /= total
    return top + math.log(total)  # type: ignore[return-value]


@leaf_kernel
def _gaussian_log_prob(outputs: Array, actions: Array, row: int) -> float:
    size, log_prob = actions.shape[1], 0.0
    for axis in range(size):
        log_std = outputs[row, size + axis]
        z = (actions[row, axis] - outputs[row, axis]) * math.exp(-log_std)
        log_prob -= 0.5 * z * z + log_std + _HALF_LOG_2PI
    return log_prob


@kernel
def sample_categorical(outputs: Array, masks: Array, uniform: Array) -> tuple[Array, Array]:
    """Actions [N] and their log-probabilities, from `uniform` [N] numbers in [0, 1)."""
    actions, log_probs = np.zeros(len(outputs), np.int64), np.empty(len(outputs), np.float32)
    chances = np.empty(outputs.shape[1] - 1, np.float32)
    for row in range(len(outputs)):
        log_z, left = _softmax(outputs, masks, row, 0, len(chances), chances), uniform[row]
        for action in range(len(chances)):
            if chances[action] > 0 and left >= 0:
                actions[row] = action
            left -= chances[action]
        log_probs[row] = outputs[row, actions[row]] - log_z
        if not math.isfinite(log_probs[row]):
            raise FloatingPointError("The policy's output is not finite.")
    return actions, log_probs


@kernel
def sample_parts(outputs: Array, masks: Array, waits: Array, bounds: Array) -> tuple[Array, Array]:
    """Actions [N, P] and their log-probabilities. As in torch, each is the argmax of π(a)/wait(a).

    `waits` [N·A] are exponential numbers: for each part in turn, a block [N, its choices].
    """
    rows = len(outputs)
    actions, log_probs = np.zeros((rows, len(bounds) - 1), np.int64), np.zeros(rows, np.float32)
    chances = np.empty(outputs.shape[1] - 1, np.float32)
    for row in range(rows):
        for part in range(len(bounds) - 1):
            first, end = bounds[part], bounds[part + 1]
            log_z = _softmax(outputs, masks, row, first, end, chances)
            start, best = first * rows + row * (end - first), 0.0
            for choice in range(end - first):
                score = chances[first + choice] / waits[start + choice]
                if score > best:
                    actions[row, part], best = choice, score
            log_probs[row] += outputs[row, first + actions[row, part]] - log_z
        if not math.isfinite(log_probs[row]):
            raise FloatingPointError("The policy's output is not finite.")
    return actions, log_probs


@kernel
def sample_gaussian(outputs: Array, normal: Array) -> tuple[Array, Array]:
    """Actions [N, D] and their log-probabilities, from standard `normal` [N, D] numbers."""
    rows, size = normal.shape
    actions, log_probs = np.empty((rows, size), np.float32), np.empty(rows, np.float32)
    for row in range(rows):
        for axis in range(size):
            spread = math.exp(outputs[row, size + axis])
            actions[row, axis] = outputs[row, axis] + spread * normal[row, axis]
        log_probs[row] = _gaussian_log_prob(outputs, actions, row)
        if not math.isfinite(log_probs[row]):
            raise FloatingPointError("The policy's output is not finite.")
    return actions, log_probs


@leaf_kernel
def _surrogate(
    log_prob: float, old_log_prob: float, advantage: float, clip_range: float
) -> tuple[float, float, float, bool]:
    """One row's policy loss, its derivative by log π, the KL estimate, and whether it is clipped.

    The loss is −min(ρ·A, clip(ρ, 1 ± ε)·A) with ρ = π/π_old (Schulman et al. 2017), or, with
    clipping off, the plain policy gradient's −A·log π.
    """
    if clip_range == OFF:
        return -advantage * log_prob, -advantage, 0.0, False
    ratio = math.exp(np.float32(log_prob - old_log_prob))
    free, held = advantage * ratio, advantage * min(max(ratio, 1 - clip_range), 1 + clip_range)
    kl = ratio - 1.0 - (log_prob - old_log_prob)
    return -min(free, held), 0.0 if held < free else -free, kl, abs(ratio - 1) > clip_range


@leaf_kernel
def _value_error(value: float, old: float, target: float, clip_range: float) -> tuple[float, float]:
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
    outputs: Array, actions: Array, masks: Array, targets: Array, gaussian: bool,
    normalize: bool, clip_range: float, clip_range_vf: float, ent_coef: float, vf_coef: float,
    bounds: Array | None = None,
) -> tuple[Array, tuple[float, float, float, float, float]]:  # fmt: skip
    """δ [N, K] of mean(policy loss − ent_coef·entropy + vf_coef·value loss).

    Also returns the means of: policy loss, value loss, −entropy, KL estimate, clipped rows.
    """
    rows, size = len(outputs), actions.shape[1]
    delta, chances = np.empty_like(outputs), np.empty(outputs.shape[1] - 1, np.float32)
    edges = np.array([0, len(chances)]) if bounds is None else bounds
    log_zs = np.empty(size)
    centre, scale, share = 0.0, 1.0, 1 / rows
    if normalize and rows > 1:
        centre, squares = _moments(targets[:, ADVANTAGE])
        scale = 1 / (math.sqrt(squares / (rows - 1)) + 1e-8)
    policy_loss = value_loss = entropy_loss = kl = clipped = 0.0
    for row in range(rows):
        entropy = log_prob = 0.0
        if gaussian:
            log_prob = _gaussian_log_prob(outputs, actions, row)
        else:
            for part in range(size):
                log_zs[part] = _softmax(outputs, masks, row, edges[part], edges[part + 1], chances)
                log_prob += outputs[row, edges[part] + int(actions[row, part])] - log_zs[part]
        advantage = (targets[row, ADVANTAGE] - centre) * scale
        loss, slope, drift, held = _surrogate(
            log_prob, targets[row, OLD_LOG_PROB], advantage, clip_range
        )
        if gaussian:
            for axis in range(size):
                entropy += 0.5 + _HALF_LOG_2PI + outputs[row, size + axis]
                precision = math.exp(-outputs[row, size + axis])
                z = (actions[row, axis] - outputs[row, axis]) * precision
                delta[row, axis] = share * slope * z * precision
                delta[row, size + axis] = share * (slope * (z * z - 1) - ent_coef)
        else:
            for part in range(size):
                first, end = edges[part], edges[part + 1]
                part_entropy = 0.0
                for action in range(first, end):
                    part_entropy -= chances[action] * (outputs[row, action] - log_zs[part])
                for action in range(first, end):
                    log_chance = outputs[row, action] - log_zs[part]
                    by_log_prob = (action - first == actions[row, part]) - chances[action]
                    by_entropy = -chances[action] * (log_chance + part_entropy)
                    delta[row, action] = share * (slope * by_log_prob - ent_coef * by_entropy)
                entropy += part_entropy
        squared, by_value = _value_error(
            outputs[row, -1], targets[row, OLD_VALUE], targets[row, RETURN], clip_range_vf
        )
        delta[row, -1] = share * vf_coef * by_value
        policy_loss, value_loss = policy_loss + share * loss, value_loss + share * squared
        entropy_loss, kl = entropy_loss - share * entropy, kl + share * drift
        clipped += share * held
    return delta, (policy_loss, value_loss, entropy_loss, kl, clipped)


@kernel
def explained_variance(targets: Array) -> float:
    """1 − Var(return − value) / Var(return), or NaN where the returns are all equal."""
    spread = _moments(targets[:, RETURN])[1]
    residuals = np.empty(len(targets), np.float32)
    for row in range(len(targets)):
        residuals[row] = targets[row, RETURN] - targets[row, OLD_VALUE]
    return 1 - _moments(residuals)[1] / spread if spread else np.nan
