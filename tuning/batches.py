"""Several algorithms over several seeds, on the workers that tuning uses, and their comparison."""

import signal
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rlsuite.agents.registry import algorithm_name
from rlsuite.core import blame
from rlsuite.core.errors import InputError, portable
from rlsuite.scenarios import runs
from rlsuite.scenarios.runs import Location
from rlsuite.training import hints, resolution, signals
from rlsuite.training.compare.comparison import runs_in
from rlsuite.training.config import Config, Layer, merge
from rlsuite.training.experiment import Experiment
from rlsuite.training.imports import Definitions, allowed_by, import_for
from rlsuite.training.report.results import Outcome
from rlsuite.training.store.run_folder import RunFolder, locked
from rlsuite.training.trainer import Progress
from rlsuite.training.workers.pool import LocalPool, Task, cores
from rlsuite.training.workers.worker import Report
from rlsuite.tuning import batch_folder
from rlsuite.tuning.batch_folder import MAX_RUNS

Failure = str | Exception
"""Bad input or a full disk, in words, or an exception from the user's code."""


@dataclass(frozen=True)
class _Options:
    """What `runs.resume` is given for each run."""

    allow_import: Collection[str]
    steps: int | None = None
    device: str | None = None


@dataclass(frozen=True)
class _Finish:
    """A worker's job: take a run to its end. A failure need not stop the other runs."""

    path: Path
    definitions: Definitions
    options: _Options

    def run(self, report: Report) -> Failure | None:
        def progress(steps: int, total: int, note: str) -> None:
            if report(steps, 0.0) and steps < total:
                signal.raise_signal(signal.SIGTERM)  # the run saves itself, and stops

        self.definitions.install()
        try:
            with hints.allowing(self.options.allow_import):
                runs.resume(self.path, progress=progress, **vars(self.options))
        except KeyboardInterrupt:
            pass
        except Exception as error:
            is_disk_error = isinstance(error, OSError) and blame.is_ours(error)
            if is_disk_error or isinstance(error, InputError):
                return f"{self.path}: {error}"
            return portable(error)
        return None


class _Batch:
    """The runs in `folder`. Those `waiting` have steps left."""

    def __init__(self, folder: Path, progress: Progress | None, options: _Options) -> None:
        self._progress, self._options = progress, options
        self._runs = [RunFolder(each) for each in runs_in([folder])]
        for run in self._runs:
            import_for(run.config, options.allow_import)
        self._lengths = {run.path: self._length_of(run) for run in self._runs}
        self.waiting = [run for run in self._runs if not run.has_reached(self._lengths[run.path])]
        self._steps = self._lengths | {run.path: 0 for run in self.waiting}
        self._finished = len(self._runs) - len(self.waiting)
        self._failures: dict[Path, Failure] = {}

    def _length_of(self, run: RunFolder) -> int:
        steps = run.config.replace("options", steps=self._options.steps).steps
        run.check_length(steps, done=run.result().get("steps", 0))
        return steps

    def _on_report(self, path: Path, steps: int, _: float = 0) -> bool:
        self._steps[path] = max(min(steps, self._lengths[path]), self._steps[path])
        if self._progress:
            note = f"{self._finished} of {len(self._runs)} runs done"
            self._progress(sum(self._steps.values()), sum(self._lengths.values()), note)
        return self._stop.is_set()

    def _on_end(self, path: Path, failure: Failure | None) -> None:
        self._finished += 1
        if failure is not None:
            self._failures[path] = failure
        self._on_report(path, self._steps[path])

    def _next_task(self) -> Task | None:
        if self._stop.is_set() or not self.waiting:
            return None
        run = self.waiting.pop(0)
        path = run.path
        job = _Finish(path.absolute(), Definitions.of(run.config), self._options)
        on_end = partial(self._on_end, path)
        return Task(str(path), job, on_end, partial(self._on_report, path), on_loss=on_end)

    def _raise_failures(self) -> None:
        """The first exception from the user's code is raised as it is, with the rest as a note."""
        lines = [
            failure if isinstance(failure, str) else f"{path}: {failure!r}"
            for path, failure in self._failures.items()
        ]
        lines.append("The other runs are finished, and `rlsuite compare` takes them by name.")
        for failure in self._failures.values():
            if isinstance(failure, Exception):
                failure.add_note("\n".join(lines))
                raise failure
        raise InputError("\n".join(lines))

    def finish(self, pool: LocalPool, hint: str) -> None:
        """At Ctrl-C, SIGTERM or SIGHUP, the runs in progress save themselves."""
        with signals.deferred() as self._stop:
            pool.run(self._next_task)
        if self._stop.is_set():
            raise signals.Interrupted(hint)
        if self._failures:
            self._raise_failures()


