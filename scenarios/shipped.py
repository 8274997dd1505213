"""The settings that ship with each scenario."""

from pathlib import Path

from rlsuite.core.documents import Document, read_mapping


def shipped_settings(scenario: str) -> Document:
    """The `settings.yaml` in the folder of that name."""
    return read_mapping(Path(__file__).with_name(scenario) / "settings.yaml")
