"""Any Gymnasium env. The classic control tasks have shipped settings, and the toy-text ones an
exact model."""

from collections.abc import Mapping
from typing import Any

from rlsuite.agents.learner import Learner
from rlsuite.envs.finite import FiniteModel
from rlsuite.scenarios import exact
from rlsuite.training.config import merge, split_id
from rlsuite.training.env.vector import layout_of
from rlsuite.training.report.results import Result


class StockScenario(exact.FiniteScenario):
    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        by_algo = cls.settings_file().get(split_id(given["env"])[1], {})
        return merge(by_algo.get(given.get("algo", "ppo").removeprefix("sb3-"), {}))

    def model(self) -> FiniteModel | None:
        if (bare := layout_of(self.envs.one()).bare) is None:
            return None
        table = getattr(bare.unwrapped, "P", None)
        start = getattr(bare.unwrapped, "initial_state_distrib", None)
        return FiniteModel.from_table(table, start) if start is not None and table else None

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        return super().yardstick(learner, greedy, episodes) | self.value_errors(learner)

    def summary(self, result: Result) -> dict[str, str]:
        return super().summary(result) | exact.describe(result)
