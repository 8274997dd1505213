"""From what the user gave, and the shipped settings under it, to one config."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from rlsuite.agents.registry import abilities_of, algorithm_name, family_of
from rlsuite.core.documents import Document, read_mapping, validate
from rlsuite.training import zoo
from rlsuite.training.config import Config, Layer, merge
from rlsuite.training.imports import allowed_by, import_for
from rlsuite.training.scenario import find_scenario

_LOOKS_LIKE_A_PATH = re.compile(r"\w\.[A-Za-z]\w*$|[\w.][/\\]")
_FOR_LEARNING = ("steps", "n_envs", "normalize", "reward_scale", "hyperparameters")


def _learners_discount(layer: Layer) -> object:
    hyperparameters = layer.get("hyperparameters")
    return hyperparameters.get("gamma") if isinstance(hyperparameters, Mapping) else None


def _yielding_its_discount(under: Layer, over: Layer) -> Document:
    """`under` without the `hyperparameters.gamma` that would beat the `gamma` of a later layer."""
    layer = merge(under)
    if over.get("gamma") is not None and _learners_discount(layer) is not None:
        del layer["hyperparameters"]["gamma"]
    return layer


def paths_beside(file: Path, arguments: Layer) -> dict[str, str]:
    """Those of any env's arguments that look like a path, and name something beside `file`."""
    return {
        key: str(file.parent / value)
        for key, value in arguments.items()
        if isinstance(value, str) and _LOOKS_LIKE_A_PATH.search(value)
        if file.parent != Path() and os.path.exists(file.parent / value)  # noqa: PTH110
    }


def given_settings(settings: Layer, file: Path | None, allowed: Collection[str]) -> Document:
    """`settings` over the config `file`, checked, without the sections that are for tuning."""
    document = read_mapping(file) if file else {}
    if file and zoo.is_zoo_file(document):
        document = zoo.as_config(document, file, settings.get("env"), settings.get("algo"))
    if isinstance(settings.get("algo"), str):
        algorithm_name(settings["algo"])  # so that a slip in an option is not laid to the file
    given = merge(_yielding_its_discount(document, settings), settings)
    given = {k: v for k, v in given.items() if v is not None and k not in ("search", "study")}
    config = validate(Config, given, str(file or "config"))
    import_for(config, allowed_by(settings, allowed))
    scenario = find_scenario(config)
    if file:
        # A file's paths are relative to the file.
        own = scenario.input_files(document.get("env_kwargs") or {})
        paths = {key: str(file.parent / path) for key, path in own.items()}
        for section in ("env_kwargs", "train_env_kwargs"):
            found = paths_beside(file, document.get(section) or {})
            found |= paths if section == "env_kwargs" else {}
            if found:
                given = merge(given, {section: found}, {section: settings.get(section)})
    for key in given.keys() & {"algo", "scenario"}:
        given[key] = getattr(config, key)
    return {key: value for key, value in given.items() if value is not None}


def over_shipped(given: Layer, source: str = "config") -> Config:
    """`given` over the shipped settings. It imports nothing."""
    config = validate(Config, given, source)
    scenario = find_scenario(config)
    algo = config.algo if "algo" in given else scenario.default_algo
    under = {"algo": algo} | scenario.shipped({**given, "algo": family_of(algo)})
    left_out = abilities_of(algo).unused + (() if config.shipped else _FOR_LEARNING)
    under = {key: value for key, value in under.items() if key not in left_out}
    return validate(Config, merge(_yielding_its_discount(under, given), given), source)


def resolve_config(
    settings: Layer, file: Path | None = None, allowed: Collection[str] = ()
) -> Config:
    """`settings` over the config `file` over the shipped settings."""
    return over_shipped(given_settings(settings, file, allowed), str(file or "config"))
