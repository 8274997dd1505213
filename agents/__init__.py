"""Learners and planners.

The classes here are those of SB3 and sb3-contrib, compiled. They load on first use, so that
planning does not wait for torch.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rlsuite.agents.deep.a2c import A2C
    from rlsuite.agents.deep.dqn import DQN
    from rlsuite.agents.deep.maskable_ppo import MaskablePPO
    from rlsuite.agents.deep.ppo import PPO
    from rlsuite.agents.deep.qrdqn import QRDQN
    from rlsuite.agents.deep.recurrent_ppo import RecurrentPPO
    from rlsuite.agents.deep.sac import SAC
    from rlsuite.agents.deep.td3 import DDPG, TD3
    from rlsuite.agents.deep.tqc import TQC

__all__ = ["A2C", "DDPG", "DQN", "PPO", "QRDQN", "SAC", "TD3", "TQC", "MaskablePPO", "RecurrentPPO"]

_MODULES = {"DDPG": "td3", "MaskablePPO": "maskable_ppo", "RecurrentPPO": "recurrent_ppo"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _MODULES.get(name, name.lower())
    return getattr(importlib.import_module(f"{__name__}.deep.{module}"), name)
