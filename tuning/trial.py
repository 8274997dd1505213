"""What a worker does: train one config on some seeds, in memory, and return numbers."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from rlsuite.agents.learner import State
from rlsuite.training import loop
from rlsuite.training.config import Config
from rlsuite.training.experiment import Experiment, Measurement
from rlsuite.training.imports import Definitions
from rlsuite.training.result import figures_of, score_of
from rlsuite.training.store import checkpoints
from rlsuite.training.store.storage import copy_tree
from rlsuite.training.workers.worker import Report

REPORTS = 10
"""For each seed, at most."""


@dataclass(frozen=True)
class Job:
    config: Config
    seeds: tuple[int, ...]
    definitions: Definitions
    objective: Literal["best", "mean"] = "best"
    test: bool = False
    """Score the best checkpoint on the test seeds and data, as the result of a run is."""

    def run(self, report: Report) -> "Score":
        return run_job(self, report)


class Score(NamedTuple):
    outcome: Literal["complete", "pruned", "diverged"]
    value: float
    seconds: float
    """For one seed."""
    curve_mean: float = -math.inf
    mean_return: float = math.nan
    """Only from a test."""
    cause: str = ""
    fresh_episodes: bool | None = None
    """This and the next are as in a run's result, and only from a test."""
    cut_episodes: int = 0
    data: dict[str, str] | None = None
    """The contents of the files that the env read and did not write, by name."""


class _Pruned(Exception):
    pass


def _train(experiment: Experiment, job: Job, report: Callable[[int, float], None]) -> Score:
    """The same training and measurements as `rlsuite train`, with nothing written."""
    values: list[float] = []
    best_value = -math.inf
    best_state: State = {}
    reported = 0

    def value() -> float:
        return best_value if job.objective == "best" else fmean(values)

    def after_update(point: Measurement | None, is_best: bool) -> None:
        nonlocal best_value, best_state, reported
        if point is None or math.isnan(point.value):
            return
        values.append(point.value)
        if is_best:
            best_value = point.value
        if is_best and job.test:
            best_state = copy_tree(checkpoints.for_acting(experiment, experiment.get_state()))
        step = min(point.steps * REPORTS // experiment.config.steps, REPORTS)
        if step > reported and not job.test:
            reported = step
            report(step, value())

    began = time.monotonic()
    loop.train(experiment, after_update)
    seconds = time.monotonic() - began
    score = Score("complete", value(), seconds, fmean(values), data=experiment.recorder.data())
    if not job.test:
        return score
    experiment.set_state(best_state)
    tested = score_of(experiment)
    figures = figures_of(experiment, tested)
    return score._replace(
        value=float(tested.value),
        mean_return=figures["mean_return"],
        fresh_episodes=figures["fresh_episodes"],
        cut_episodes=figures["cut_episodes"],
    )


def run_job(job: Job, report: Report) -> Score:
    """The mean over the seeds. Any error but divergence is the caller's to see."""
    job.definitions.install()
    scores: list[Score] = []
    began = time.monotonic()

    def pass_on(step: int, value: float) -> None:
        so_far = fmean([*(each.value for each in scores), value])
        if report(len(scores) * REPORTS + step, so_far):
            raise _Pruned(so_far)

    try:
        for seed in job.seeds:
            config = job.config.model_copy(update={"seed": seed})
            with Experiment(config) as experiment:
                scores.append(_train(experiment, job, pass_on))
    except _Pruned as stop:
        return Score("pruned", stop.args[0], time.monotonic() - began)
    except loop.Diverged as error:
        return Score("diverged", -math.inf, time.monotonic() - began, cause=str(error))
    if len(scores) == 1:  # as every test is
        return scores[0]
    return Score(
        "complete",
        value=fmean(each.value for each in scores),
        seconds=fmean(each.seconds for each in scores),
        curve_mean=fmean(each.curve_mean for each in scores),
        data=scores[0].data,
    )
