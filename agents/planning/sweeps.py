"""Kernels that walk a model's sparse transitions, given as CSR arrays with a row per (s, a)."""

import numpy as np

from rlsuite.core.kernels import Array, kernel
from rlsuite.envs.finite import FiniteModel

TIE = 1e-12
"""Action values closer than this, relative to their size, count as equal."""


@kernel
def sweep(
    row_ends: Array,
    columns: Array,
    chances: Array,
    rewards: Array,
    gamma: float,
    values: Array,
    policy: Array,
) -> float:
    """V(s) ← maxₐ r(s, a) + γ·Σ P(s′ | s, a)·V(s′), in place, state after state (Gauss–Seidel).

    The policy changes only for a strictly better action. Returns the largest change of a value.
    """
    actions, change = rewards.shape[1], 0.0
    for state in range(len(rewards)):
        best, best_action, current = -np.inf, 0, -np.inf
        for action in range(actions):
            row, ahead = state * actions + action, 0.0
            for entry in range(np.uint64(row_ends[row]), np.uint64(row_ends[row + 1])):
                ahead += chances[entry] * values[np.uint64(columns[entry])]
            value = rewards[state, action] + gamma * ahead
            if action == policy[state]:
                current = value
            if value > best:
                best, best_action = value, action
        if best - current > TIE * abs(best):
            policy[state] = best_action
        change = max(change, abs(best - values[state]))
        values[state] = best
    return change


def renumber(model: FiniteModel, order: Array) -> tuple[Array, Array, Array, Array]:
    """The CSR arrays and rewards with state `order[i]` as state i, so that sweeps read in sequence.

    States outside `order` all become state `len(order)`.
    """
    actions = model.rewards.shape[1]
    rank = np.full(len(model.start), len(order), np.int32)
    rank[order] = np.arange(len(order))
    matrix = model.transitions[(order[:, None] * actions + np.arange(actions)).ravel()]
    return matrix.indptr, rank[matrix.indices], matrix.data, model.rewards[order].astype(np.float64)


def nearest_first(model: FiniteModel, targets: Array, allowed: Array) -> Array:
    """The states from which `allowed` actions [S, A] can lead to `targets` [S], nearest first."""
    matrix = model.transitions
    pattern = type(matrix)((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape)
    incoming = pattern.tocsc()
    return _search_backward(incoming.indptr, incoming.indices, targets, allowed)


@kernel
def _search_backward(column_ends: Array, rows: Array, targets: Array, allowed: Array) -> Array:
    seen, queue, count = targets.copy(), np.empty(len(targets), np.int64), 0
    for state in range(len(targets)):
        if targets[state]:
            queue[count] = state
            count += 1
    head, actions = 0, allowed.shape[1]
    while head < count:
        for entry in range(column_ends[queue[head]], column_ends[queue[head] + 1]):
            state, action = rows[entry] // actions, rows[entry] % actions
            if allowed[state, action] and not seen[state]:
                seen[state], queue[count] = True, state
                count += 1
        head += 1
    return queue[:count]


@kernel
def surest_steps(
    row_ends: Array, columns: Array, chances: Array, allowed: Array, order: Array
) -> Array:
    """[S]: the allowed action likeliest to end the episode or reach a state earlier in `order`."""
    states, actions = allowed.shape
    policy, earlier = np.zeros(states, np.int64), np.zeros(states, np.bool_)
    for state in order:
        least = np.inf
        for action in range(actions):
            row, no_progress = state * actions + action, 0.0
            for entry in range(row_ends[row], row_ends[row + 1]):
                no_progress += 0.0 if earlier[columns[entry]] else chances[entry]
            if allowed[state, action] and no_progress < least:
                least, policy[state] = no_progress, action
        earlier[state] = True
    return policy
