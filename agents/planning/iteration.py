"""Value iteration and policy iteration (Puterman, Markov Decision Processes, chapters 6 and 7).

Both climb from a lower bound, and change an action only for a strictly better one. With γ = 1 that
keeps the policy's value finite, unless some loop pays for ever.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from rlsuite.agents.planning.evaluation import (
    LEAK,
    Solution,
    check_discount,
    error_bound,
    evaluate_policy,
)
from rlsuite.agents.planning.sweeps import TIE, nearest_first, renumber, surest_steps, sweep
from rlsuite.agents.planning.undiscounted import NoFiniteValueError, safe_policy
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel

MAX_SWEEPS = 2000


def action_values(model: FiniteModel, values: Array, gamma: float) -> Array:
    """[S, A]: Q(s, a) = r(s, a) + γ·Σ P(s′ | s, a)·V(s′)."""
    ahead: Array = (model.transitions @ values).reshape(model.rewards.shape)
    return np.asarray(model.rewards + gamma * ahead)


def value_iteration(model: FiniteModel, gamma: float, tolerance: float = 1e-8) -> Solution:
    """The optimal values, within `tolerance` or as near as rounding allows.

    States are swept outward from the best reward, so one sweep carries it across the model. Where
    sweeps prove nothing (γ = 1) or `MAX_SWEEPS` are too few, policy iteration finishes the job.
    """
    if not tolerance > 0:
        raise InputError(f"tolerance: expected a positive number, not {tolerance}.")
    policy, order = _first_policy(model, gamma)
    if gamma < 1:
        values = np.full(len(policy), min(model.rewards.min(), 0) / (1 - gamma))
    else:
        values = _finite_values(model, policy, order, gamma)
    enough = tolerance * (1 - gamma) / 2 if gamma < 1 else tolerance
    sweeps, residual = _sweep_until(enough, model, gamma, order, values, policy)
    if gamma < 1 and residual <= enough:
        bound = error_bound(residual, values, gamma)
        return Solution(values, policy, model.at_start(values), bound, sweeps)
    solution = _improve(model, policy, order, gamma)
    return replace(solution, iterations=sweeps + solution.iterations)


def _sweep_until(
    enough: float, model: FiniteModel, gamma: float, order: Array, values: Array, policy: Array
) -> tuple[int, float]:
    """Improve `values` and `policy` in place. Returns the sweeps made and the residual left."""
    arrays = renumber(model, order)
    ranked_values, ranked_policy = np.append(values[order], -np.inf), policy[order]
    sweeps, residual = 0, np.inf
    while residual > enough and sweeps < MAX_SWEEPS:
        residual = gamma * sweep(*arrays, float(gamma), ranked_values, ranked_policy)
        sweeps += 1
    values[order], policy[order] = ranked_values[:-1], ranked_policy
    return sweeps, residual


def policy_iteration(model: FiniteModel, gamma: float) -> Solution:
    """The optimal values, by exact evaluation and greedy improvement until nothing changes."""
    return _improve(model, *_first_policy(model, gamma), gamma)


def _improve(model: FiniteModel, policy: Array, states: Array, gamma: float) -> Solution:
    iterations = 0
    while True:
        iterations += 1
        values = _finite_values(model, policy, states, gamma)
        q = action_values(model, values, gamma)[states]
        current = q[np.arange(len(states)), policy[states]]
        # What evaluation itself got wrong must not count as an improvement, or ties would cycle.
        noise = np.abs(current - values[states]).max()
        better = q.max(axis=1) - current > TIE * np.abs(values[states]).max() + 2 * noise
        if not better.any():
            bound = error_bound(np.abs(q.max(axis=1) - values[states]).max(), values, gamma)
            return Solution(values, policy, model.at_start(values), bound, iterations)
        policy[states[better]] = q[better].argmax(axis=1)


def _finite_values(model: FiniteModel, policy: Array, states: Array, gamma: float) -> Array:
    """The policy's values in `states`, and −∞ in the others, where every policy gets stuck."""
    values = np.full(len(policy), -np.inf)
    values[states] = evaluate_policy(model, policy, gamma).values[states]
    if not np.isfinite(values[states]).all():
        raise NoFiniteValueError("a loop earns reward for ever")
    return values


def _first_policy(model: FiniteModel, gamma: float) -> tuple[Array, Array]:
    """A policy [S] to improve, and the states that have a finite value, in the order to sweep."""
    check_discount(gamma)
    everything = np.ones(model.rewards.shape, bool)
    near = nearest_first(model, _best_rewarded(model), everything)
    rest = np.ones(len(model.start), bool)
    rest[near] = False
    order = np.concatenate([np.flatnonzero(rest), near])
    if gamma < 1:
        matrix = model.transitions
        return surest_steps(matrix.indptr, matrix.indices, matrix.data, everything, order), order
    policy, safe = safe_policy(model)
    if (model.rewards[~safe] > 0).any():
        # Getting stuck may pay. If it does, it still does when the agent is free to quit.
        policy_iteration(_with_quitting(model), gamma)
    if not safe[model.start > 0].all():
        raise NoFiniteValueError("no policy is sure to end the episode, and its moves have a cost")
    return policy, order[safe[order]]


def _best_rewarded(model: FiniteModel) -> Array:
    """[S]: the states that value spreads from: the best exits, or else the best rewards."""
    entered = np.zeros(len(model.start), bool)
    entered[model.transitions.indices] = True
    exits = (model.ending_chance() > LEAK) & entered[:, None]
    best = np.where(exits if exits.any() else True, model.rewards, -np.inf).max(axis=1)
    return np.asarray(best == best.max())


def _with_quitting(model: FiniteModel) -> FiniteModel:
    """`model` with one more action, which ends the episode at no cost."""
    states, actions = model.rewards.shape
    spread = sparse.kron(sparse.eye_array(states), sparse.eye_array(actions + 1, actions), "csr")
    rewards = np.pad(model.rewards, [(0, 0), (0, 1)])
    return FiniteModel(sparse.csr_array(spread @ model.transitions), rewards, model.start)
