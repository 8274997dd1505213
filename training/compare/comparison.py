"""Finished runs of one problem, grouped by their settings and ranked."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.core.text_files import read_text
from rlsuite.training import hints
from rlsuite.training.compare import sameness, statistics
from rlsuite.training.compare.descriptions import Describer
from rlsuite.training.compare.env_data import file_called
from rlsuite.training.compare.identity import Identity
from rlsuite.training.config import Config
from rlsuite.training.report.results import Result
from rlsuite.training.store.run_folder import RunFolder

_LONGEST_LABEL = 30
IGNORES_MASKS = "[ignores masks]"


class Finished(NamedTuple):
    origin: sameness.Origin
    score: float
    steps: int
    seconds: float
    curve: Array
    """[3, points]: steps, seconds and the measurement."""
    env_has_masks: bool
    uses_masks: bool
    fresh_episodes: bool | None
    """None if the env ignores its seed, so that nothing can be said."""
    cut_episodes: int
    data_files: list[str]
    """Those that the env read both before the test and in it."""

    @property
    def config(self) -> Config:
        return self.origin.config


class Method(NamedTuple):
    label: str
    settings: str
    """Those that differ among its algorithm's methods."""
    runs: list[Finished]

    @property
    def scores(self) -> Array:
        return np.array([each.score for each in self.runs])

    @property
    def ignores_masks(self) -> bool:
        return self.runs[0].env_has_masks and not self.runs[0].uses_masks


def _curve(file: Path) -> Array:
    lines = (line for line in read_text(file).splitlines() if ",eval/value," in line)
    points = np.array([(row[0], row[1], row[3]) for row in csv.reader(lines)], float).reshape(-1, 3)
    return np.asarray(points[~np.isnan(points[:, 2])].T)


def _fresh_episodes(runs: Sequence[Finished]) -> bool | None:
    answers = [each.fresh_episodes for each in runs]
    if False in answers:
        return False
    return None if None in answers else True


def read_run(path: Path) -> Finished:
    """It reads the run's results alone, and imports nothing that the run names."""
    run = RunFolder(path)
    config, result = run.config, run.result()
    hint = hints.how_to_go_on(path, [config])
    if not run.has_reached(config.steps):
        raise InputError(f"{path}: this run is not finished. {hint}")
    inputs = {key: file_called(each.sha256) for key, each in run.manifest.inputs.items()}
    try:
        if "measure" not in result:
            from rlsuite.training.compare import older_results  # it loads torch

            result = older_results.with_newer_keys(config, result)
        identity = Identity.model_validate(result["identity"]) if "identity" in result else None
        env_code = result.get("env_code")
        return Finished(
            sameness.Origin(path, config, inputs, result["measure"], env_code, identity),
            score=-np.inf if result["measured"] is None else float(result["measured"]),
            steps=result["steps"],
            seconds=float(result["seconds"]),
            curve=_curve(path / "metrics.csv"),
            env_has_masks=bool(result["env_has_masks"]),
            uses_masks=bool(result["uses_masks"]),
            fresh_episodes=result["fresh_episodes"],
            cut_episodes=int(result["cut_episodes"]),
            data_files=[str(each) for each in result.get("data_files", ())],
        )
    except (IndexError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: its results are damaged. {hint}") from None


class _Group(NamedTuple):
    settings: Mapping[str, JsonValue]
    by_seed: dict[int, Finished]


def _methods(algo: str, groups: Sequence[_Group]) -> list[Method]:
    """A label spells out what sets its method apart, if that is short."""
    keys = sameness.differing([each.settings for each in groups])
    names = {key: key.removeprefix("hyperparameters.") for key in keys}
    apart = [
        ", ".join(f"{name}={each.settings.get(key, 'default')}" for key, name in names.items())
        for each in groups
    ]
    if max(map(len, apart)) > _LONGEST_LABEL or len(set(apart)) < len(apart):
        labels = [f"{algo} #{number}" for number, _ in enumerate(groups, 1)]
    else:
        labels = [f"{algo} ({words})" if words else algo for words in apart]
    members = [[each.by_seed[seed] for seed in sorted(each.by_seed)] for each in groups]
    return list(map(Method, labels, apart, members))


def _ranked(methods: Sequence[Method]) -> list[Method]:
    """Where some keep to the env's masks, those that do not are marked.

    They also come last, because an env may pay for a move that it calls illegal.
    """
    ranked = sorted(methods, key=lambda each: -statistics.interquartile_mean(each.scores))
    if all(each.ignores_masks for each in methods):
        return ranked
    ranked.sort(key=lambda each: each.ignores_masks)
    return [
        each._replace(label=f"{each.label} {IGNORES_MASKS}") if each.ignores_masks else each
        for each in ranked
    ]


def methods_of(runs: Sequence[Finished], same_env: bool) -> list[Method]:
    """The best first. `same_env` vouches that edits to the env's code were harmless."""
    all_settings = sameness.settings_of([each.origin for each in runs], same_env)
    if any(each.env_has_masks for each in runs):  # 0.3.0 did not find every kind of mask
        runs = [each._replace(env_has_masks=True) for each in runs]
    by_algo: dict[str, dict[str, _Group]] = {}
    for run, settings in zip(runs, all_settings, strict=True):
        key = json.dumps(
            [Describer().each(settings), run.env_has_masks and run.uses_masks], sort_keys=True
        )
        groups = by_algo.setdefault(run.config.algo_label, {})
        group = groups.setdefault(key, _Group(settings, {}))
        if (twin := group.by_seed.setdefault(run.config.seed, run)) is not run:
            raise InputError(
                f"{twin.origin.path} and {run.origin.path} have the same settings and seed, so "
                "they are one sample. Leave one out, or train with another --seed."
            )
    return _ranked(
        [each for algo, groups in by_algo.items() for each in _methods(algo, [*groups.values()])]
    )


def summarize(methods: Sequence[Method]) -> Result:
    def improvement(method: Method, other: Method) -> Result:
        chance = statistics.probability_of_improvement
        return {
            "probability": float(chance(method.scores, other.scores)),
            "ci": statistics.bootstrap(chance, method.scores, other.scores).tolist(),
        }

    rows = [
        {
            "method": method.label,
            "settings": method.settings,
            "algo": method.runs[0].config.algo,
            "runs": [str(each.origin.path.absolute()) for each in method.runs],
            "seeds": [each.config.seed for each in method.runs],
            "scores": method.scores.tolist(),
            "iqm": float(statistics.interquartile_mean(method.scores)),
            "iqm_ci": statistics.bootstrap(statistics.interquartile_mean, method.scores).tolist(),
            "steps": int(np.median([each.steps for each in method.runs])),
            "seconds": float(np.median([each.seconds for each in method.runs])),
            "ignores_masks": method.ignores_masks,
            "fresh_episodes": _fresh_episodes(method.runs),
            "cut_episodes": sum(each.cut_episodes for each in method.runs),
            "improvement_over": {
                other.label: improvement(method, other) for other in methods if other is not method
            },
        }
        for method in methods
    ]
    return {"score": methods[0].runs[0].origin.score_name, "methods": rows}


def runs_in(paths: Iterable[Path]) -> list[Path]:
    """Each path is a run, or a folder of runs. One that is named twice counts once."""
    found: dict[Path, Path] = {}
    for path in paths:
        inside = [] if (path / "run.json").exists() else sorted(path.glob("*/run.json"))
        found |= {each.resolve(): each for each in [file.parent for file in inside] or [path]}
    return list(found.values())
