"""Where to begin planning when γ = 1, and most policies have no finite value."""

import numpy as np

from rlsuite.agents.planning.evaluation import LEAK
from rlsuite.agents.planning.sweeps import nearest_first, surest_steps
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel


class NoFiniteValueError(InputError):
    """With γ = 1, rewards add up without limit."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"No finite value with gamma = 1: {cause}. Use a gamma below 1.")


def safe_policy(model: FiniteModel) -> tuple[Array, Array]:
    """A policy [S] whose value is finite wherever any policy's is, and those states [S].

    The policy stays among zero-reward moves where it can do so for good. Elsewhere it heads for
    the end of the episode, or for such a place, by moves that never risk getting stuck.
    """
    free = _closed_actions(model, model.rewards == 0)
    exits = free | ((model.ending_chance() > LEAK) & ~free.any(axis=1, keepdims=True))
    safe = np.ones(len(model.start), bool)
    while True:
        allowed = _keeps_to(model, safe) & safe[:, None]
        order = nearest_first(model, (exits & allowed).max(axis=1), allowed)
        if len(order) == safe.sum():
            break
        safe = np.isin(np.arange(len(safe)), order)
    matrix = model.transitions
    policy = surest_steps(matrix.indptr, matrix.indices, matrix.data, allowed, order)
    return np.where(free.any(axis=1), free.argmax(axis=1), policy), safe


def _keeps_to(model: FiniteModel, states: Array) -> Array:
    """[S, A]: whether the action cannot lead outside `states`."""
    return np.asarray(model.transitions @ ~states == 0).reshape(model.rewards.shape)


def _closed_actions(model: FiniteModel, actions: Array) -> Array:
    """Those of `actions` [S, A] after which another of them is always on offer."""
    while True:
        kept: Array = actions & _keeps_to(model, actions.max(axis=1))
        if (kept == actions).all():
            return kept
        actions = kept
