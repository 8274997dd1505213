"""What runs must share to be ranked together, and to count as seeds of one method."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from rlsuite.core.errors import InputError
from rlsuite.core.references import label_of
from rlsuite.training.compare.descriptions import Describer
from rlsuite.training.compare.identity import Identity
from rlsuite.training.config import Config, flatten

_NOT_A_SETTING = (
    "seed",
    "env",
    "scenario",
    "shipped",
    "checkpoint_seconds",
    "evaluation.final_episodes",
)
_CODE = "the hash of the env's code"


class Origin(NamedTuple):
    """What a run says of how it was made."""

    path: Path
    config: Config
    inputs: dict[str, str]
    """In place of the paths of the scenario's input files."""
    score_name: str
    env_code: str | None
    identity: Identity | None
    """Runs of 0.3.0 have none."""


def differing(documents: Sequence[Mapping[str, JsonValue]]) -> list[str]:
    keys = dict.fromkeys(key for each in documents for key in each)
    return [
        key for key in keys if any(each.get(key) != documents[0].get(key) for each in documents)
    ]


def _arguments(origin: Origin, identity: Identity) -> dict[str, JsonValue]:
    return {**identity.defaults, **identity.env_kwargs, **origin.inputs}


def _problem(origin: Origin, identity: Identity) -> dict[str, JsonValue]:
    return {
        "env": origin.config.env_id,
        "scenario": label_of(origin.config.scenario) if origin.config.scenario else None,
        **identity.terms,
        **origin.inputs,
        "the list of wrappers": [*identity.registered_wrappers, *identity.wrappers],
        "the score": origin.score_name,
    }


def _found(origin: Origin, identity: Identity) -> dict[str, JsonValue]:
    """What was found behind the env. Runs may have opened different ones of its files."""
    return {
        _CODE: origin.env_code,
        f"{_CODE} with its wrappers and imports": identity.code,
        "the hash of the scenario's code": identity.class_code.get("scenario"),
        **{f"the entry point's {name}": each for name, each in identity.variables.items()},
        **{f"the hash of the env's file {name}": each for name, each in identity.files.items()},
    }


def _refusal(
    key: str, values: Mapping[Path, Mapping[str, JsonValue]], advice: str = ""
) -> InputError:
    where = (f"{each.get(key, 'not set')!s:.160} in {path}" for path, each in values.items())
    return InputError(
        f"Runs of different problems cannot be ranked: {key} is {', and '.join(where)}.{advice}"
    )


def _check_equal(problems: Mapping[Path, Mapping[str, JsonValue]]) -> None:
    for one, other in itertools.pairwise(problems):
        for key in differing([problems[one], problems[other]]):
            raise _refusal(key, {one: problems[one], other: problems[other]})


def _check_agreement(findings: Mapping[Path, Mapping[str, JsonValue]]) -> None:
    """Only what two runs have both recorded can tell them apart."""
    first_with: dict[str, Path] = {}
    for path, found in findings.items():
        for key, value in found.items():
            first = first_with.setdefault(key, path)
            if findings[first][key] != value:
                advice = " If the change is harmless, add --same-env."
                raise _refusal(key, {first: findings[first], path: found}, advice)


def _settings(
    origin: Origin, identity: Identity, problem: Mapping[str, JsonValue]
) -> dict[str, JsonValue]:
    config, describe = origin.config, Describer()
    hyperparameters = config.hyperparameters
    if isinstance(often := hyperparameters.get("train_freq"), list) and often[1] == "step":
        hyperparameters = hyperparameters | {"train_freq": often[0]}
    recorded = {"env_kwargs", "train_env_kwargs", "wrappers", "vec_wrappers"}
    document = config.model_dump(mode="json", exclude=recorded)
    document["algo"] = config.algo_label
    document["code"] = identity.class_code.get("algo")
    document["hyperparameters"] = hyperparameters | {"policy_kwargs": identity.policy}
    document["evaluation"]["times"] = config.evaluation.most_times
    document["evaluation"]["episodes"] = config.evaluation.most_episodes
    if "gamma" in problem or config.gamma == hyperparameters.get("gamma"):
        del document["gamma"]
    arguments = _arguments(origin, identity)
    document["env_kwargs"] = {key: each for key, each in arguments.items() if key not in problem}
    document["train_env_kwargs"] = {
        key: each for key, each in identity.train_env_kwargs.items() if each != arguments.get(key)
    }
    # A float stays one, as a method's label has it.
    flat = flatten(document).items()
    settings = {key: each if isinstance(each, float) else describe(each) for key, each in flat}
    return {
        key: each
        for key, each in settings.items()
        if key not in _NOT_A_SETTING and each is not None
    }


def settings_of(origins: Sequence[Origin], same_env: bool) -> list[dict[str, JsonValue]]:
    """By dotted key: what runs must share to be seeds of one method.

    It refuses runs of different problems. With `same_env`, a change to the code of a user's env,
    or to a file that no argument names, does not make it another problem.
    """
    distinct = {
        each.config.model_dump_json(exclude={"seed"}): (each.config, each.identity)
        for each in origins
        if each.identity
    }
    problems, findings, settings = {}, {}, []
    mixes_devices = len({each.config.device for each in origins}) > 1
    for origin in origins:
        identity = origin.identity
        if identity is None:
            from rlsuite.training.compare import older_results  # it loads torch

            identity = older_results.assumed_identity(origin.config, list(distinct.values()))
            origin = origin._replace(config=older_results.with_newer_defaults(origin.config))
        problems[origin.path] = _problem(origin, identity)
        findings[origin.path] = _found(origin, identity)
        settings.append(_settings(origin, identity, problems[origin.path]))
        if mixes_devices and origin.config.device == "auto" and identity.device:
            settings[-1]["device"] = identity.device
    _check_equal(problems)
    if not same_env:
        _check_agreement(findings)
    return settings
