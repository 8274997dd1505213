"""Keeping this machine's folders, and the user's secrets, out of the files that people share."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path, PureWindowsPath
from typing import TypeVar

import yaml
from pydantic import JsonValue

# From the root, a drive, a network share or an address such as `sqlite:///`.
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|\\\\|[\w+]+:///")
_SECRET_NAME = re.compile(
    r"(.*[_.-])?(api_?key|access_?key|private_?key|secret(_?key)?|token|passw(or)?d|credentials?)",
    re.IGNORECASE,
)
_PASSWORD_IN_ADDRESS = re.compile(
    r"(://[^/:@\s]*:)\S*(?=@)|((?:key|token|secret|password)=)[^&;\s]+"
)
_HIDDEN = "***"

Value = TypeVar("Value")


def without_secret(name: object, value: Value) -> Value | str:
    """`value`, unless it is text and its `name` marks it as a secret. An address loses its own."""
    if not isinstance(value, str):
        return value
    if _SECRET_NAME.fullmatch(str(name)):
        return _HIDDEN
    return _PASSWORD_IN_ADDRESS.sub(lambda found: (found[1] or found[2]) + _HIDDEN, value)


def without_folders(value: JsonValue) -> JsonValue:
    """`value` with each absolute path in it cut down to `…/name`, and without secrets."""
    if isinstance(value, dict):
        return {key: without_folders(without_secret(key, part)) for key, part in value.items()}
    if isinstance(value, list):
        return [without_folders(part) for part in value]
    if isinstance(value, str) and _ABSOLUTE.match(value):
        return f"…/{PureWindowsPath(value).name}"  # which parts a path at either kind of slash
    shown: JsonValue = without_secret("", value)
    return shown


def without_data(
    arguments: Mapping[str, JsonValue], private: Collection[str]
) -> dict[str, JsonValue]:
    """An env's `arguments`, with a hash in place of any data written out under a `private` key."""
    shown = dict(arguments)
    for key in private:
        if isinstance(shown.get(key), list | dict):
            digest = hashlib.sha256(json.dumps(shown[key]).encode()).hexdigest()
            shown[key] = f"private data with hash {digest[:12]}"
    return shown


def as_shown(config: Mapping[str, JsonValue], private: Collection[str] = ()) -> str:
    """`config` as YAML for a report. `private` are as for `without_data`."""
    shown = dict(config)
    for section in ("env_kwargs", "train_env_kwargs"):
        if isinstance(arguments := shown.get(section), dict):
            shown[section] = without_data(arguments, private)
    return yaml.safe_dump(without_folders(shown), sort_keys=False, allow_unicode=True)


def relative_to(folder: Path, file: Path) -> str:
    """The way from `folder` to `file`."""
    target = file.parent.resolve() / file.name
    start = folder.resolve()
    if target.drive != start.drive:
        return str(target)
    return Path(os.path.relpath(target, start)).as_posix()
