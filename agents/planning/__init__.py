"""Exact planning on a `FiniteModel`, for any discount from 0 to 1."""

from rlsuite.agents.planning.evaluation import Solution, evaluate_policy, random_policy
from rlsuite.agents.planning.iteration import action_values, policy_iteration, value_iteration
from rlsuite.agents.planning.undiscounted import NoFiniteValueError

__all__ = [
    "NoFiniteValueError",
    "Solution",
    "action_values",
    "evaluate_policy",
    "policy_iteration",
    "random_policy",
    "value_iteration",
]
