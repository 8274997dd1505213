"""Several algorithms over several seeds, on the workers that tuning uses, and their comparison."""

import signal
import traceback
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlsuite.envs.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.scenarios.runs import Location, find_scenario
from rlsuite.training import pipeline, resolution, signals
from rlsuite.training.comparison import runs_in
from rlsuite.training.config import Config, merge
from rlsuite.training.env_specs import allowed_by, find_spec, import_for
from rlsuite.training.experiment import Experiment
from rlsuite.training.pipeline import Outcome
from rlsuite.training.run_folder import RunFolder, locked, new_folder
from rlsuite.training.trainer import Progress
from rlsuite.tuning.pool import LocalPool, Task, cores
from rlsuite.tuning.trial import Report

MAX_RUNS = 10_000


@dataclass(frozen=True)
class _Finish:
    """A worker's job: take a run to its end. It returns the cause, if that fails."""

    path: Path
    spec: EnvSpec
    options: dict[str, Any]

    def run(self, report: Report) -> str | None:
        def progress(steps: int, total: int, note: str) -> None:
            if report(steps, 0.0) and steps < total:
                signal.raise_signal(signal.SIGTERM)  # the run saves itself, and stops

        gym.registry.setdefault(self.spec.id, self.spec)
        try:
            runs.resume(self.path, progress=progress, **self.options)
        except signals.Interrupted:
            pass
        except (InputError, OSError) as error:
            return f"{self.path}: {error}"
        except Exception:  # the env's own, as a rule, which need not stop the other runs
            return f"{self.path}: {traceback.format_exc()}"
        return None


class _Batch:
    def __init__(self, folder: Path, progress: Progress | None, options: dict[str, Any]) -> None:
        self._folder, self._progress, self._options = folder, progress, options
        self._runs = [RunFolder(each) for each in runs_in([folder])]
        for run in self._runs:
            import_for(run.config.env, options["allow_import"])
        self._lengths = {run.path: options.get("steps") or run.config.steps for run in self._runs}
        self._waiting = [run for run in self._runs if not run.has_reached(self._lengths[run.path])]
        self._steps = self._lengths | {run.path: 0 for run in self._waiting}
        self._finished, self.failures = len(self._runs) - len(self._waiting), list[str]()

    def _on_report(self, path: Path, steps: int, _: float = 0) -> bool:
        self._steps[path] = max(min(steps, self._lengths[path]), self._steps[path])
        if self._progress:
            note = f"{self._finished} of {len(self._runs)} runs done"
            self._progress(sum(self._steps.values()), sum(self._lengths.values()), note)
        return self._stop.is_set()

    def _on_end(self, path: Path, failure: str | None) -> None:
        self._finished += 1
        self.failures += [failure] if failure else []
        self._on_report(path, self._steps[path])

    def _next_task(self) -> Task | None:
        if self._stop.is_set() or not self._waiting:
            return None
        path, config = (run := self._waiting.pop(0)).path, run.config
        job = _Finish(path.absolute(), find_spec(config.env), self._options)
        on_end = partial(self._on_end, path)
        return Task(str(path), job, on_end, partial(self._on_report, path), on_loss=on_end)

    def finish(self, pool: LocalPool) -> None:
        """At Ctrl-C or SIGTERM, the runs in progress save themselves."""
        with signals.deferred() as self._stop:
            pool.run(self._next_task)
        if self._stop.is_set():
            raise signals.Interrupted(self._folder)


def _pool(workers: int | None, count: int, imports: Collection[str]) -> "closing[LocalPool]":
    if workers is not None and workers < 1:
        raise InputError(f"workers: expected at least 1, not {workers}.")
    size = min(workers or cores(), count)
    return closing(LocalPool(size, max(cores() // size, 1), imports))


def _finish(folder: Path, pool: LocalPool, progress: Progress | None, **options: Any) -> Outcome:
    with locked(folder, "comparison"):
        batch = _Batch(folder, progress, options)
        batch.finish(pool)
        if batch.failures:
            advice = "The other runs are finished, and `rlsuite compare` takes them by name."
            raise InputError("\n".join([*batch.failures, advice]))
        return pipeline.compare([folder], lambda: folder, find_scenario)


def _checked(configs: Sequence[Config]) -> list[Config]:
    """One algorithm's configs, with its defaults filled in. Its learner is built once."""
    with Experiment(configs[0], find_scenario(configs[0].env)) as experiment:
        filled = experiment.config.hyperparameters
    return [each.model_copy(update={"hyperparameters": filled}) for each in configs]


def train_many(
    settings: Mapping[str, Any] | None = None,
    *,
    algos: Sequence[str] = (),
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
    allowed = allowed_by(settings, allow_import)
    with _pool(workers, count, allowed) as pool:
        by_algo = {}
        for algo in [{"algo": each} for each in algos] or [{}]:
            resolve = partial(
                resolution.resolve_config, file=file, find=find_scenario, allowed=allowed
            )
            first = resolve(merge(settings, algo))
            chosen = range(first.seed, first.seed + seeds) if isinstance(seeds, int) else seeds
            own = [resolve(merge(settings, algo, {"seed": each})) for each in dict.fromkeys(chosen)]
            by_algo[first.algo] = _checked(own)
        folder = new_folder(Path(out) if out else None, f"{first.env_name}-comparison")
        for each in (config for own in by_algo.values() for config in own):
            pipeline.create(each, folder / f"{each.algo}-{each.seed}", find_scenario)
        return _finish(folder, pool, progress, allow_import=allowed)


def resume_many(
    folder: Location,
    *,
    steps: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    allow_import: Collection[str] = (),
    progress: Progress | None = None,
) -> Outcome:
    """Finish or extend the runs inside `folder`, and compare them."""
    allow_import = allowed_by({}, allow_import)
    with _pool(workers, len(runs_in([Path(folder)])), allow_import) as pool:
        options = {"steps": steps, "device": device, "allow_import": allow_import}
        return _finish(Path(folder), pool, progress, **options)
