"""Finished runs of one problem, grouped by their settings and ranked."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlsuite.envs.documents import read_text
from rlsuite.envs.errors import InputError
from rlsuite.envs.kernels import Array
from rlsuite.training import statistics
from rlsuite.training.config import Config, flatten
from rlsuite.training.results import Result
from rlsuite.training.run_folder import RunFolder
from rlsuite.training.scenario import FindScenario

_NOT_A_SETTING = ("seed", "env", "shipped", "checkpoint_seconds", "evaluation.final_episodes")
_LONGEST_LABEL = 30
_CODE = "the hash of the env's code"


class Finished(NamedTuple):
    path: Path
    config: Config
    problem: dict[str, Any]
    settings: dict[str, Any]
    """By dotted key: what runs must share to be seeds of one method."""
    score: float
    steps: int
    seconds: float
    curve: Array
    """[3, points]: steps, seconds and the measurement."""


class Method(NamedTuple):
    label: str
    settings: str
    """Those that differ among its algorithm's methods."""
    runs: list[Finished]

    @property
    def scores(self) -> Array:
        return np.array([each.score for each in self.runs])


def _curve(file: Path) -> Array:
    lines = (line for line in read_text(file).splitlines() if ",eval/value," in line)
    points = np.array([(row[0], row[1], row[3]) for row in csv.reader(lines)], float).reshape(-1, 3)
    return np.asarray(points[~np.isnan(points[:, 2])].T)


def read_run(path: Path, find: FindScenario, same_env: bool) -> Finished:
    """It reads the run's results alone, and imports nothing that the run names.

    With `same_env`, a change to the code of a user's env does not make it another problem.
    """
    run = RunFolder(path)
    config, scenario, result = run.config, find(run.config.env), run.result()
    if not run.has_reached(config.steps):
        raise InputError(f"{path}: this run is not finished. Go on with `rlsuite resume`.")
    hashes = {
        key: f"a file with hash {each.sha256[:12]}" for key, each in run.manifest.inputs.items()
    }
    try:
        name, score = scenario.serving(config).score(config, result)
        score, seconds = -np.inf if score is None else float(score), float(result["seconds"])
        curve = _curve(path / "metrics.csv")
    except (IndexError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: its results are damaged. Go on with `rlsuite resume`.") from None
    problem = {"env": config.env_id, **scenario.problem(config), **hashes}
    problem |= {"wrappers": [*config.wrappers, *config.vec_wrappers], "the score": name}
    problem |= {} if same_env else {_CODE: result.get("env_code")}
    settings = flatten(config.model_dump(mode="json"))
    for key in (*_NOT_A_SETTING, *(f"env_kwargs.{key}" for key in problem)):
        settings.pop(key, None)
    return Finished(path, config, problem, settings, score, result["steps"], seconds, curve)


def _differing(documents: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for each in documents for key in each)
    return [
        key for key in keys if any(each.get(key) != documents[0].get(key) for each in documents)
    ]


def _check_one_problem(runs: Sequence[Finished]) -> None:
    for run in runs[1:]:
        for key in _differing([runs[0].problem, run.problem]):
            values = (
                f"{each.problem.get(key, 'not set')!s:.80} in {each.path}"
                for each in (runs[0], run)
            )
            advice = " If the change is harmless, add --same-env." * (key == _CODE)
            raise InputError(
                f"Runs of different problems cannot be ranked: {key} is "
                f"{', and '.join(values)}.{advice}"
            )


def _methods(groups: Sequence[list[Finished]]) -> list[Method]:
    """Of one algorithm. A label spells out what sets its method apart, if that is short."""
    keys, algo = _differing([each[0].settings for each in groups]), groups[0][0].config.algo
    names = {key: key.removeprefix("hyperparameters.") for key in keys}
    apart = [
        ", ".join(f"{name}={each[0].settings.get(key, 'default')}" for key, name in names.items())
        for each in groups
    ]
    if max(map(len, apart)) > _LONGEST_LABEL or len(set(apart)) < len(apart):
        labels = [f"{algo} #{number}" for number, _ in enumerate(groups, 1)]
    else:
        labels = [f"{algo} ({words})" if words else algo for words in apart]
    return list(map(Method, labels, apart, groups))


def methods_of(runs: Sequence[Finished]) -> list[Method]:
    """The best first."""
    _check_one_problem(runs)
    groups: dict[str, dict[int, Finished]] = {}
    for run in runs:
        seeds = groups.setdefault(json.dumps(run.settings, sort_keys=True), {})
        if (twin := seeds.setdefault(run.config.seed, run)) is not run:
            raise InputError(
                f"{twin.path} and {run.path} have the same settings and seed, so they are one "
                "sample. Leave one out, or train with another --seed."
            )
    members = [[seeds[seed] for seed in sorted(seeds)] for seeds in groups.values()]
    methods = [
        method
        for algo in dict.fromkeys(run.config.algo for run in runs)
        for method in _methods([each for each in members if each[0].config.algo == algo])
    ]
    return sorted(methods, key=lambda each: -statistics.interquartile_mean(each.scores))


def summarize(methods: Sequence[Method]) -> Result:
    def improvement(method: Method, other: Method) -> Result:
        arguments = statistics.probability_of_improvement, method.scores, other.scores
        return {
            "probability": float(statistics.probability_of_improvement(*arguments[1:])),
            "ci": statistics.bootstrap(*arguments).tolist(),
        }

    rows = [
        {
            "method": method.label,
            "settings": method.settings,
            "algo": method.runs[0].config.algo,
            "runs": [str(each.path.absolute()) for each in method.runs],
            "seeds": [each.config.seed for each in method.runs],
            "scores": method.scores.tolist(),
            "iqm": float(statistics.interquartile_mean(method.scores)),
            "iqm_ci": statistics.bootstrap(statistics.interquartile_mean, method.scores).tolist(),
            "steps": int(np.median([each.steps for each in method.runs])),
            "seconds": float(np.median([each.seconds for each in method.runs])),
            "improvement_over": {
                other.label: improvement(method, other) for other in methods if other is not method
            },
        }
        for method in methods
    ]
    return {"score": methods[0].runs[0].problem["the score"], "methods": rows}


def runs_in(paths: Iterable[Path]) -> list[Path]:
    """Each path is a run, or a folder of runs. One that is named twice counts once."""
    found: dict[Path, Path] = {}
    for path in paths:
        inside = [] if (path / "run.json").exists() else sorted(path.glob("*/run.json"))
        found |= {each.resolve(): each for each in [file.parent for file in inside] or [path]}
    return list(found.values())
