"""The best of many noisy trials is partly lucky. So the finalists are trained again to pick the
winner, and the winner again to measure its gain."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
from optuna.trial import FrozenTrial

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.report.results import interval, number, with_interval
from rlsuite.training.workers.pool import Pool, Task
from rlsuite.tuning.search import PICK, TEST, job_for, ranked, stage_seeds
from rlsuite.tuning.study_log import StudyLog, score_of
from rlsuite.tuning.trial import Score

Scores = dict[int, list[Score]]
"""By trial number, one for each seed."""


def values(scores: Sequence[Score]) -> Array:
    return np.array([each.value for each in scores])


class Retest(NamedTuple):
    """Trial 0 is the untuned one. `picks` are on validation data, and `tests` on test data."""

    winner: FrozenTrial
    picks: Scores
    tests: Scores

    def gain(self) -> tuple[float, list[float]]:
        """The winner's mean lead on the same seeds, and its 95% interval."""
        if self.winner.number == 0:
            return 0.0, [0.0, 0.0]
        with np.errstate(invalid="ignore"):
            leads = values(self.tests[self.winner.number]) - values(self.tests[0])
            return float(leads.mean()), interval(leads)

    def fresh_episodes(self) -> bool | None:
        """Whether the test's episodes were new to training. None if that is not known."""
        answers = {each.fresh_episodes for own in self.tests.values() for each in own}
        if False in answers:
            return False
        return True if True in answers else None

    def verdict(self) -> tuple[bool, str]:
        """Whether tuning helped, and that in words."""
        gain, bounds = self.gain()
        if self.winner.number == 0:
            return False, "Tuning did not help: no finalist beat the untuned settings."
        if not np.isfinite(values(self.tests[self.winner.number])).all():
            return False, "Tuning did not help: the winner diverged or failed on a fresh seed."
        if not np.isfinite(gain):
            return True, "Tuning helped: only the untuned settings diverged or failed."
        if bounds[0] > 0:
            return True, f"Tuning helped: the gain is {with_interval(gain, bounds)}."
        if bounds[1] < 0:
            return False, f"Tuning did not help: the winner is worse by {number(-gain)}."
        return False, f"Tuning did not help clearly: the gain is {with_interval(gain, bounds)}."


def _train_again(
    study_log: StudyLog,
    pool: Pool,
    trials: Sequence[FrozenTrial],
    stage: int,
    progress: Callable[[str], None],
) -> Scores:
    seeds = stage_seeds(study_log, stage, study_log.options.retest_seeds, len(study_log.finished()))
    slowest_first = sorted(trials, key=lambda each: -score_of(each).seconds)
    runs = list(itertools.product(slowest_first, seeds))

    def finish(trial: FrozenTrial, seed: int, score: Score) -> None:
        study_log.finish_retest(trial.number, seed, score)
        done = sum(study_log.retest(each.number, own) is not None for each, own in runs)
        progress(f"{'retesting the winner' if stage == TEST else 'picking'}, {done}/{len(runs)}")

    tasks = (
        Task(
            f"Trial {trial.number}, seed {seed}",
            job_for(study_log, trial, [seed], stage == TEST),
            partial(finish, trial, seed),
        )
        for trial, seed in runs
        if study_log.retest(trial.number, seed) is None
    )
    pool.run(lambda: next(tasks, None))
    return {
        each.number: [score for seed in seeds if (score := study_log.retest(each.number, seed))]
        for each in trials
    }


def retest(study_log: StudyLog, pool: Pool, progress: Callable[[str], None]) -> Retest:
    untuned, *tuned = study_log.finished()
    if not ranked([untuned, *tuned]):
        raise InputError(f"Every trial diverged. Trial 0: {score_of(untuned).cause}")
    entrants = [untuned, *ranked(tuned)[: study_log.options.finalists]]
    picks = _train_again(study_log, pool, entrants, PICK, progress)

    def merit(trial: FrozenTrial) -> tuple[float, float]:
        """A tie goes to the untuned settings, or to the faster if time is an objective."""
        seconds = fmean(each.seconds for each in picks[trial.number])
        return fmean(values(picks[trial.number])), -seconds * study_log.options.minimize_time

    winner = max(entrants, key=merit)
    pair = [untuned, winner] if winner.number else [untuned]
    return Retest(winner, picks, _train_again(study_log, pool, pair, TEST, progress))
