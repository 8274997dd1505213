"""A yardstick whose env may have an exact model, to set a table's values beside the planner's."""

from dataclasses import replace

import numpy as np

from rlsuite.agents import planning
from rlsuite.agents.learner import KeepsValues, Learner
from rlsuite.agents.registry import abilities_of
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel
from rlsuite.training.config import Config
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.report.results import Result, Section, number
from rlsuite.training.yardstick import Presenter, Score, Yardstick


class _WithTable(Presenter):
    """What `policy` presents, and then the errors of the table."""

    def __init__(self, policy: Presenter, errors: Result, predicts: bool) -> None:
        super().__init__(policy.figures | errors)
        self._policy = policy
        self._predicts = predicts

    def summary(self) -> dict[str, str]:
        error, largest = self.figures["value_error"], self.figures["largest_value_error"]
        return self._policy.summary() | {
            "Table at the start": number(self.figures["estimated_value"]),
            "Error of the table": f"{number(error)} (at most {number(largest)}) from the planner, "
            f"in {self.figures['states_visited']:,} states",
        }

    def levels(self) -> dict[str, float]:
        return {"Exact": 0} if self._predicts else self._policy.levels()

    def picture(self) -> str | None:
        return self._policy.picture()

    def sections(self) -> list[Section]:
        return self._policy.sections()


class FiniteYardstick(Yardstick):
    """A predictor's policy never changes, so it is measured by its values.

    Any other learner is judged by the next yardstick among a subclass's bases.
    """

    needs_bare_env = True

    def __init__(self, config: Config, envs: EvaluationEnvs) -> None:
        super().__init__(config, envs)
        self._predicts = abilities_of(config.algo).only_predicts and self.model() is not None
        self._exact: tuple[FiniteModel, Array] | None = None
        if self._predicts:
            self.measure_name = "Minus the error of the values"

    def model(self) -> FiniteModel | None:
        """The exact model, if an observation is the number of its state."""
        raise NotImplementedError

    def _value_errors(self, learner: Learner) -> Result:
        """Against the fixed policy's values for prediction, and otherwise the optimal ones."""
        table = learner.value_table() if isinstance(learner, KeepsValues) else None
        if table is None:
            return {}
        if self._exact is None:
            if (model := self.model()) is None:
                return {}
            if table.policy is None:
                solution = planning.value_iteration(model, table.gamma)
            else:
                solution = planning.evaluate_policy(model, table.policy, table.gamma)
            self._exact = model, solution.values
        model, exact = self._exact
        errors = (
            (table.values - exact)[table.visited] if table.visited.any() else np.array([np.inf])
        )
        return {
            "value_error": float(np.sqrt((errors**2).mean())),
            "largest_value_error": float(np.abs(errors).max()),
            "states_visited": int(table.visited.sum()),
            "estimated_value": model.at_start(table.values),
        }

    def _prediction(self, learner: Learner) -> float:
        found = self._value_errors(learner)
        return float(-found["value_error"] if found["states_visited"] else np.nan)

    def measure(self, learner: Learner, greedy: bool) -> float | dict[str, float]:
        return self._prediction(learner) if self._predicts else super().measure(learner, greedy)

    def score(self, learner: Learner, greedy: bool, episodes: int) -> Score:
        score = super().score(learner, greedy, episodes)
        return replace(score, value=self._prediction(learner)) if self._predicts else score

    def references(self, learner: Learner, score: Score) -> Presenter:
        policy = super().references(learner, score)
        errors = self._value_errors(learner)
        return _WithTable(policy, errors, self._predicts) if errors else policy
