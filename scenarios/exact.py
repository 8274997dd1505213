"""Scenarios whose env may have an exact model, to set a table's values beside the planner's."""

from typing import Any

import numpy as np

from rlsuite.agents import planning
from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular import PREDICTION
from rlsuite.agents.tabular.learner import Tabular
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel
from rlsuite.training.config import Config
from rlsuite.training.evaluation.episodes import Episodes
from rlsuite.training.report.results import Result, number
from rlsuite.training.scenario import Scenario

_PREDICTION_MEASURE = "Minus the error of the values"


class FiniteScenario(Scenario):
    """A predictor's policy never changes, so it is measured by its values.

    For every other learner, a subclass may replace the methods that begin with `policy_`.
    """

    @classmethod
    def score(cls, config: Config, result: Result) -> tuple[str, float | None]:
        if config.algo in PREDICTION and "value_error" in result:
            return _PREDICTION_MEASURE, -result["value_error"]
        return cls.policy_score(config, result)

    @classmethod
    def policy_score(cls, config: Config, result: Result) -> tuple[str, float | None]:
        return super().score(config, result)

    def attach(self, training_env: EpisodeMonitor) -> None:
        super().attach(training_env)
        self._predicts = self.config.algo in PREDICTION and self.model() is not None
        self._solved: tuple[FiniteModel, Array] | None = None
        if self._predicts:
            self.measure_name = _PREDICTION_MEASURE

    def model(self) -> FiniteModel | None:
        """The exact model, if an observation is the number of its state."""
        raise NotImplementedError

    def value_errors(self, learner: Learner) -> Result:
        """Against the fixed policy's values for prediction, and otherwise the optimal ones."""
        if not (isinstance(learner, Tabular) and learner.rows.is_direct):
            return {}
        if self._solved is None and (model := self.model()):
            gamma, policy = learner.settings.gamma, learner.memory.q
            if self._predicts:
                self._solved = model, planning.evaluate_policy(model, policy, gamma).values
            else:
                self._solved = model, planning.value_iteration(model, gamma).values
        if self._solved is None:
            return {}
        (model, exact), values = self._solved, learner.state_values()
        visited = learner.memory.visits.any(axis=1)
        errors = (values - exact)[visited] if visited.any() else np.array([np.inf])
        return {
            "value_error": float(np.sqrt((errors**2).mean())),
            "largest_value_error": float(np.abs(errors).max()),
            "states_visited": int(visited.sum()),
            "estimated_value": model.at_start(values),
        }

    def measure(self, learner: Learner, greedy: bool) -> Any:
        if not self._predicts:
            return self.policy_measure(learner, greedy)
        found = self.value_errors(learner)
        return -found["value_error"] if found["states_visited"] else np.nan

    def policy_measure(self, learner: Learner, greedy: bool) -> Any:
        return super().measure(learner, greedy)

    def held_out_measure(self, learner: Learner, greedy: bool, played: Episodes) -> float:
        if self._predicts:
            return float(self.measure(learner, greedy))
        return super().held_out_measure(learner, greedy, played)

    def levels(self, result: Result) -> dict[str, float]:
        return {"Exact": 0} if self._predicts else self.policy_levels(result)

    def policy_levels(self, result: Result) -> dict[str, float]:
        return super().levels(result)


def describe(result: Result) -> dict[str, str]:
    if "value_error" not in result:
        return {}
    errors = f"{number(result['value_error'])} (at most {number(result['largest_value_error'])})"
    return {
        "Table at the start": number(result["estimated_value"]),
        "Error of the table": f"{errors} from the planner, in {result['states_visited']:,} states",
    }
