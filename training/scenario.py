"""What can be said of a problem from its config alone, and which scenario a config has."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from rlsuite.core import references
from rlsuite.core.documents import Document
from rlsuite.core.errors import InputError, suggestion
from rlsuite.training.config import Config, Layer
from rlsuite.training.report.results import Section, interval
from rlsuite.training.yardstick import Presenter, Score, Yardstick

__all__ = ["Presenter", "Scenario", "Score", "Section", "Yardstick", "interval"]


class Scenario:
    """A kind of problem. As it stands, it serves any Gymnasium env."""

    yardstick: ClassVar[type[Yardstick]] = Yardstick
    needs: ClassVar[Mapping[type, str]] = {}
    """The classes or protocols that a learner must be of, each with what is said of any other."""
    default_algo = "ppo"
    uncopied_inputs: tuple[str, ...] = ()
    """Input files too large or too private to copy. A run keeps their paths and hashes."""
    has_discount = False
    """Whether its yardstick is measured at the config's `gamma`."""
    wants_masks = False
    """Whether a learner that can keep to the env's masks does so, though they are not a user's."""
    shipped_depends_on: tuple[str, ...] = ()
    """The keys that `shipped` reads, beside `algo` and the env's arguments."""

    @classmethod
    def shipped(cls, given: Layer) -> Document:
        """The settings that lie under the user's, which are `given`.

        There, `algo` is the nearest registered algorithm that the user's inherits from.
        """
        return {}

    @classmethod
    def input_files(cls, env_kwargs: Layer) -> dict[str, Path]:
        """The files that `env_kwargs` names, by key."""
        return {}

    @classmethod
    def terms(cls, config: Config) -> Document:
        """What runs must share to be ranked together, beside their env's id and input files."""
        return dict(config.env_kwargs)

    @classmethod
    def yardstick_for(cls, config: Config) -> type[Yardstick]:
        """Where wrappers hide the env from its own yardstick, it is set against random actions."""
        is_hidden = cls.yardstick.needs_bare_env and not config.wrapping.is_bare
        return Yardstick if is_hidden else cls.yardstick


def find_scenario(config: Config) -> type[Scenario]:
    """The one that the config names, or else the one that is registered for its env."""
    name = config.scenario
    registered = references.registered("rlsuite.scenarios")
    if name is None:
        name = config.env_id if config.env_id in registered else "any-env"
    if references.is_reference(name):
        found = references.find(name, "scenario")
    elif name in registered:
        found = registered[name].load()
    else:
        raise InputError(
            f"scenario: expected FILE:NAME, not {name!r}. {suggestion(name, registered)}"
        )
    if not issubclass(found, Scenario):
        raise InputError(f"scenario: {name} is not a subclass of Scenario.")
    usual = registered[config.env_id].load() if config.env_id in registered else found
    if usual.uncopied_inputs and not issubclass(found, usual):
        raise InputError(
            f"scenario: on {config.env_id} it must subclass {usual.__module__}.{usual.__name__}, "
            "which holds the test's data out, and keeps your data out of reports."
        )
    return found
