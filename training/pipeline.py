"""A run from beginning to end, and opening one afterwards."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Literal, get_args

from rlsuite.core.errors import InputError
from rlsuite.training import hints, signals
from rlsuite.training.config import Config
from rlsuite.training.experiment import Experiment, Measurement
from rlsuite.training.imports import import_for
from rlsuite.training.report.results import Outcome
from rlsuite.training.result import evaluate_policy, summary
from rlsuite.training.scenario import find_scenario
from rlsuite.training.store import checkpoints
from rlsuite.training.store.run_folder import RunFolder, locked
from rlsuite.training.store.storage import Damaged, to_json, write_text
from rlsuite.training.trainer import Progress, Trainer
from rlsuite.training.unused_settings import refuse_an_unused_device
from rlsuite.training.yardstick import Presenter

Checkpoint = Literal["best", "latest"]


def create(config: Config, out: Path | None) -> RunFolder:
    """The folder of a run that has yet to train."""
    scenario = find_scenario(config)
    files = scenario.input_files(config.env_kwargs)
    return RunFolder.create(out, config, files, scenario.uncopied_inputs)


def start(config: Config, out: Path | None, progress: Progress | None) -> Outcome:
    """Train a new run. Nothing is written until the env and the learner have been built."""
    with Experiment(config) as experiment:
        experiment.refuse_unused_settings()
        return complete(create(experiment.config, out), experiment, progress)


def open_run(
    path: Path, allowed: Collection[str], device: str | None, **changes: int | None
) -> tuple[RunFolder, Experiment]:
    """The run, and its experiment before any checkpoint is loaded."""
    run = RunFolder(path)
    import_for(run.config, allowed)
    run.check_inputs()
    if device:
        refuse_an_unused_device(run.config.algo, device)
    config = run.config.replace("options", device=device, **changes)
    return run, Experiment(config, stored=True)


def load_checkpoint(
    run: RunFolder, experiment: Experiment, which: Checkpoint, only_to_act: bool = False
) -> None:
    """With `only_to_act`, a replay buffer stays on disk."""
    if which not in get_args(Checkpoint):
        raise InputError(f"checkpoint: expected best or latest, not {which!r}.")
    file = checkpoints.newest(run) if which == "latest" else run.checkpoint(which)
    hint = hints.how_to_go_on(run.path, [run.config])
    if not file.exists():
        raise InputError(f"{run.path}: no checkpoint yet. {hint}")
    try:
        checkpoints.load(file, experiment, only_to_act)
    except Damaged as error:
        raise Damaged(f"{error} {hint}") from None


def evaluate(
    run: RunFolder, experiment: Experiment, which: Checkpoint, episodes: int | None
) -> tuple[Outcome, Presenter]:
    """`experiment` is fresh, or has just been trained to its last step."""
    if not experiment.curve:
        load_checkpoint(run, experiment, "latest", only_to_act=True)
    if experiment.changed_data:
        logging.getLogger("rlsuite").warning(
            "%s: changed since the run was trained, so this is a result on other data.",
            ", ".join(experiment.changed_data),
        )
    steps = experiment.learner.steps
    if which != "latest":
        load_checkpoint(run, experiment, which, only_to_act=True)
    found, presenter = evaluate_policy(experiment, episodes)
    result = {"run": str(run.path.absolute()), "steps": steps, **found}
    words = summary(experiment.config, result, presenter)
    return Outcome(result, words, presenter.picture()), presenter


def _write_results(
    run: RunFolder,
    experiment: Experiment,
    outcome: Outcome,
    presenter: Presenter,
    curve: list[Measurement],
) -> None:
    """`evaluation.json` goes last, because it marks the run as finished."""
    from rlsuite.training.report.run_report import write_report  # Matplotlib is slow to load

    for name, text in presenter.files().items():
        (run.path / name).parent.mkdir(exist_ok=True)
        write_text(run.path / name, text)
    portable = to_json({key: value for key, value in outcome.result.items() if key != "run"})
    try:
        write_report(run, experiment, outcome, presenter, curve)
    except OSError:
        raise  # `resume` writes both, once there is room
    except Exception:  # a figure that cannot be drawn must not cost the result
        write_text(run.path / "evaluation.json", portable)
        raise
    write_text(run.path / "evaluation.json", portable)


def complete(run: RunFolder, experiment: Experiment, progress: Progress | None) -> Outcome:
    """Train the steps that are left, then evaluate and report the best checkpoint."""
    config = experiment.config
    device = None if config.device == run.config.device else config.device
    hint = hints.how_to_go_on(run.path, [config], {"device": device})
    with locked(run.path, "run"), signals.interrupting(hint):
        trainer = Trainer(run, experiment, progress, hint)
        run.set_length(config.steps, experiment.learner.steps)
        trainer.train()
        run.remove_results_before(experiment.learner.steps)
        curve, seconds = experiment.curve, trainer.seconds
        outcome, presenter = evaluate(run, experiment, "best", run.config.evaluation.final_episodes)
        outcome.result["seconds"] = seconds
        _write_results(run, experiment, outcome, presenter, curve)
    report = str((run.path / "report.html").absolute())
    outcome.result["report"] = report
    outcome.summary["Report"] = report
    return outcome
