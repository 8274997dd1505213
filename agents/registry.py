"""From a config's `algo` to a learner. `pyproject.toml` lists our algorithms, as entry points."""

import inspect
import re
from dataclasses import replace
from importlib.metadata import EntryPoint
from typing import TYPE_CHECKING

from gymnasium import Space

from rlsuite.agents.abilities import Abilities, Hyperparameters
from rlsuite.agents.learner import Learner, Setup
from rlsuite.core import references
from rlsuite.core.errors import InputError, suggestion

if TYPE_CHECKING:
    from rlsuite.agents.vec_env import EpisodeMonitor

THOSE_THAT_MASK = "ppo, a2c, dqn, maskable-ppo or recurrent-ppo"


def algorithms() -> dict[str, EntryPoint]:
    """Ours, and those of any installed plug-ins."""
    return references.registered("rlsuite.algorithms")


def _registered_name(kind: type) -> str | None:
    for name, entry in algorithms().items():
        if entry.attr == kind.__name__ and entry.load() is kind:
            return name
    return None


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def algorithm_name(given: str | type) -> str:
    """As a config stores it. In a registered name, case and punctuation don't matter."""
    if isinstance(given, type):
        return _registered_name(given) or references.as_reference(given)
    if references.is_reference(given):
        return references.as_reference(given)
    names = {_letters(name): name for name in algorithms()}
    names["ppolstm"] = "recurrent-ppo"  # as RL Zoo calls it
    if name := names.get(_letters(given)):
        return name
    if given.endswith(".py"):
        raise InputError(f"name the class too, as in {given}:MyLearner.")
    raise InputError(f"unknown algorithm {given!r}. {suggestion(given, algorithms())}")


def _class_of(name: str) -> type:
    if references.is_reference(name):
        return references.find(name, "algo")
    loaded: type = algorithms()[name].load()
    return loaded


def family_of(name: str) -> str:
    """The registered algorithm whose shipped settings it takes: itself, or its nearest ancestor."""
    if not references.is_reference(name):
        return name
    return next(filter(None, map(_registered_name, _class_of(name).__mro__)), name)


def learner_class(name: str) -> type[Learner]:
    from stable_baselines3.common.base_class import BaseAlgorithm

    from rlsuite.agents.sb3.learner import as_learner

    kind = _class_of(name)
    if not issubclass(kind, BaseAlgorithm | Learner):
        raise InputError(f"algo: {name} is not a subclass of an SB3 algorithm or of Learner.")
    if inspect.isabstract(kind):
        missing = ", ".join(sorted(kind.__abstractmethods__))
        raise InputError(f"algo: {name} lacks these methods: {missing}.")
    return kind if issubclass(kind, Learner) else as_learner(kind)


def abilities_of(name: str) -> Abilities:
    return learner_class(name).abilities


def _without_settled_masks(name: str, given: Hyperparameters) -> Hyperparameters:
    """An algorithm that has no choice about masks takes `use_masks` only as what it does anyway."""
    masks = abilities_of(name).masks
    if masks == "optional" or "use_masks" not in given:
        return given
    if given["use_masks"] is not (masks == "always"):
        advice = "Use ppo" if masks == "always" else f"Use {THOSE_THAT_MASK}"
        raise InputError(f"hyperparameters.use_masks: {name} {masks} keeps to masks. {advice}.")
    return {key: value for key, value in given.items() if key != "use_masks"}


def check_settings(
    name: str, given: Hyperparameters, observations: Space[object]
) -> Hyperparameters:
    """`given` with the defaults filled in, as `make_learner` would check it, but quickly."""
    return learner_class(name).filled(_without_settled_masks(name, given), observations)


def make_learner(name: str, env: "EpisodeMonitor", setup: Setup) -> Learner:
    hyperparameters = _without_settled_masks(name, setup.hyperparameters)
    return learner_class(name)(env, replace(setup, name=name, hyperparameters=hyperparameters))
