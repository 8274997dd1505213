"""Importing runs code, so a config or a run imports only what its user has named or allowed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlsuite.core import references
from rlsuite.core.classes import allow
from rlsuite.core.errors import InputError
from rlsuite.training.config import Config, Layer, split_id
from rlsuite.training.env.specs import find_spec

_TRUSTED_MODULES = ("rlsuite.envs", "gymnasium", "gymnasium.envs")


def _typed_modules(settings: Layer) -> Iterator[str]:
    yield split_id(str(settings.get("env", "")))[0]
    for key in ("algo", "scenario"):
        if isinstance(value := settings.get(key), str) and references.is_reference(value):
            yield references.module_of(value)


def allowed_by(settings: Layer, allow_import: Collection[str]) -> list[str]:
    """The modules that the user has named: by `--allow-import`, or in `settings` of their own."""
    names = [allow_import] if isinstance(allow_import, str) else allow_import
    return [name.removesuffix(".py") for name in (*names, *_typed_modules(settings)) if name]


def import_for(config: Config, allowed: Collection[str]) -> None:
    """Import the `allowed` modules. The config's env may name no other."""
    allowed = allowed_by({}, allowed)
    module = split_id(config.env)[0]
    if module and module not in _TRUSTED_MODULES and module not in allowed:
        raise InputError(
            f"The env {config.env!r} would import the module {module!r}. "
            f"If you trust it, add: --allow-import {module} (in Python, allow_import=[{module!r}])"
        )
    for key, reference in config.references.items():
        if references.module_of(reference) in allowed:
            references.make_importable(reference, key)
    allow(allowed)


@dataclass(frozen=True)
class Definitions:
    """What a config names that a script may have defined, for a worker that cannot import it."""

    spec: EnvSpec
    classes: dict[str, type]

    @staticmethod
    def of(config: Config) -> "Definitions":
        classes = {each: references.find(each, key) for key, each in config.references.items()}
        return Definitions(find_spec(config.env), classes)

    def install(self) -> None:
        gym.registry.setdefault(self.spec.id, self.spec)
        references.remember(self.classes)
