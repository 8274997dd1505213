"""Any Gymnasium env. The classic control tasks have shipped settings, and the toy-text ones an
exact model."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from gymnasium.spaces import Discrete

from rlsuite.agents.learner import Learner
from rlsuite.envs.documents import validate
from rlsuite.envs.finite import FiniteModel
from rlsuite.scenarios import exact
from rlsuite.training.config import Config, merge, split_id
from rlsuite.training.env_specs import find_spec
from rlsuite.training.environments import make_env, make_single
from rlsuite.training.identity import own_code
from rlsuite.training.results import Result


def _should_mask(algo: str, given: Mapping[str, Any]) -> bool:
    """Whether a user's env has masks that this algorithm can keep to."""
    if algo not in ("ppo", "dqn") or not own_code(find_spec(given["env"])):
        return False
    config = validate(Config, given, "config")
    with closing(make_env(config.env, config.env_kwargs, 1, wrapping=config.wrapping)) as env:
        return isinstance(env.action_space, Discrete) and env.has_attr("action_masks")


class StockScenario(exact.FiniteScenario):
    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        by_env = cls.settings_file()
        by_algo = by_env.get(split_id(given["env"])[1], {})
        algo = given.get("algo", "ppo")
        masks = {"hyperparameters": {"use_masks": True}} if _should_mask(algo, given) else {}
        return merge(by_algo.get(algo.removeprefix("sb3-"), {}), masks)

    def model(self) -> FiniteModel | None:
        with make_single(find_spec(self.config.env), self.config.env_kwargs) as env:
            table, start = (getattr(env.unwrapped, k, None) for k in ("P", "initial_state_distrib"))
        return FiniteModel.from_table(table, start) if start is not None and table else None

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        return super().yardstick(learner, greedy, episodes) | self.value_errors(learner)

    def summary(self, result: Result) -> dict[str, str]:
        return super().summary(result) | exact.describe(result)
