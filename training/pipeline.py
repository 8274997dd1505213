"""A run from beginning to end, and opening one afterwards."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rlsuite.envs.documents import read_mapping, validate
from rlsuite.envs.errors import InputError
from rlsuite.training.config import Config, merge
from rlsuite.training.environments import check_import
from rlsuite.training.experiment import Experiment
from rlsuite.training.results import Result
from rlsuite.training.run_folder import RunFolder, locked
from rlsuite.training.scenario import Scenario
from rlsuite.training.storage import to_json, write_text
from rlsuite.training.trainer import Progress, Trainer

FindScenario = Callable[[str], type[Scenario]]
Checkpoint = Literal["best", "latest"]


class Outcome(NamedTuple):
    """`result` is what `--json` prints. `summary` is the same in words, by heading."""

    result: Result
    summary: dict[str, str]
    picture: str | None


def given_settings(
    settings: Mapping[str, Any], file: Path | None, find: FindScenario, allowed: Collection[str]
) -> dict[str, Any]:
    """`settings` over the config `file`, checked, without the sections that are for tuning."""
    document = read_mapping(file) if file else {}
    given = merge(document, settings)
    given = {k: v for k, v in given.items() if v is not None and k not in ("search", "study")}
    config = validate(Config, given, str(file or "config"))
    if "env" not in settings:
        check_import(config.env, allowed)
    scenario = find(config.env)
    if file:
        # A file's paths are relative to the file.
        own = scenario.input_files(document.get("env_kwargs") or {})
        paths = {key: str(file.parent / path) for key, path in own.items()}
        given = merge(given, {"env_kwargs": paths}, {"env_kwargs": settings.get("env_kwargs")})
    if "algo" in given:
        given["algo"] = config.algo
    return {key: value for key, value in given.items() if value is not None}


def resolve_config(
    settings: Mapping[str, Any], file: Path | None, find: FindScenario, allowed: Collection[str]
) -> Config:
    """`settings` over the config `file` over the shipped settings."""
    given = given_settings(settings, file, find, allowed)
    return validate(Config, merge(find(given["env"]).shipped(given), given), str(file or "config"))


def start(
    config: Config, out: Path | None, find: FindScenario, progress: Progress | None
) -> Outcome:
    """Train a new run. Nothing is written until the env and the learner have been built."""
    scenario = find(config.env)
    with Experiment(config, scenario) as experiment:
        files = scenario.input_files(config.env_kwargs)
        run = RunFolder.create(out, experiment.config, files, scenario.uncopied_inputs)
        return complete(run, experiment, progress)


def open_run(
    path: Path, find: FindScenario, allowed: Collection[str], **changes: Any
) -> tuple[RunFolder, Experiment]:
    """The run, and its experiment before any checkpoint is loaded."""
    run = RunFolder(path)
    check_import(run.config.env, allowed)
    run.check_inputs()
    return run, Experiment(run.config.replace("options", **changes), find(run.config.env))


def load_checkpoint(run: RunFolder, experiment: Experiment, which: Checkpoint) -> None:
    if not run.checkpoint(which).exists():
        raise InputError(f"{run.path}: no checkpoint yet. Go on with `rlsuite resume`.")
    experiment.restore(run.checkpoint(which))


def evaluate(run: RunFolder, experiment: Experiment, which: Checkpoint, episodes: int) -> Outcome:
    load_checkpoint(run, experiment, "latest")
    steps = experiment.learner.steps
    if which != "latest":
        load_checkpoint(run, experiment, which)
    result = {"run": str(run.path.absolute()), "steps": steps, **experiment.evaluate(episodes)}
    return Outcome(result, experiment.summary(result), experiment.scenario.picture(result))


def complete(run: RunFolder, experiment: Experiment, progress: Progress | None) -> Outcome:
    """Train the steps that are left, then evaluate and report the best checkpoint."""
    from rlsuite.training.report import write_report  # Matplotlib is slow to load

    with locked(run.path, "run"):
        trainer = Trainer(run, experiment, progress)
        trainer.train()
        curve, seconds = experiment.curve, trainer.seconds
        result, summary, picture = evaluate(
            run, experiment, "best", run.config.evaluation.final_episodes
        )
        result["seconds"] = seconds
        portable = {key: value for key, value in result.items() if key != "run"}
        write_text(run.path / "evaluation.json", to_json(portable))
        for name, text in experiment.scenario.files().items():
            (run.path / name).parent.mkdir(exist_ok=True)
            write_text(run.path / name, text)
        write_report(run, experiment, result, curve)
    report = str((run.path / "report.html").absolute())
    return Outcome(result | {"report": report}, summary | {"Report": report}, picture)
