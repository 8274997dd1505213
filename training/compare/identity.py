"""What a run's result records of its problem and method, so that comparing needs no import."""

import inspect
import sys
from collections.abc import Callable, Iterable

from gymnasium.envs.registration import EnvSpec
from pydantic import BaseModel, JsonValue

from rlsuite.training.compare.descriptions import Describer
from rlsuite.training.compare.env_code import definitions_of, sources_of
from rlsuite.training.config import Config
from rlsuite.training.env.specs import Creator, creator_of


class Identity(BaseModel):
    """Values are as `Describer` gives them, so a path stands for the data that is there."""

    defaults: dict[str, JsonValue] = {}
    """The env's arguments where the config gives none: its constructor's, and those registered."""
    env_kwargs: dict[str, JsonValue] = {}
    train_env_kwargs: dict[str, JsonValue] = {}
    registered_wrappers: list[JsonValue] = []
    wrappers: list[JsonValue] = []
    """The config's, each with its arguments other than the defaults."""
    code: str | None = None
    """A hash of the user's code in all of these, and of the user's modules that it imports."""
    variables: dict[str, JsonValue] = {}
    """What an entry point that is a function takes from around it."""
    files: dict[str, str] = {}
    """The hashes of the data files that the code opens, and that no argument names."""
    policy: dict[str, JsonValue] = {}
    """The `policy_kwargs` of an SB3 policy as they took effect, other than the defaults."""
    device: str | None = None
    """What `device: auto` came to, where that is known."""
    terms: dict[str, JsonValue] = {}
    """Those that the scenario says runs must share."""
    class_code: dict[str, str | None] = {}
    """Hashes of the code of a user's `algo` and `scenario`."""


def constructors_of(creator: Creator) -> list[Creator]:
    if not isinstance(creator, type):
        return [creator]
    return [vars(each)["__init__"] for each in creator.__mro__ if "__init__" in vars(each)]


def defaults_of(constructors: Iterable[Creator]) -> dict[str, object]:
    """A constructor that takes `**kwargs` passes them on to the next.

    It may pass a default of its own, so the next one's holds only for a name that it does not use.
    """
    defaults: dict[str, object] = {}
    used: set[str] = set()
    for constructor in constructors:
        try:
            parameters = inspect.signature(constructor).parameters.values()
        except ValueError:  # it is compiled
            break
        for each in parameters:
            if each.default is not each.empty and each.name not in used:
                defaults.setdefault(each.name, each.default)
        if not any(each.kind is each.VAR_KEYWORD for each in parameters):
            break
        for definition in definitions_of(constructor):
            for source in sources_of(definition)[:1]:
                used |= source.literals | source.keywords
    return defaults


def env_defaults(spec: EnvSpec, made: type | None = None) -> dict[str, object]:
    """`made` is the class of the env that the entry point returned, if that is known."""
    creator = creator_of(spec)
    constructors = constructors_of(creator)
    if made is not None and not isinstance(creator, type):
        constructors += constructors_of(made)
    defaults = defaults_of(constructors)
    # Our envs take `**arguments`, and most check them against a schema.
    is_ours = str(spec.entry_point).startswith("rlsuite.")
    if is_ours and (schema := getattr(sys.modules[creator.__module__], "Options", None)):
        defaults |= {name: each.default for name, each in schema.model_fields.items()}
    return {**defaults, "max_episode_steps": spec.max_episode_steps, **spec.kwargs}


def terms_of(
    choose: Callable[[Config], dict[str, JsonValue]], config: Config, identity: Identity
) -> dict[str, JsonValue]:
    """A scenario's `choose` picks among the arguments. It may need their real values to do so."""
    described = identity.defaults | identity.env_kwargs
    real = identity.defaults | config.env_kwargs
    real = {key: value for key, value in real.items() if value is not None}
    chosen = choose(config.model_copy(update={"env_kwargs": real}))
    describe = Describer()
    return {
        key: described[key] if key in described and value == real.get(key) else describe(value)
        for key, value in chosen.items()
    }
