"""A table's values beside the planner's, wherever the env has an exact model."""

from typing import Any

import numpy as np

from rlsuite.agents import planning
from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular import PREDICTION
from rlsuite.agents.tabular.learner import Tabular
from rlsuite.envs.finite import FiniteModel
from rlsuite.training.config import Config
from rlsuite.training.results import Result, number

PREDICTION_MEASURE = "Minus the error of the values"


def is_table(learner: Learner) -> bool:
    """Whether it is a table with a row for each state."""
    return isinstance(learner, Tabular) and learner.rows.is_direct


def value_errors(config: Config, table: Any, model: FiniteModel) -> Result:
    """Against the fixed policy's values for prediction, and otherwise the optimal ones."""
    gamma, visited = table.settings.gamma, table.memory.visits.any(axis=1)
    if config.algo in PREDICTION:
        exact = planning.evaluate_policy(model, table.memory.q, gamma).values
    else:
        exact = planning.value_iteration(model, gamma).values
    errors = (table.state_values() - exact)[visited] if visited.any() else np.array([np.inf])
    return {
        "value_error": float(np.sqrt((errors**2).mean())),
        "largest_value_error": float(np.abs(errors).max()),
        "states_visited": int(visited.sum()),
        "estimated_value": model.at_start(table.state_values()),
    }


def prediction_measure(config: Config, learner: Learner, model: FiniteModel) -> float:
    """A predictor's policy never changes, so it is measured by its values."""
    found = value_errors(config, learner, model)
    return -found["value_error"] if found["states_visited"] else np.nan


def describe(result: Result) -> dict[str, str]:
    if "value_error" not in result:
        return {}
    errors = f"{number(result['value_error'])} (at most {number(result['largest_value_error'])})"
    return {
        "Table at the start": number(result["estimated_value"]),
        "Error of the table": f"{errors} from the planner, in {result['states_visited']:,} states",
    }
