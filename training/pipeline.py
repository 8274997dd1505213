"""A run from beginning to end, and opening one afterwards."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rlsuite.envs.errors import InputError
from rlsuite.training import checkpoints, comparison
from rlsuite.training.config import Config
from rlsuite.training.env_specs import import_for
from rlsuite.training.experiment import Experiment
from rlsuite.training.results import Result
from rlsuite.training.run_folder import RunFolder, locked
from rlsuite.training.scenario import FindScenario
from rlsuite.training.storage import load_tree, to_json, write_text
from rlsuite.training.trainer import Progress, Trainer

Checkpoint = Literal["best", "latest"]


class Outcome(NamedTuple):
    """`result` is what `--json` prints. `summary` is the same in words, by heading."""

    result: Result
    summary: dict[str, str]
    picture: str | None


def create(config: Config, out: Path | None, find: FindScenario) -> RunFolder:
    """The folder of a run that has yet to train."""
    scenario = find(config.env)
    files = scenario.input_files(config.env_kwargs)
    return RunFolder.create(out, config, files, scenario.uncopied_inputs)


def start(
    config: Config, out: Path | None, find: FindScenario, progress: Progress | None
) -> Outcome:
    """Train a new run. Nothing is written until the env and the learner have been built."""
    with Experiment(config, find(config.env)) as experiment:
        return complete(create(experiment.config, out, find), experiment, progress)


def open_run(
    path: Path, find: FindScenario, allowed: Collection[str], **changes: Any
) -> tuple[RunFolder, Experiment]:
    """The run, and its experiment before any checkpoint is loaded."""
    run = RunFolder(path)
    import_for(run.config.env, allowed)
    run.check_inputs()
    return run, Experiment(run.config.replace("options", **changes), find(run.config.env))


def load_checkpoint(run: RunFolder, experiment: Experiment, which: Checkpoint) -> None:
    file = checkpoints.newest(run) if which == "latest" else run.checkpoint(which)
    if not file.exists():
        raise InputError(f"{run.path}: no checkpoint yet. Go on with `rlsuite resume`.")
    experiment.restore(file, load_tree(file))


def evaluate(run: RunFolder, experiment: Experiment, which: Checkpoint, episodes: int) -> Outcome:
    """`experiment` is fresh, or has just been trained to its last step."""
    if not experiment.curve:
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
        run.set_length(experiment.config.steps, experiment.learner.steps)
        trainer.train()
        curve, seconds = experiment.curve, trainer.seconds
        result, summary, picture = evaluate(
            run, experiment, "best", run.config.evaluation.final_episodes
        )
        result["seconds"] = seconds
        for name, text in experiment.scenario.files().items():
            (run.path / name).parent.mkdir(exist_ok=True)
            write_text(run.path / name, text)
        portable = {key: value for key, value in result.items() if key != "run"}
        try:
            write_report(run, experiment, result, curve)
        finally:  # last, because it marks the run as finished
            write_text(run.path / "evaluation.json", to_json(portable))
    report = str((run.path / "report.html").absolute())
    return Outcome(result | {"report": report}, summary | {"Report": report}, picture)


def compare(
    paths: Iterable[Path], folder: Callable[[], Path], find: FindScenario, same_env: bool = False
) -> Outcome:
    """Rank finished runs, and only then ask for the `folder` to write the comparison in."""
    from rlsuite.training.comparison_report import write_comparison  # Matplotlib is slow to load

    runs = [comparison.read_run(each, find, same_env) for each in comparison.runs_in(paths)]
    if not runs:
        raise InputError("Name the runs to compare.")
    methods = comparison.methods_of(runs)
    return write_comparison(folder(), methods, comparison.summarize(methods))
