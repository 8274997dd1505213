"""Learners and planners.

`PPO`, `A2C`, `DQN`, `DDPG` and `TD3` are SB3's, compiled. They load on first use, so that planning
does not wait for torch.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlsuite.agents.deep.a2c import A2C
    from rlsuite.agents.deep.dqn import DQN
    from rlsuite.agents.deep.ppo import PPO
    from rlsuite.agents.deep.td3 import DDPG, TD3

__all__ = ["A2C", "DDPG", "DQN", "PPO", "TD3"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "td3" if name == "DDPG" else name.lower()
    return getattr(importlib.import_module(f"{__name__}.deep.{module}"), name)
