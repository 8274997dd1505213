"""Choices by softmax, in independent parts, within masks.

`logits` [N, A or more] may have further columns, which are ignored. `masks` is [N, A], or empty
when every choice is legal. An action of P parts has `bounds` [P + 1]: part p chooses among the
logits from `bounds[p]` up to `bounds[p + 1]`.
"""

import math

import numpy as np

from rlsuite.agents.losses.policy_gradient import ENTROPY, LOG_PROB, Evaluation
from rlsuite.core.kernels import Array, kernel, leaf_kernel


@leaf_kernel
def write_softmax(
    logits: Array, masks: Array, row: int, first: int, end: int, chances: Array
) -> float:
    """Fill `chances[first:end]` for one row. Returns log Z, where log π(a) = logit(a) − log Z."""
    top = np.float32(-np.inf)
    any_legal = False
    for action in range(first, end):
        if not len(masks) or masks[row, action]:
            top = max(top, logits[row, action])
            any_legal = True
    if not any_legal:
        raise ValueError("An action mask allows no action.")
    total = np.float32(0)
    for action in range(first, end):
        legal = not len(masks) or masks[row, action]
        chances[action] = math.exp(logits[row, action] - top) if legal else 0
        total += chances[action]
    for action in range(first, end):
        chances[action] /= total
    return top + math.log(total)  # type: ignore[return-value]


@kernel
def softmax(logits: Array, masks: Array) -> Array:
    """The probabilities [N, A] of one choice among all of `logits`, in their dtype."""
    chances = np.empty(logits.shape, logits.dtype)
    for row in range(len(logits)):
        write_softmax(logits, masks, row, 0, logits.shape[1], chances[row])
    return chances


@kernel
def draw(chances: Array, uniform: Array) -> Array:
    """Choices [N] from probabilities [N, A], by their sums and `uniform` [N] numbers in [0, 1)."""
    actions = np.full(len(chances), -1)
    for row in range(len(chances)):
        left = uniform[row]
        for action in range(chances.shape[1]):
            if chances[row, action] > 0 and left >= 0:
                actions[row] = action
            left -= chances[row, action]
        if actions[row] < 0:
            raise FloatingPointError("The policy's output is not finite.")
    return actions


@leaf_kernel
def _allows_none(masks: Array, row: int, first: int, end: int) -> bool:
    legal = 0
    for action in range(first, end):
        legal += not len(masks) or masks[row, action]
    return legal == 0


@kernel
def sample(
    logits: Array, masks: Array, waits: Array, bounds: Array, allows_empty: bool
) -> tuple[Array, Array]:
    """Actions [N, P] and their log-probabilities. As in torch, each is the argmax of π(a)/wait(a).

    `waits` [N·A] are exponential numbers: for each part in turn, a block [N, its choices]. If
    `allows_empty`, a part with no legal choice takes any, and adds nothing to the log-probability.
    """
    rows = len(logits)
    actions = np.zeros((rows, len(bounds) - 1), np.int64)
    log_probs = np.zeros(rows, np.float32)
    chances = np.empty(bounds[-1], np.float32)
    for row in range(rows):
        for part in range(len(bounds) - 1):
            first, end = bounds[part], bounds[part + 1]
            start = first * rows + row * (end - first)
            takes_any = allows_empty and _allows_none(masks, row, first, end)
            log_z = 0.0 if takes_any else write_softmax(logits, masks, row, first, end, chances)
            best = 0.0
            for choice in range(end - first):
                chance = np.float32(1) if takes_any else chances[first + choice]
                score = chance / waits[start + choice]
                if score > best:
                    actions[row, part] = choice
                    best = score
            if not takes_any:
                log_probs[row] += logits[row, first + actions[row, part]] - log_z
        if not math.isfinite(log_probs[row]):
            raise FloatingPointError("The policy's output is not finite.")
    return actions, log_probs


@kernel
def evaluate(logits: Array, masks: Array, actions: Array, bounds: Array) -> Evaluation:
    """An `Evaluation` of `actions` [N, P].

    ∂log π(a)/∂logit(b) = [a = b] − π(b), and ∂H/∂logit(b) = −π(b)·(log π(b) + H).
    """
    values = np.zeros((2, len(logits)))
    deltas = np.zeros((2, len(logits), bounds[-1]))
    chances = np.empty(bounds[-1], np.float32)
    for row in range(len(logits)):
        for part in range(len(bounds) - 1):
            first, end = bounds[part], bounds[part + 1]
            if _allows_none(masks, row, first, end):
                continue
            log_z = np.float64(write_softmax(logits, masks, row, first, end, chances))
            taken = first + int(actions[row, part])
            entropy = 0.0
            for action in range(first, end):
                entropy -= chances[action] * (logits[row, action] - log_z)
            for action in range(first, end):
                log_chance = logits[row, action] - log_z
                deltas[LOG_PROB, row, action] = (action == taken) - chances[action]
                deltas[ENTROPY, row, action] = -chances[action] * (log_chance + entropy)
            values[LOG_PROB, row] += logits[row, taken] - log_z
            values[ENTROPY, row] += entropy
    return values, deltas
