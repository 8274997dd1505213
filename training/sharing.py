"""Keeping this machine's folders out of the files that people share."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path, PureWindowsPath

import yaml
from pydantic import JsonValue

# From the root, a drive, a network share or an address such as `sqlite:///`.
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|\\\\|[\w+]+:///")


def without_folders(value: JsonValue) -> JsonValue:
    """`value` with each absolute path in it cut down to `…/name`."""
    if isinstance(value, dict):
        return {key: without_folders(part) for key, part in value.items()}
    if isinstance(value, list):
        return [without_folders(part) for part in value]
    if isinstance(value, str) and _ABSOLUTE.match(value):
        return f"…/{PureWindowsPath(value).name}"  # which parts a path at either kind of slash
    return value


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
