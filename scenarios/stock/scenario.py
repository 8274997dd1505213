"""Any Gymnasium env. The classic control tasks have shipped settings, and the toy-text ones an
exact model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlsuite.agents.learner import Learner
from rlsuite.envs.documents import read_mapping
from rlsuite.envs.finite import FiniteModel
from rlsuite.scenarios import exact
from rlsuite.training.environments import find_spec, make_single
from rlsuite.training.results import Result


class StockScenario(exact.FiniteScenario):
    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        by_env = read_mapping(Path(__file__).with_name("settings.yaml"))
        by_algo = by_env.get(given["env"].rpartition(":")[2], {})
        return dict(by_algo.get(given.get("algo", "ppo").removeprefix("sb3-"), {}))

    def model(self) -> FiniteModel | None:
        with make_single(find_spec(self.config.env), self.config.env_kwargs) as env:
            table, start = (getattr(env.unwrapped, k, None) for k in ("P", "initial_state_distrib"))
        return FiniteModel.from_table(table, start) if start is not None and table else None

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        return super().yardstick(learner, greedy, episodes) | self.value_errors(learner)

    def summary(self, result: Result) -> dict[str, str]:
        return super().summary(result) | exact.describe(result)
