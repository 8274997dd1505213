"""The one training loop, for runs and for trials: it measures between a learner's updates."""

import math
from collections.abc import Callable
from statistics import fmean

from rlsuite.core.errors import InputError
from rlsuite.training.experiment import Experiment, Measurement

AfterUpdate = Callable[[Measurement | None, bool], None]
"""Told the new measurement, if one was due, and whether it is now the one to report.

It stops the training by raising an exception. The experiment's state is whole meanwhile.
"""


class Diverged(InputError):
    """Learning has made something that is not finite."""


def has_passed(experiment: Experiment, since: int, parts: int) -> bool:
    """Whether one of `parts` evenly spaced marks lies between step `since` and now."""
    total = experiment.config.steps
    return experiment.learner.steps * parts // total > since * parts // total


def _is_due(experiment: Experiment) -> bool:
    config, curve = experiment.config, experiment.curve
    if not curve:
        return True
    if not has_passed(experiment, curve[-1].steps, config.evaluation.most_times):
        return False
    if config.evaluation.times is not None:
        return True
    allowed = experiment.yardstick.budgets.selection * experiment.learner.steps / config.steps
    return sum(point.cost for point in curve) <= allowed


def _measure(experiment: Experiment) -> Measurement:
    """The policy's better way of acting. A tie goes to the greedy one."""
    learner, yardstick, envs = experiment.learner, experiment.yardstick, experiment.envs
    learner.metrics()  # raises if it has diverged
    played_before = envs.steps_played
    measured = []
    for greedy in yardstick.modes(learner):
        found = yardstick.measure(learner, greedy)
        if isinstance(found, dict):
            measured.append(Measurement(learner.steps, fmean(found.values()), greedy, found))
        else:
            measured.append(Measurement(learner.steps, float(found), greedy))
        if measured[-1].value >= yardstick.good_enough:
            break
    if envs.has_borrowed:
        experiment.take_the_env_back()
    return max(measured)._replace(cost=envs.steps_played - played_before)


def train(
    experiment: Experiment, after_update: AfterUpdate, best: Measurement | None = None
) -> None:
    """To the config's last step, where it measures once more. `best` is from earlier steps."""
    learner = experiment.learner

    def measure() -> None:
        nonlocal best
        point = _measure(experiment)
        experiment.curve.append(point)
        is_best = best is None or not (experiment.yardstick.picks_best and point.value < best.value)
        if is_best:
            best = point
        after_update(point, is_best)

    def between_updates() -> None:
        if _is_due(experiment):
            measure()
        else:
            after_update(None, False)

    try:
        try:
            if learner.steps < experiment.config.steps:
                learner.learn(experiment.config.steps, between_updates)
            if learner.steps < experiment.config.steps:
                raise InputError(
                    f"`learn` returned at step {learner.steps:,}, before `total_steps`."
                )
            if not experiment.curve or experiment.curve[-1].steps < learner.steps:
                measure()
        except (FloatingPointError, ValueError):
            # Torch reports weights that are not finite as some distribution's bad argument.
            learner.metrics()
            raise
    except FloatingPointError as error:
        raise Diverged(f"Training diverged by step {learner.steps:,}. {error}") from None
    if all(math.isnan(point.value) for point in experiment.curve):
        raise InputError(f"{experiment.yardstick.measure_name}: every measurement of it was NaN.")
