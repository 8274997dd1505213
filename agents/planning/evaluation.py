"""The exact value of a given policy."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel

LEAK = 1e-12
"""A chance of ending below this is rounding error."""


@dataclass(frozen=True)
class Solution:
    """Values [S], and the policy that they belong to: actions [S] or probabilities [S, A].

    With γ < 1, no value is further than `error_bound` from the true one. With γ = 1 there is no
    such bound: the values solve the policy's linear system, and are infinite where they diverge.
    """

    values: Array
    policy: Array
    start_value: float
    error_bound: float | None
    iterations: int


def check_discount(gamma: float) -> None:
    if not 0 <= gamma <= 1:
        raise InputError(f"gamma: expected a number from 0 to 1, not {gamma}.")


def error_bound(residual: float, values: Array, gamma: float) -> float | None:
    """‖V − V*‖ ≤ ‖TV − V‖ / (1 − γ) for a γ-contraction T, with room for rounding in TV."""
    rounding = 16 * np.finfo(float).eps * np.abs(values).max()
    return float((residual + rounding) / (1 - gamma)) if gamma < 1 else None


def random_policy(model: FiniteModel) -> Array:
    """[S, A]: every action as likely."""
    return np.full(model.rewards.shape, 1 / model.rewards.shape[1])


def evaluate_policy(model: FiniteModel, policy: Array, gamma: float) -> Solution:
    """Solve V = r + γ·P·V for `policy`: actions [S], or probabilities [S, A]."""
    check_discount(gamma)
    chain, rewards = markov_chain(model, policy)
    values, solvable = np.zeros(len(rewards)), np.ones(len(rewards), bool)
    if gamma == 1:
        values, solvable = _endless_values(chain, rewards)
    if not solvable.all():
        chain, rewards = chain[solvable][:, solvable], rewards[solvable]
    system = sparse.eye_array(len(rewards), format="csr") - gamma * chain
    del chain  # the factors need the room
    values[solvable] = solved = _solve(system, rewards)
    residual = np.abs(system @ solved - rewards).max(initial=0)
    return Solution(values, policy, model.at_start(values), error_bound(residual, values, gamma), 1)


def _solve(system: sparse.csr_array, rewards: Array) -> Array:
    """Solve (I − γ·P)·V = r. Episodes too long for floating point end after about 1/LEAK steps."""
    # The system is diagonally dominant, so it needs no pivoting, which keeps the factors sparse.
    factorize = partial(
        linalg.splu, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, panel_size=1, relax=1
    )
    with suppress(RuntimeError):  # singular
        factors = factorize(system.T)
        steps = factors.solve(np.ones(len(rewards)), trans="T")
        if ((steps > 0) & (steps < 1 / LEAK)).all():
            return np.asarray(factors.solve(rewards, trans="T"))
    leaky = system + LEAK * sparse.eye_array(len(rewards), format="csr")
    return np.asarray(factorize(leaky.T).solve(rewards, trans="T"))


def markov_chain(model: FiniteModel, policy: Array) -> tuple[sparse.csr_array, Array]:
    """The transitions [S, S] and the expected rewards [S] under `policy`."""
    states, actions = model.rewards.shape
    if policy.shape == (states,) and np.isin(policy, np.arange(actions)).all():
        rows = np.arange(states) * actions + policy.astype(np.int64)
        return model.transitions[rows], model.rewards.ravel()[rows]
    total = policy.sum(axis=-1, keepdims=True, dtype=np.float64)
    if policy.shape != (states, actions) or (policy < 0).any() or not np.allclose(total, 1):
        raise InputError(f"A policy is {states} actions, or {states}×{actions} probabilities.")
    chances, rows = (policy / total).ravel(), np.flatnonzero(policy)
    mix = sparse.csr_array((chances[rows], (rows // actions, rows)), (states, states * actions))
    return mix @ model.transitions, mix @ model.rewards.ravel()


def _endless_values(chain: sparse.csr_array, rewards: Array) -> tuple[Array, Array]:
    """The undiscounted values that no linear system gives, and the states that one does.

    A closed class of states is never left. It is worth 0 if it pays nothing. Otherwise it, and
    whatever can lead to it, is worth ±∞ by the sign of its average reward, or NaN if that is 0.
    """
    count, classes = csgraph.connected_components(chain, connection="strong")
    edges = chain.tocoo()
    is_open = np.zeros(count, bool)
    is_open[classes[edges.row[classes[edges.row] != classes[edges.col]]]] = True
    is_open[classes[chain.sum(axis=1) < 1 - LEAK]] = True
    closed = ~is_open[classes]
    paying = closed & (np.bincount(classes, rewards != 0) > 0)[classes]
    values = np.zeros(len(rewards))
    if paying.any():
        gain = np.zeros(len(rewards))
        gain[paying] = _gains(chain[paying][:, paying], rewards[paying], classes[paying])
        rises = _leads_to(chain, paying & (gain > -LEAK))
        falls = _leads_to(chain, paying & (gain < LEAK))
        values = np.select([rises & falls, rises, falls], [np.nan, np.inf, -np.inf])
    return values, ~closed & np.isfinite(values)


def _gains(chain: sparse.csr_array, rewards: Array, classes: Array) -> Array:
    """The reward of each state's closed class, summed over one cycle from its first state."""
    _, firsts, labels = np.unique(classes, return_index=True, return_inverse=True)
    unfinished = np.ones(len(rewards))
    unfinished[firsts] = 0
    system = sparse.eye_array(len(rewards)) - chain @ sparse.diags_array(unfinished)
    per_cycle: Array = np.atleast_1d(linalg.spsolve(system.tocsc(), rewards))
    return np.asarray(per_cycle[firsts][labels])


def _leads_to(chain: sparse.csr_array, targets: Array) -> Array:
    """[S]: whether there is any chance of getting from the state to one of `targets`."""
    if not targets.any():
        return targets
    steps: Array = csgraph.dijkstra(chain.T, indices=np.flatnonzero(targets), min_only=True)
    return np.asarray(np.isfinite(steps))
