"""Algorithms and scenarios by name: `path.py:Name`, `module:Name`, or an installed entry point."""

import functools
import importlib.util
import os
import re
import sys
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from rlsuite.core.classes import imported_module
from rlsuite.core.errors import InputError

_passed: dict[str, type] = {}
"""The classes that a program has handed over, which no module need have."""


@functools.cache
def registered(group: str) -> dict[str, EntryPoint]:
    """What rlsuite and any installed plug-ins list under `group`. Nothing is imported."""
    found: dict[str, EntryPoint] = {}
    for entry in entry_points(group=group):
        first = found.setdefault(entry.name, entry)
        if first.value != entry.value:
            raise InputError(
                f"Two installed packages register {entry.name!r} in {group}: as {first.value} and "
                f"as {entry.value}. Uninstall one of them."
            )
    return found


def is_reference(text: str) -> bool:
    return ":" in text


def _file_of(reference: str) -> Path | None:
    place = reference.rpartition(":")[0]
    return Path(place).expanduser() if place.endswith(".py") else None


def module_of(reference: str) -> str:
    """A file is imported under its stem."""
    file = _file_of(reference)
    return file.stem if file else reference.rpartition(":")[0]


def label_of(text: str) -> str:
    """A reference without its folders, for titles and file names. Any other name is unchanged."""
    return f"{module_of(text)}.{text.rpartition(':')[2]}" if is_reference(text) else text


def as_reference(given: str | type) -> str:
    """As a config stores it. A file is named from the working folder."""
    if isinstance(given, type):
        reference = f"{given.__module__}:{given.__name__}"
        _passed[reference] = given
        return reference
    name, file = given.rpartition(":")[2], _file_of(given)
    pattern = r"\w[\w-]*" if file else r"\w+(\.\w+)*"
    if not (name.isidentifier() and re.fullmatch(pattern, module_of(given))):
        raise InputError(
            f"expected FILE.py:NAME or MODULE:NAME, not {given!r}. "
            "A file's own name can have letters, digits, dashes and underscores."
        )
    if file and file.anchor in ("", Path.cwd().anchor):
        return f"{Path(os.path.relpath(file)).as_posix()}:{name}"
    return given


def remember(classes: Mapping[str, type]) -> None:
    """Those that another process has found, by their references."""
    _passed.update(classes)


def make_importable(reference: str, key: str) -> None:
    """Let Python find the reference's file, and the modules beside it, as it does a script's."""
    file = _file_of(reference)
    if file is None:
        return
    if not file.is_file():
        raise InputError(f"{key}: {file}: no such file. It is looked for from the working folder.")
    spec = importlib.util.find_spec(file.stem)
    for other in (spec and spec.origin, file.name if Path(file.name).exists() else None):
        if other and Path(other).resolve() != file.resolve():
            raise InputError(f"{key}: {file} has the same name as the module {other}. Rename it.")
    if spec is None:
        sys.path.append(str(file.parent.absolute()))


def find(reference: str, key: str) -> type:
    """The class for the config's `key`. Its module must have been imported already."""
    if reference in _passed:
        return _passed[reference]
    module = imported_module(module_of(reference), f"{key}: {reference!r}")
    name = reference.rpartition(":")[2]
    found = getattr(module, name, None)
    if found is None and module.__name__ == "__main__":
        raise InputError(
            f"{key}: a script defined {name}. Open the run from that script, or name the class as "
            f"FILE.py:{name} in the run's config.yaml."
        )
    if not isinstance(found, type):
        raise InputError(f"{key}: the module {module.__name__} has no class {name!r}.")
    return found
