"""The settings that ship with each scenario."""

import copy
import functools
from pathlib import Path

from rlsuite.core.documents import Document, read_mapping

_read_once = functools.cache(read_mapping)


def shipped_settings(scenario: str) -> Document:
    """The `settings.yaml` in the folder of that name."""
    return copy.deepcopy(_read_once(Path(__file__).with_name(scenario) / "settings.yaml"))
