"""Any Gymnasium env, with shipped settings for the classic control tasks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlsuite.envs.documents import read_mapping
from rlsuite.training.scenario import Scenario


class StockScenario(Scenario):
    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        by_env = read_mapping(Path(__file__).with_name("settings.yaml"))
        by_algo = by_env.get(given["env"].rpartition(":")[2], {})
        return dict(by_algo.get(given.get("algo", "ppo").removeprefix("sb3-"), {}))
