"""What an SB3 algorithm's class says of it, before it is built."""

import inspect

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from rlsuite.agents.abilities import EVERY_FORM, Abilities, ActionForm


def parameters_of(kind: type, method: str = "__init__") -> dict[str, inspect.Parameter]:
    """A method that takes `**kwargs` also has the parameters of the one that it overrides."""
    found: dict[str, inspect.Parameter] = {}
    for ancestor in kind.__mro__:
        if method not in vars(ancestor):
            continue
        parameters = inspect.signature(vars(ancestor)[method]).parameters.values()
        for each in parameters:
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                found.setdefault(each.name, each)
        if not any(each.kind is each.VAR_KEYWORD for each in parameters):
            break
    return found


def _inherited(kind: type, method: str) -> set[str]:
    return {name for ancestor in kind.__mro__ for name in parameters_of(ancestor, method)}


def abilities_of(algorithm: type[BaseAlgorithm]) -> Abilities:
    """SB3 says which action spaces an algorithm takes only when it is built."""
    arguments = _inherited(algorithm, "__init__")
    is_off_policy = issubclass(algorithm, OffPolicyAlgorithm)
    if "use_masking" in _inherited(algorithm, "learn"):
        return Abilities(("discrete", "multi-discrete"), "always")
    forms: tuple[ActionForm, ...] = ("discrete", "continuous")
    if issubclass(algorithm, OnPolicyAlgorithm):
        forms = EVERY_FORM
    elif is_off_policy:
        forms = ("discrete",) if "exploration_fraction" in arguments else ("continuous",)
    return Abilities(
        action_forms=forms,
        masks="optional" if "use_masks" in parameters_of(algorithm) else "never",
        has_memory="MlpLstmPolicy" in algorithm.policy_aliases,
        has_replay=is_off_policy,
    )
