"""Classes that a config names. Naming one never imports a module outside our dependencies."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import TypeVar

from rlsuite.core import blame
from rlsuite.core.errors import InputError, suggestion

Base = TypeVar("Base")

_TRUSTED = (
    *("gymnasium.wrappers", "rlsuite.agents", "rlsuite.envs", "sb3_contrib.common"),
    *("stable_baselines3.common", "stable_baselines3.her", "torch.nn", "torch.optim"),
)
_ABBREVIATIONS = {"nn": "torch.nn", "th": "torch", "gym": "gymnasium"}
_REFUSED = {
    **dict.fromkeys(
        ["Monitor", "RecordVideo", "VecMonitor", "VecVideoRecorder"],
        "writes files, which a config cannot ask for",
    ),
    **dict.fromkeys(
        ["NormalizeObservation", "NormalizeReward", "VecNormalize"],
        "would lose its statistics: use `normalize`, which saves them",
    ),
}


def allow(modules: Iterable[str]) -> None:
    """Import modules that the user trusts, so that configs may name what is in them.

    The working directory is searched only for these. It may be someone else's run.
    """
    for module in modules:
        try:
            if not importlib.util.find_spec(module.partition(".")[0]) and "" not in sys.path:
                sys.path.append("")
            importlib.import_module(module)
        except (ModuleNotFoundError, TypeError, ValueError) as error:
            if not (isinstance(error, ModuleNotFoundError) or blame.is_ours(error)):
                raise
            raise InputError(f"cannot import {module!r}: {error}.") from None


def imported_module(name: str, source: str) -> ModuleType:
    """`source` names it. It is imported here only if it is one of our dependencies."""
    if any(f"{name}.".startswith(f"{each}.") for each in _TRUSTED):
        allow([name])
    if name not in sys.modules:
        raise InputError(
            f"{source} would import the module {name!r}. "
            f"If you trust it, add: --allow-import {name} (in Python, allow_import=[{name!r}])"
        )
    return sys.modules[name]


def find_class(name: str, kind: type[Base], key: str, homes: Iterable[str] = ()) -> type[Base]:
    """The subclass of `kind` called `name`, for the config's `key`.

    A name with no dot is looked up in the modules `homes`, in any letter case.
    """
    first, dot, rest = name.partition(".")
    module, _, own_name = (_ABBREVIATIONS.get(first, first) + dot + rest).rpartition(".")
    source = f"{key}: {name!r}"
    places = [imported_module(each, source) for each in ([module] if module else homes)]
    found = {
        label.lower(): value
        for place in places
        for label, value in vars(place).items()
        if isinstance(value, type) and issubclass(value, kind)
    }
    if (chosen := found.get(own_name.lower())) is None:
        hint = suggestion(own_name, [each.__name__ for each in found.values()]) if found else ""
        raise InputError(f"{key}: {name!r} is not a kind of {kind.__name__}. {hint}".strip())
    for ancestor in chosen.__mro__:
        if ancestor.__name__ in _REFUSED:
            raise InputError(f"{key}: {name!r} {_REFUSED[ancestor.__name__]}.")
    return chosen
