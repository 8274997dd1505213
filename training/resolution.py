"""From what the user gave, and the shipped settings under it, to one config."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rlsuite.agents.registry import algorithm_name
from rlsuite.core.documents import read_mapping, validate
from rlsuite.training import zoo
from rlsuite.training.config import Config, merge
from rlsuite.training.env.specs import allowed_by, import_for
from rlsuite.training.scenario import FindScenario

_LOOKS_LIKE_A_PATH = re.compile(r"\w\.[A-Za-z]\w*$|[\w.][/\\]")
_FOR_LEARNING = ("steps", "n_envs", "normalize", "reward_scale", "hyperparameters")


def _learners_discount(layer: Mapping[str, Any]) -> object:
    hyperparameters = layer.get("hyperparameters")
    return hyperparameters.get("gamma") if isinstance(hyperparameters, Mapping) else None


def _yielding_its_discount(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`under` without the `hyperparameters.gamma` that would beat the `gamma` of a later layer."""
    layer = merge(under)
    if over.get("gamma") is not None and _learners_discount(layer) is not None:
        del layer["hyperparameters"]["gamma"]
    return layer


def _paths_beside(file: Path, arguments: Mapping[str, Any]) -> dict[str, str]:
    """Those of any env's arguments that look like a path, and name something beside `file`."""
    return {
        key: str(file.parent / value)
        for key, value in arguments.items()
        if isinstance(value, str) and _LOOKS_LIKE_A_PATH.search(value)
        if file.parent != Path() and os.path.exists(file.parent / value)  # noqa: PTH110
    }


def given_settings(
    settings: Mapping[str, Any], file: Path | None, find: FindScenario, allowed: Collection[str]
) -> dict[str, Any]:
    """`settings` over the config `file`, checked, without the sections that are for tuning."""
    document = read_mapping(file) if file else {}
    if file and zoo.is_zoo_file(document):
        document = zoo.as_config(document, file, settings.get("env"), settings.get("algo"))
    if isinstance(settings.get("algo"), str):
        algorithm_name(settings["algo"])  # so that a slip in an option is not laid to the file
    given = merge(_yielding_its_discount(document, settings), settings)
    given = {k: v for k, v in given.items() if v is not None and k not in ("search", "study")}
    config = validate(Config, given, str(file or "config"))
    import_for(config.env, allowed_by(settings, allowed))
    scenario = find(config.env)
    if file:
        # A file's paths are relative to the file.
        own = scenario.input_files(document.get("env_kwargs") or {})
        paths = {key: str(file.parent / path) for key, path in own.items()}
        for section in ("env_kwargs", "train_env_kwargs"):
            found = _paths_beside(file, document.get(section) or {})
            found |= paths if section == "env_kwargs" else {}
            if found:
                given = merge(given, {section: found}, {section: settings.get(section)})
    if "algo" in given:
        given["algo"] = config.algo
    return {key: value for key, value in given.items() if value is not None}


def resolve_config(
    settings: Mapping[str, Any], file: Path | None, find: FindScenario, allowed: Collection[str]
) -> Config:
    """`settings` over the config `file` over the shipped settings."""
    given = given_settings(settings, file, find, allowed)
    source = str(file or "config")
    under = find(given["env"]).shipped(given)
    if not validate(Config, given, source).shipped:
        under = {key: value for key, value in under.items() if key not in _FOR_LEARNING}
    return validate(Config, merge(_yielding_its_discount(under, given), given), source)
