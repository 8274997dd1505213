"""Train, resume, evaluate, load, export and compare runs from Python. The commands call these."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from rlsuite.core.errors import InputError
from rlsuite.training import pipeline, resolution
from rlsuite.training.config import Layer
from rlsuite.training.deploy import exports
from rlsuite.training.deploy.policy import Policy
from rlsuite.training.experiment import Experiment
from rlsuite.training.pipeline import Checkpoint
from rlsuite.training.report.results import Outcome
from rlsuite.training.trainer import Progress

Location = str | os.PathLike[str]


def train(
    settings: Layer | None = None,
    *,
    config: Location | None = None,
    out: Location | None = None,
    allow_import: Collection[str] = (),
    progress: Progress | None = None,
) -> Outcome:
    """Train a new run in `out`, or under `runs/`. `settings` override the `config` file."""
    file = Path(config) if config else None
    resolved = resolution.resolve_config(settings or {}, file, allow_import)
    return pipeline.start(resolved, Path(out) if out else None, progress)


def resume(
    run: Location,
    *,
    steps: int | None = None,
    device: str | None = None,
    allow_import: Collection[str] = (),
    progress: Progress | None = None,
) -> Outcome:
    """Finish a run from its latest checkpoint. More `steps`, counted in all, extend it."""
    folder, experiment = pipeline.open_run(Path(run), allow_import, device, steps=steps)
    with experiment:
        return pipeline.complete(folder, experiment, progress)


def evaluate(
    run: Location,
    *,
    checkpoint: Checkpoint = "best",
    episodes: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    allow_import: Collection[str] = (),
) -> Outcome:
    """Set a checkpoint against its yardstick. The run folder is only read."""
    if episodes is not None and episodes < 2:
        raise InputError(f"episodes: an interval needs at least 2, not {episodes}.")
    folder, experiment = pipeline.open_run(Path(run), allow_import, device, seed=seed)
    with experiment:
        return pipeline.evaluate(folder, experiment, checkpoint, episodes)[0]


def load(
    run: Location,
    *,
    checkpoint: Checkpoint = "best",
    seed: int | None = None,
    device: str = "auto",
    allow_import: Collection[str] = (),
    only_to_act: bool = False,
) -> Experiment:
    """A run's experiment, whose `learner` holds the checkpoint. Use it in a `with` statement.

    With `only_to_act`, a replay buffer stays on disk.
    """
    folder, experiment = pipeline.open_run(Path(run), allow_import, device, seed=seed)
    pipeline.load_checkpoint(folder, experiment, checkpoint, only_to_act)
    return experiment


def load_policy(
    run: Location,
    *,
    checkpoint: Checkpoint = "best",
    device: str = "auto",
    allow_import: Collection[str] = (),
) -> Policy:
    """A run's policy, as a function from an observation to an action."""
    with load(
        run, checkpoint=checkpoint, device=device, allow_import=allow_import, only_to_act=True
    ) as experiment:
        return Policy(experiment)


def export(
    run: Location,
    out: Location | None = None,
    *,
    onnx: bool = False,
    bare: bool = False,
    checkpoint: Checkpoint = "best",
    allow_import: Collection[str] = (),
) -> list[Path]:
    """Write a run's policy to `out` or into its folder, as ONNX if asked or if `out` ends so.

    A `bare` export leaves out what lies between the learner and the env, such as wrappers.
    """
    if onnx and out and Path(out).suffix.lower() != ".onnx":
        raise InputError(f"{out}: the name of an ONNX file ends in .onnx.")
    with load(
        run, checkpoint=checkpoint, device="cpu", allow_import=allow_import, only_to_act=True
    ) as experiment:
        name = exports.default_name(experiment, onnx)
        return exports.export(experiment, Path(out or Path(run, name)), bare)


def compare(
    runs: Iterable[Location], *, out: Location | None = None, same_env: bool = False
) -> Outcome:
    """Rank finished runs of one problem. A folder of runs stands for all that it holds."""
    from rlsuite.training.compare import comparison_report  # Matplotlib is slow to load

    return comparison_report.compare(map(Path, runs), Path(out) if out else None, same_env)
