"""Algorithms by name."""

import importlib
import re
from typing import Any

from rlsuite.agents.learner import Learner, Setup
from rlsuite.envs.documents import validate
from rlsuite.envs.errors import InputError, suggestion

ALGORITHMS = {
    "ppo": "rlsuite.agents:PPO",
    "a2c": "rlsuite.agents:A2C",
    "dqn": "rlsuite.agents:DQN",
    "ddpg": "rlsuite.agents:DDPG",
    "td3": "rlsuite.agents:TD3",
    "ladder": "rlsuite.agents.ladder:Ladder",
    "dialogue": "rlsuite.agents.dialogue.learner:DialogueAgent",
    "td-prediction": "rlsuite.agents.tabular.learner:TDPrediction",
    "mc-prediction": "rlsuite.agents.tabular.learner:MonteCarloPrediction",
    "sarsa": "rlsuite.agents.tabular.learner:Sarsa",
    "expected-sarsa": "rlsuite.agents.tabular.learner:ExpectedSarsa",
    "q-learning": "rlsuite.agents.tabular.learner:QLearning",
    "double-q-learning": "rlsuite.agents.tabular.learner:DoubleQLearning",
    "dyna-q": "rlsuite.agents.tabular.learner:DynaQ",
    "model-based": "rlsuite.agents.tabular.learner:ModelBased",
    "reinforce": "rlsuite.agents.policy_based.reinforce:Reinforce",
    "actor-critic": "rlsuite.agents.policy_based.q_actor_critic:QActorCritic",
    "a3c": "rlsuite.agents.policy_based.a3c:A3C",
    "alphazero": "rlsuite.agents.alphazero.learner:AlphaZero",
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
"""Each is an SB3 algorithm, or a `Learner` that is made from an env and a `Setup` and has the
schema of its hyperparameters as `Settings`."""


def algorithm_name(spelling: str) -> str:
    """The registry's name for `spelling`, in which case and punctuation don't matter."""
    names = {re.sub(r"[-_]", "", name): name for name in ALGORITHMS}
    names["ppolstm"] = "recurrent-ppo"  # as RL Zoo calls it
    if name := names.get(re.sub(r"[-_ ]", "", spelling.lower())):
        return name
    raise InputError(f"unknown algorithm {spelling!r}. {suggestion(spelling, ALGORITHMS)}")


def _kind(name: str) -> Any:
    module, _, attribute = ALGORITHMS[name].partition(":")
    return getattr(importlib.import_module(module), attribute)


def check_settings(name: str, given: dict[str, Any], observation_space: Any) -> dict[str, Any]:
    """`given` with the defaults filled in, as `make_learner` would check it, but quickly."""
    from rlsuite.agents.hyperparameters import resolve

    if schema := getattr(kind := _kind(name), "Settings", None):
        return dict(validate(schema, given, "hyperparameters").model_dump(mode="json"))
    return resolve(kind, given, observation_space)


def make_learner(name: str, env: Any, setup: Setup) -> Learner:
    """The learner called `name`, on an SB3 `VecEnv`."""
    from stable_baselines3.common.base_class import BaseAlgorithm

    from rlsuite.agents.sb3_learner import SB3Learner
    from rlsuite.agents.torch_state import spare_the_compiler

    spare_the_compiler()
    if issubclass(kind := _kind(name), BaseAlgorithm):
        return SB3Learner(name, kind, env, setup)
    learner: Learner = kind(env, setup)
    return learner
