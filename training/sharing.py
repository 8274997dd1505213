"""Keeping this machine's folders out of the files that people share."""

import os
import re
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


def as_shown(config: JsonValue) -> str:
    """`config` as YAML for a report."""
    return yaml.safe_dump(without_folders(config), sort_keys=False, allow_unicode=True)


def relative_to(folder: Path, file: Path) -> str:
    """The way from `folder` to `file`."""
    target = file.parent.resolve() / file.name
    start = folder.resolve()
    if target.drive != start.drive:
        return str(target)
    return Path(os.path.relpath(target, start)).as_posix()
