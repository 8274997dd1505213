"""The search: proposing trials, and running them until a limit is reached."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from rlsuite.core.errors import InputError
from rlsuite.training.env.specs import find_spec
from rlsuite.tuning.ledger import Ledger, score_of
from rlsuite.tuning.options import DEFAULT_TRIALS
from rlsuite.tuning.pool import Pool, Task
from rlsuite.tuning.space import Params
from rlsuite.tuning.trial import Job, Score

SEARCH, PICK, TEST = range(3)

_GUIDED_DRAWS, _DRAWS = 10, 500


def stage_seeds(ledger: Ledger, stage: int, count: int, trials: int = 0) -> tuple[int, ...]:
    """Each stage has its own range of seeds. A study that has grown is retested on new ones."""
    draw = np.random.SeedSequence([ledger.plan.base.seed, stage, trials]).generate_state(1)[0]
    return tuple(((stage + 1) << 28) + int(draw >> 5) + index for index in range(count))


def job_for(ledger: Ledger, trial: FrozenTrial, seeds: Sequence[int], test: bool = False) -> Job:
    config = ledger.config(trial)
    return Job(config, tuple(seeds), find_spec(config.env), ledger.options.objective, test)


def ranked(trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    """The complete trials, best first. Of equals, the one that learned sooner is better."""
    complete = [each for each in trials if score_of(each).outcome == "complete"]
    return sorted(complete, key=lambda each: (-score_of(each).value, -score_of(each).curve_mean))


def _sampler(name: str, seed: int) -> optuna.samplers.BaseSampler:
    if name == "tpe":
        return optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True)
    return (optuna.samplers.GPSampler if name == "gp" else optuna.samplers.RandomSampler)(seed=seed)


def _suggest(trial: optuna.Trial, name: str, searched: Any) -> Any:
    if hasattr(searched, "choices"):
        return trial.suggest_categorical(name, searched.choices)
    suggest = trial.suggest_int if isinstance(searched.low, int) else trial.suggest_float
    return suggest(name, searched.low, searched.high, log=searched.log)


def propose(ledger: Ledger) -> Params | None:
    """A point that is possible and new, or None if there is no such point left.

    Draws are made in a scratch copy of the study, so that a rejected one leaves no trace.
    """
    plan, trials = ledger.plan, ledger.trials()
    seed = stage_seeds(ledger, SEARCH, 1, trials=len(trials))[0]
    sampler, tried = _sampler(ledger.options.sampler, seed), [each.params for each in trials]
    scratch = optuna.create_study(directions=ledger.study.directions, sampler=sampler)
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

    def __init__(self, ledger: Ledger, pool: Pool, on_trial: Callable[[], None]) -> None:
        self._ledger, self._pool, self._on_trial = ledger, pool, on_trial
        options = self._options = ledger.options
        self.total = options.trials or (None if options.minutes else DEFAULT_TRIALS)
        self._interrupted = [each for each in ledger.trials() if not each.state.is_finished()]
        self._exhausted = False

    def _retest_seconds(self) -> float:
        """A guess, from how long the likely finalists took. It includes the trials under way."""
        finished, options = self._ledger.finished(), self._options
        entrants = finished[:1] + ranked(finished)[: options.finalists]
        seconds = [score_of(each).seconds for each in entrants] or [0]
        runs = options.retest_seeds * (sum(seconds) + seconds[0] + max(seconds))
        return 1.15 * runs / self._pool.size + 2 * max(seconds) * options.seeds

    def _is_over(self) -> bool:
        count, minutes = len(self._ledger.trials()), self._options.minutes
        if count >= (self.total or math.inf) or self._exhausted:
            return True
        needed = self._ledger.seconds + self._retest_seconds() if minutes and count > 1 else 0
        return needed > 60 * (minutes or math.inf)

    def _next_trial(self) -> FrozenTrial | None:
        ledger, plan = self._ledger, self._ledger.plan
        if self._interrupted:
            return self._interrupted.pop(0)
        if not ledger.trials():
            return ledger.add(plan.space.current_params(), plan.base)
        if self._is_over():
            return None
        if (params := propose(ledger)) is None:
            self._exhausted = True
            return None
        return ledger.add(params, plan.config(params))

    def _next_task(self) -> Task | None:
        if (trial := self._next_trial()) is None:
            return None
        ledger, number = self._ledger, trial.number

        def finish(score: Score) -> None:
            ledger.finish(number, score)
            self._on_trial()

        values = ledger.plan.space.values(trial.params).items()
        name = f"Trial {number} ({', '.join(f'{key}={value}' for key, value in values)})"
        job = job_for(ledger, trial, stage_seeds(ledger, SEARCH, self._options.seeds))
        return Task(name, job, finish, partial(ledger.should_prune, number))

    def run(self) -> None:
        self._pool.run(self._next_task)
