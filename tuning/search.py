"""The search: proposing trials, and running them until a limit is reached."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from rlsuite.core.errors import InputError
from rlsuite.training.imports import Definitions
from rlsuite.training.workers.pool import Pool, Task
from rlsuite.tuning.options import DEFAULT_TRIALS
from rlsuite.tuning.space import Distribution, Param, Params
from rlsuite.tuning.study_log import StudyLog, score_of
from rlsuite.tuning.trial import Job, Score

SEARCH, PICK, TEST = range(3)

_GUIDED_DRAWS, _DRAWS = 10, 500


def stage_seeds(study_log: StudyLog, stage: int, count: int, trials: int = 0) -> tuple[int, ...]:
    """Each stage has its own range of seeds. A study that has grown is retested on new ones."""
    draw = np.random.SeedSequence([study_log.plan.base.seed, stage, trials]).generate_state(1)[0]
    return tuple(((stage + 1) << 28) + int(draw >> 5) + index for index in range(count))


def job_for(
    study_log: StudyLog, trial: FrozenTrial, seeds: Sequence[int], test: bool = False
) -> Job:
    config = study_log.config(trial)
    return Job(config, tuple(seeds), Definitions.of(config), study_log.options.objective, test)


def ranked(trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    """The complete trials, best first. Of equals, the one that learned sooner is better."""
    complete = [each for each in trials if score_of(each).outcome == "complete"]
    return sorted(complete, key=lambda each: (-score_of(each).value, -score_of(each).curve_mean))


def _sampler(name: str, seed: int) -> optuna.samplers.BaseSampler:
    if name == "tpe":
        return optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True)
    return (optuna.samplers.GPSampler if name == "gp" else optuna.samplers.RandomSampler)(seed=seed)


def _suggest(trial: optuna.Trial, name: str, searched: Distribution) -> Param:
    if isinstance(searched, CategoricalDistribution):
        return trial.suggest_categorical(name, searched.choices)
    if isinstance(searched, IntDistribution):
        return trial.suggest_int(name, searched.low, searched.high, log=searched.log)
    return trial.suggest_float(name, searched.low, searched.high, log=searched.log)


def propose(study_log: StudyLog) -> Params | None:
    """A point that is possible and new, or None if there is no such point left.

    Draws are made in a scratch copy of the study, so that a rejected one leaves no trace.
    """
    plan, trials = study_log.plan, study_log.trials()
    seed = stage_seeds(study_log, SEARCH, 1, trials=len(trials))[0]
    sampler, tried = _sampler(study_log.options.sampler, seed), [each.params for each in trials]
    scratch = optuna.create_study(directions=study_log.study.directions, sampler=sampler)
    scratch.add_trials(trials)
    refusal, any_possible = None, len(trials) > 1
    for draw in range(_DRAWS):
        if draw == _GUIDED_DRAWS:
            scratch = optuna.create_study(sampler=_sampler("random", seed))
        trial, params = scratch.ask(), Params()
        for _, name, dimension in plan.space.active(params):
            params[name] = dimension.tidy(_suggest(trial, name, dimension.distribution))
        scratch.tell(trial, state=TrialState.FAIL)
        try:
            if params in tried:
                any_possible = True
                continue
            plan.check(params)
        except InputError as error:
            refusal = error
        else:
            return params
    if any_possible:
        return None
    raise InputError(f"search: none of {_DRAWS} combinations is possible. The last: {refusal}")


class Search:
    """`on_trial` is called whenever one has finished."""

    def __init__(self, study_log: StudyLog, pool: Pool, on_trial: Callable[[], None]) -> None:
        self._study_log, self._pool, self._on_trial = study_log, pool, on_trial
        options = self._options = study_log.options
        self.total = options.trials or (None if options.minutes else DEFAULT_TRIALS)
        self._interrupted = [each for each in study_log.trials() if not each.state.is_finished()]
        self._exhausted = False

    def _retest_seconds(self) -> float:
        """A guess, from how long the likely finalists took. It includes the trials under way."""
        finished, options = self._study_log.finished(), self._options
        entrants = finished[:1] + ranked(finished)[: options.finalists]
        seconds = [score_of(each).seconds for each in entrants] or [0]
        runs = options.retest_seeds * (sum(seconds) + seconds[0] + max(seconds))
        return 1.15 * runs / self._pool.size + 2 * max(seconds) * options.seeds

    def _is_over(self) -> bool:
        count, minutes = len(self._study_log.trials()), self._options.minutes
        if count >= (self.total or math.inf) or self._exhausted:
            return True
        needed = self._study_log.seconds + self._retest_seconds() if minutes and count > 1 else 0
        return needed > 60 * (minutes or math.inf)

    def _next_trial(self) -> FrozenTrial | None:
        study_log, plan = self._study_log, self._study_log.plan
        if self._interrupted:
            return self._interrupted.pop(0)
        if not study_log.trials():
            return study_log.add(plan.space.current_params(), plan.base)
        if self._is_over():
            return None
        if (params := propose(study_log)) is None:
            self._exhausted = True
            return None
        return study_log.add(params, plan.config(params))

    def _next_task(self) -> Task | None:
        if (trial := self._next_trial()) is None:
            return None
        study_log, number = self._study_log, trial.number

        def finish(score: Score) -> None:
            study_log.finish(number, score)
            self._on_trial()

        values = study_log.plan.space.values(trial.params).items()
        name = f"Trial {number} ({', '.join(f'{key}={value}' for key, value in values)})"
        job = job_for(study_log, trial, stage_seeds(study_log, SEARCH, self._options.seeds))
        return Task(name, job, finish, partial(study_log.should_prune, number))

    def run(self) -> None:
        self._pool.run(self._next_task)
