"""Algorithms by name."""

import importlib
import re
from typing import Any

from rlsuite.agents.learner import Learner, Setup
from rlsuite.envs.errors import InputError, suggestion

ALGORITHMS = {
    "ppo": "rlsuite.agents:PPO",
    "a2c": "rlsuite.agents:A2C",
    "dqn": "rlsuite.agents:DQN",
    "ddpg": "rlsuite.agents:DDPG",
    "td3": "rlsuite.agents:TD3",
    "ladder": "rlsuite.agents.ladder:Ladder",
    "dialogue": "rlsuite.agents.dialogue.learner:DialogueAgent",
    "sb3-ppo": "stable_baselines3:PPO",
    "sb3-a2c": "stable_baselines3:A2C",
    "sb3-dqn": "stable_baselines3:DQN",
    "sb3-ddpg": "stable_baselines3:DDPG",
    "sb3-td3": "stable_baselines3:TD3",
    "sac": "stable_baselines3:SAC",
    "ars": "rlsuite.agents.ars:ResumableARS",
    "crossq": "sb3_contrib:CrossQ",
    "maskable-ppo": "sb3_contrib:MaskablePPO",
    "qrdqn": "sb3_contrib:QRDQN",
    "recurrent-ppo": "sb3_contrib:RecurrentPPO",
    "tqc": "sb3_contrib:TQC",
    "trpo": "sb3_contrib:TRPO",
}
"""Each is an SB3 algorithm, or a `Learner` that is made from an env and a `Setup`."""


def algorithm_name(spelling: str) -> str:
    """The registry's name for `spelling`, in which case and punctuation don't matter."""
    names = {re.sub(r"[-_]", "", name): name for name in ALGORITHMS}
    if name := names.get(re.sub(r"[-_ ]", "", spelling.lower())):
        return name
    raise InputError(f"unknown algorithm {spelling!r}. {suggestion(spelling, ALGORITHMS)}")


def make_learner(name: str, env: Any, setup: Setup) -> Learner:
    """The learner called `name`, on an SB3 `VecEnv`."""
    from stable_baselines3.common.base_class import BaseAlgorithm

    from rlsuite.agents.sb3_learner import SB3Learner

    module, _, attribute = ALGORITHMS[name].partition(":")
    kind = getattr(importlib.import_module(module), attribute)
    if issubclass(kind, BaseAlgorithm):
        return SB3Learner(name, kind, env, setup)
    learner: Learner = kind(env, setup)
    return learner