def _pool(workers: int | None, count: int, imports: Collection[str]) -> "closing[LocalPool]":
    if workers is not None and workers < 1:
        raise InputError(f"workers: expected at least 1, not {workers}.")
    size = min(workers or cores(), count)
    return closing(LocalPool(size, max(cores() // size, 1), imports))


def _finish(
    folder: Path, pool: LocalPool, progress: Progress | None, options: _Options, hint: str
) -> Outcome:
    with locked(folder, "batch"):
        if not (plan := batch_folder.read_plan(folder)):
            plan = batch_folder.write_plan(folder, [], [])  # marks a batch of 0.3.0 as ours
        batch_folder.create_runs(folder, plan)
        batch = _Batch(folder, progress, options)
        if batch.waiting:
            batch_folder.remove_comparison(folder)
        batch.finish(pool, hint)
        from rlsuite.training.compare.comparison_report import compare  # Matplotlib is slow to load

        return compare([folder], folder, is_ours=True)


def _checked(config: Config) -> Config:
    """With its algorithm's defaults filled in, by building its learner once."""
    with Experiment(config) as experiment:
        experiment.refuse_unused_settings()
        return experiment.config


def _refuse_conflicts(
    settings: Layer, algos: Sequence[str | type], seeds: int | Sequence[int]
) -> None:
    if settings.get("seed") is not None and not isinstance(seeds, int):
        raise InputError(
            "seed: a list of seeds leaves no use for it. Leave it out, or give a number of seeds "
            "to count upward from it."
        )
    algo = settings.get("algo")
    if algo and algos and algorithm_name(algo) not in map(algorithm_name, algos):
        raise InputError(f"algo: {algo} is not among the algos, {', '.join(map(str, algos))}.")


def train_many(
    settings: Layer | None = None,
    *,
    algos: Sequence[str | type] = (),
    seeds: int | Sequence[int] = 5,
    config: Location | None = None,
    out: Location | None = None,
    workers: int | None = None,
    allow_import: Collection[str] = (),
    progress: Progress | None = None,
) -> Outcome:
    """Train each of `algos` on each seed, in folders inside `out`, and compare them.

    A number of `seeds` counts upward from the config's own.
    """
    settings, file = settings or {}, Path(config) if config else None
    count = max(len(algos), 1) * (seeds if isinstance(seeds, int) else len(seeds))
    if not 1 <= count <= MAX_RUNS:
        raise InputError(f"seeds: expected 1 to {MAX_RUNS:,} runs in all, not {count:,}.")
    _refuse_conflicts(settings, algos, seeds)
    allowed = allowed_by(settings, allow_import)
    for each in algos:
        allowed = allowed_by({"algo": each}, allowed)
    with _pool(workers, count, allowed) as pool, hints.allowing(allowed):
        by_algo = {}
        for algo in [{"algo": each} for each in algos] or [{}]:
            own = resolution.resolve_config(merge(settings, algo), file, allowed)
            by_algo[own.algo_label] = _checked(own)
        configs = list(by_algo.values())
        if isinstance(seeds, int):
            seeds = range(own.seed, own.seed + seeds)
        checked_seeds = [own.replace("seeds", seed=each).seed for each in dict.fromkeys(seeds)]
        with signals.deferred() as stop:  # a folder with no plan could not be resumed
            folder = batch_folder.create(Path(out) if out else None, configs, checked_seeds)
        hint = hints.how_to_go_on(folder, configs, {"workers": workers})
        if stop.is_set():
            raise signals.Interrupted(hint)
        with signals.interrupting(hint):
            return _finish(folder, pool, progress, _Options(allowed), hint)


def resume_many(
    folder: Location,
    *,
    steps: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    allow_import: Collection[str] = (),
    progress: Progress | None = None,
) -> Outcome:
    """Finish or extend the runs inside `folder`, and compare them.

    The comparison goes into `folder` if that is a batch's, and else into a new one under `runs/`.
    """
    folder, options = Path(folder), _Options(allowed_by({}, allow_import), steps, device)
    if (folder / "run.json").exists():
        raise InputError(f"{folder}: this is one run, which `runs.resume` takes.")
    plan = batch_folder.read_plan(folder)
    if plan and plan.configs:
        configs, count = plan.configs, len(plan.configs) * len(plan.seeds)
    else:
        configs = [RunFolder(each).config for each in runs_in([folder])]
        count = len(configs)
    for config in configs:
        import_for(config, options.allow_import)
    with hints.allowing(options.allow_import):
        repeated = {"steps": steps, "device": device, "workers": workers}
        hint = hints.how_to_go_on(folder, configs, repeated)
    with _pool(workers, count, options.allow_import) as pool, signals.interrupting(hint):
        if batch_folder.is_batch(folder):
            return _finish(folder, pool, progress, options, hint)
        _Batch(folder, progress, options).finish(pool, hint)
        return runs.compare([folder])
