"""How many steps evaluation may spend, where the config leaves its counts open."""

from typing import NamedTuple

from rlsuite.training.config import Config
from rlsuite.training.env.specs import find_spec

_QUICK_ENVS = ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text", "rlsuite.")
_QUICK_FACTOR = 64


class Budgets(NamedTuple):
    selection: int
    """For all the measurements during training together."""
    result: int
    baseline: int


def budgets_of(config: Config) -> Budgets:
    """Shares of the training's own steps. The floors keep a brief run's result worth having.

    They are higher for the envs whose steps are known to cost microseconds.
    """
    is_quick = str(find_spec(config.env).entry_point).startswith(_QUICK_ENVS)
    factor = _QUICK_FACTOR if is_quick else 1
    return Budgets(
        selection=max(config.steps, 4000 * factor),
        result=max(config.steps // 2, 3000 * factor),
        baseline=max(config.steps // 4, 3000 * factor),
    )
