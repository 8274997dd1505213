"""What a worker does: train one config on some seeds, in memory, and return numbers."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlsuite.scenarios.runs import find_scenario
from rlsuite.training.config import Config
from rlsuite.training.experiment import Diverged, Experiment
from rlsuite.training.scenario import Measurement
from rlsuite.training.store import checkpoints
from rlsuite.training.store.storage import copy_tree

REPORTS = 10
"""For each seed, at most."""

Report = Callable[[int, float], bool]
"""Told a step of the pruner's and the value so far. Answers whether to stop."""


@dataclass(frozen=True)
class Job:
    config: Config
    seeds: tuple[int, ...]
    spec: EnvSpec
    """So that an env which a script has registered is known to the workers too."""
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


class _Pruned(Exception):
    pass


class _Rehearsal:
    """The same training and measurements as `rlsuite train`, with nothing written."""

    def __init__(self, experiment: Experiment, job: Job, report: Callable[[int, float], None]):
        self._experiment, self._job, self._report = experiment, job, report
        self._values: list[float] = []
        self._best: Measurement | None = None
        self._best_state: dict[str, Any] = {}
        self._reported = 0

    def _between_updates(self, last: bool = False) -> None:
        experiment = self._experiment
        if not experiment.is_due(last) or math.isnan(value := experiment.measure().value):
            return
        if experiment.supersedes(experiment.curve[-1], self._best):
            self._best = experiment.curve[-1]
            if self._job.test:
                state = checkpoints.for_acting(experiment, experiment.get_state())
                self._best_state = copy_tree(state)
        self._values.append(value)
        step = min(experiment.learner.steps * REPORTS // experiment.config.steps, REPORTS)
        if step > self._reported and not self._job.test:
            self._reported = step
            self._report(step, self._value())

    def _value(self) -> float:
        assert self._best is not None
        return self._best.value if self._job.objective == "best" else fmean(self._values)

    def run(self) -> Score:
        experiment, began = self._experiment, time.monotonic()
        with experiment.watching_for_divergence():
            experiment.learner.learn(experiment.config.steps, self._between_updates)
            self._between_updates(last=True)
        score = Score("complete", self._value(), time.monotonic() - began, fmean(self._values))
        if not self._job.test:
            return score
        experiment.set_state(self._best_state)
        learner, greedy, scenario = experiment.learner, experiment.greedy, experiment.scenario
        played = scenario.test(learner, greedy, scenario.final_episodes(learner, greedy))
        value = scenario.held_out_measure(learner, greedy, played)
        figures = experiment.figures(played)
        return score._replace(
            value=value,
            mean_return=figures["mean_return"],
            fresh_episodes=figures["fresh_episodes"],
            cut_episodes=figures["cut_episodes"],
        )


def run_job(job: Job, report: Report) -> Score:
    """The mean over the seeds. Any error but divergence is the caller's to see."""
    gym.registry.setdefault(job.spec.id, job.spec)
    scores: list[Score] = []
    began = time.monotonic()

    def pass_on(step: int, value: float) -> None:
        so_far = fmean([*(each.value for each in scores), value])
        if report(len(scores) * REPORTS + step, so_far):
            raise _Pruned(so_far)

    try:
        for seed in job.seeds:
            config = job.config.model_copy(update={"seed": seed})
            with Experiment(config, find_scenario(config.env)) as experiment:
                scores.append(_Rehearsal(experiment, job, pass_on).run())
    except _Pruned as stop:
        return Score("pruned", stop.args[0], time.monotonic() - began)
    except Diverged as error:
        return Score("diverged", -math.inf, time.monotonic() - began, cause=str(error))
    if len(scores) == 1:  # as every test is
        return scores[0]
    value, seconds, curve_mean, mean_return = map(
        fmean, zip(*(each[1:5] for each in scores), strict=True)
    )
    return Score("complete", value, seconds, curve_mean, mean_return)
