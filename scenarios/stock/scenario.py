"""Any Gymnasium env. The classic control tasks have shipped settings, and the toy-text ones an
exact model."""

from rlsuite.core.documents import Document
from rlsuite.envs.finite import FiniteModel
from rlsuite.scenarios.exact import FiniteYardstick
from rlsuite.scenarios.shipped import shipped_settings
from rlsuite.training.config import Layer, merge, split_id
from rlsuite.training.env.vector import layout_of
from rlsuite.training.scenario import Scenario


class StockYardstick(FiniteYardstick):
    def model(self) -> FiniteModel | None:
        if (bare := layout_of(self.envs.one()).bare) is None:
            return None
        table = getattr(bare.unwrapped, "P", None)
        start = getattr(bare.unwrapped, "initial_state_distrib", None)
        return FiniteModel.from_table(table, start) if start is not None and table else None


class StockScenario(Scenario):
    yardstick = StockYardstick

    @classmethod
    def shipped(cls, given: Layer) -> Document:
        by_env = shipped_settings("stock")
        return merge(by_env.get(split_id(given["env"])[1], {}).get(given["algo"], {}))
