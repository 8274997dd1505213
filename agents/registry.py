"""Algorithms by name."""

import importlib
import inspect
import re
from dataclasses import replace
from typing import Any

from rlsuite.agents.abilities import Abilities, of_sb3
from rlsuite.agents.learner import Learner, Setup
from rlsuite.core.documents import validate
from rlsuite.core.errors import InputError, suggestion

ALGORITHMS = {
    "ppo": "rlsuite.agents:PPO",
    "a2c": "rlsuite.agents:A2C",
    "dqn": "rlsuite.agents:DQN",
    "ddpg": "rlsuite.agents:DDPG",
    "td3": "rlsuite.agents:TD3",
    "ladder": "rlsuite.agents.deep.ladder:Ladder",
    "dialogue": "rlsuite.agents.dialogue.learner:DialogueAgent",
    "td-prediction": "rlsuite.agents.tabular.learner:TDPrediction",
    "mc-prediction": "rlsuite.agents.tabular.learner:MonteCarloPrediction",
    "sarsa": "rlsuite.agents.tabular.learner:Sarsa",
    "expected-sarsa": "rlsuite.agents.tabular.learner:ExpectedSarsa",
    "q-learning": "rlsuite.agents.tabular.learner:QLearning",
    "double-q-learning": "rlsuite.agents.tabular.learner:DoubleQLearning",
    "dyna-q": "rlsuite.agents.tabular.learner:DynaQ",
    "model-based": "rlsuite.agents.tabular.learner:ModelBased",
    "reinforce": "rlsuite.agents.classical.reinforce:Reinforce",
    "actor-critic": "rlsuite.agents.classical.q_actor_critic:QActorCritic",
    "a3c": "rlsuite.agents.classical.a3c:A3C",
    "alphazero": "rlsuite.agents.alphazero.learner:AlphaZero",
    "sb3-ppo": "stable_baselines3:PPO",
    "sb3-a2c": "stable_baselines3:A2C",
    "sb3-dqn": "stable_baselines3:DQN",
    "sb3-ddpg": "stable_baselines3:DDPG",
    "sb3-td3": "stable_baselines3:TD3",
    "sac": "stable_baselines3:SAC",
    "ars": "rlsuite.agents.sb3.ars:ResumableARS",
    "crossq": "sb3_contrib:CrossQ",
    "maskable-ppo": "sb3_contrib:MaskablePPO",
    "qrdqn": "sb3_contrib:QRDQN",
    "recurrent-ppo": "sb3_contrib:RecurrentPPO",
    "tqc": "sb3_contrib:TQC",
    "trpo": "sb3_contrib:TRPO",
}
"""Each is an SB3 algorithm, or a `Learner` that is made from an env and a `Setup` and has the
schema of its hyperparameters as `Settings`."""

THOSE_THAT_MASK = "ppo, a2c, dqn or maskable-ppo"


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


def _is_sb3s(kind: type) -> bool:
    from stable_baselines3.common.base_class import BaseAlgorithm

    return issubclass(kind, BaseAlgorithm)


def abilities_of(name: str) -> Abilities:
    kind = _kind(name)
    return of_sb3(kind) if _is_sb3s(kind) else getattr(kind, "abilities", Abilities())


def hyperparameter_defaults(name: str) -> dict[str, Any]:
    kind = _kind(name)
    if not _is_sb3s(kind):
        return {key: field.default for key, field in kind.Settings.model_fields.items()}
    return {key: each.default for key, each in inspect.signature(kind.__init__).parameters.items()}


def _without_settled_masks(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """An algorithm that has no choice about masks takes `use_masks` only as what it does anyway."""
    masks = abilities_of(name).masks
    if masks == "optional" or "use_masks" not in given:
        return given
    if given["use_masks"] is not (masks == "always"):
        advice = "Use ppo" if masks == "always" else f"Use {THOSE_THAT_MASK}"
        raise InputError(f"hyperparameters.use_masks: {name} {masks} keeps to masks. {advice}.")
    return {key: value for key, value in given.items() if key != "use_masks"}


def check_settings(name: str, given: dict[str, Any], observation_space: Any) -> dict[str, Any]:
    """`given` with the defaults filled in, as `make_learner` would check it, but quickly."""
    from rlsuite.agents.sb3.hyperparameters import resolve

    given = _without_settled_masks(name, given)
    if schema := getattr(kind := _kind(name), "Settings", None):
        return dict(validate(schema, given, "hyperparameters").model_dump(mode="json"))
    return resolve(kind, given, observation_space)


def make_learner(name: str, env: Any, setup: Setup) -> Learner:
    """The learner called `name`, on an SB3 `VecEnv`."""
    from rlsuite.agents.sb3.learner import SB3Learner

    setup = replace(setup, hyperparameters=_without_settled_masks(name, setup.hyperparameters))
    if _is_sb3s(kind := _kind(name)):
        return SB3Learner(name, kind, env, setup)
    learner: Learner = kind(env, setup)
    return learner
