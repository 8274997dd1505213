"""Any Gymnasium env. The classic control tasks have shipped settings, and the toy-text ones an
exact model."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular import PREDICTION
from rlsuite.envs.documents import read_mapping
from rlsuite.envs.finite import FiniteModel
from rlsuite.scenarios import exact
from rlsuite.training.config import Config
from rlsuite.training.environments import find_spec, make_single
from rlsuite.training.evaluation import Episodes
from rlsuite.training.results import Result
from rlsuite.training.scenario import Scenario


class StockScenario(Scenario):
    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        by_env = read_mapping(Path(__file__).with_name("settings.yaml"))
        by_algo = by_env.get(given["env"].rpartition(":")[2], {})
        return dict(by_algo.get(given.get("algo", "ppo").removeprefix("sb3-"), {}))

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._predicts = config.algo in PREDICTION and self._model is not None
        if self._predicts:
            self.measure_name = exact.PREDICTION_MEASURE

    @functools.cached_property
    def _model(self) -> FiniteModel | None:
        with make_single(find_spec(self.config.env), self.config.env_kwargs) as env:
            table, start = (getattr(env.unwrapped, k, None) for k in ("P", "initial_state_distrib"))
        return FiniteModel.from_table(table, start) if start is not None and table else None

    def measure(self, learner: Learner, greedy: bool) -> float:
        if self._predicts and self._model:
            return exact.prediction_measure(self.config, learner, self._model)
        return super().measure(learner, greedy)

    def held_out_measure(self, learner: Learner, greedy: bool, played: Episodes) -> float:
        return self.measure(learner, greedy) if self._predicts else float(played.returns.mean())

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        model = self._model if exact.is_table(learner) else None
        errors = exact.value_errors(self.config, learner, model) if model else {}
        return super().yardstick(learner, greedy, episodes) | errors

    def levels(self, result: Result) -> dict[str, float]:
        return {"Exact": 0} if self._predicts else super().levels(result)

    def summary(self, result: Result) -> dict[str, str]:
        return super().summary(result) | exact.describe(result)
