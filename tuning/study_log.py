"""A study's record in Optuna's storage: its plan, trials, retests and clock."""

import logging
import math
import time

import optuna
from optuna.trial import FrozenTrial, TrialState

from rlsuite.core.documents import Document, validate
from rlsuite.core.errors import InputError
from rlsuite.training.compare.env_data import changed_files
from rlsuite.training.config import Config
from rlsuite.tuning.options import Options
from rlsuite.tuning.plan import Plan, Record, continued, input_files
from rlsuite.tuning.space import Params
from rlsuite.tuning.storage import FORMAT_VERSION, Store
from rlsuite.tuning.trial import REPORTS, Score

_PLAN = "rlsuite"
CHANGED_CODE = (
    "The env's code was edited after this study had begun. If that changed its episodes or "
    "rewards, the trials do not compare, so begin another study with --out."
)


def _pruner(options: Options) -> optuna.pruners.BasePruner:
    """None of them judges a run before three tenths of it."""
    pruners, first = optuna.pruners, 3
    return {
        "median": pruners.MedianPruner(n_startup_trials=5, n_warmup_steps=first),
        "halving": pruners.SuccessiveHalvingPruner(first, reduction_factor=2),
        "hyperband": pruners.HyperbandPruner(first, REPORTS * options.seeds, reduction_factor=2),
        "none": pruners.NopPruner(),
    }[options.pruner]


def _as_data(score: Score) -> Document:
    """JSON has no infinities, so such numbers are kept as text."""
    return {
        key: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in score._asdict().items()
    }


def _as_score(data: Document) -> Score:
    numbers = ("value", "seconds", "curve_mean", "mean_return")
    fields: Document = {key: float(data[key]) for key in numbers if key in data}
    return Score(**data | fields)


def score_of(trial: FrozenTrial) -> Score:
    return _as_score(trial.user_attrs["score"])


class StudyLog:
    """Each method that writes leaves the study in a state that can be continued."""

    def __init__(self, store: Store, asked: Record, options: Options) -> None:
        self._storage, self.options = store.storage, options
        self.study = study = optuna.create_study(
            storage=store.storage,
            study_name=store.name,
            pruner=_pruner(options),
            directions=["maximize", "minimize"] if options.minimize_time else ["maximize"],
            load_if_exists=True,
        )
        self._id, self._notes = store.storage.get_study_id_from_name(store.name), study.user_attrs
        if _PLAN not in self._notes:
            if study.get_trials(deepcopy=False):
                raise InputError(f"{store.address} has another program's study {store.name!r}.")
            plan = {key: value for key, value in asked.items() if key != "data"}
            self._note(_PLAN, plan | {"format_version": FORMAT_VERSION})
        if self._notes[_PLAN]["format_version"] > FORMAT_VERSION:
            raise InputError(f"{store.address}: the study's format needs a newer rlsuite.")
        self.plan = Plan(continued(self._notes[_PLAN], asked))
        self._check_the_env(asked)
        self._earlier, self._began = self._notes.get("seconds", 0.0), time.monotonic()

    def _check_the_env(self, asked: Record) -> None:
        """Only the untuned trial can tell the env's data from its logs. Code may need mending."""
        untuned = [score_of(each) for each in self.finished() if each.number == 0]
        before = (untuned[0].data if untuned else None) or {}
        if changed := changed_files(before, asked["data"]):
            raise InputError(
                f"{', '.join(changed[:5])}: changed since this study began. "
                "Undo the change to go on with it, or begin another study with --out."
            )
        if self.finished() and self._notes[_PLAN].get("code", asked["code"]) != asked["code"]:
            self._note("code_changed", True)
            logging.getLogger("rlsuite").warning(CHANGED_CODE)

    def _note(self, key: str, value: object) -> None:
        self.study.set_user_attr(key, value)
        self._notes[key] = value

    @property
    def seconds(self) -> float:
        """Spent on this study by all commands, up to the last result of each."""
        return float(self._earlier + time.monotonic() - self._began)

    @property
    def has_changed_code(self) -> bool:
        return "code_changed" in self._notes

    def trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def finished(self) -> list[FrozenTrial]:
        return [t for t in self.trials() if t.state.is_finished() and "score" in t.user_attrs]

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)

    def add(self, params: Params, config: Config) -> FrozenTrial:
        """A running trial, in one write."""
        self.study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=params,
                distributions=self.plan.space.distributions(params),
                user_attrs={"config": config.model_dump(mode="json")},
            )
        )
        return self.trials()[-1]

    def config(self, trial: FrozenTrial) -> Config:
        """On the env that was asked for, and its files where they are now."""
        base, searched = self.plan.base, self.plan.space.dimensions
        config = validate(Config, trial.user_attrs["config"], f"trial {trial.number}")
        keys = [key for key in input_files(base) if f"env_kwargs.{key}" not in searched]
        files = config.env_kwargs | {key: base.env_kwargs[key] for key in keys}
        return config.model_copy(
            update={"env": base.env, "env_kwargs": files, "device": base.device}
        )

    def should_prune(self, number: int, step: int, value: float) -> bool:
        """The untuned trial always runs to its end."""
        if self.options.minimize_time or self.options.pruner == "none":
            return False
        self._storage.set_trial_intermediate_value(self._trial_id(number), step, value)
        if number == 0 or step >= REPORTS * self.options.seeds:
            return False
        trial = self._storage.get_trial(self._trial_id(number))
        return self.study.pruner.prune(self.study, trial)

    def finish(self, number: int, score: Score) -> None:
        """A diverged trial gets the worst values, so that the sampler learns to keep away."""
        trial_id, diverged = self._trial_id(number), score.outcome == "diverged"
        self._storage.set_trial_user_attr(trial_id, "score", _as_data(score))
        values = [score.value, math.inf if diverged else score.seconds]
        state = TrialState.PRUNED if score.outcome == "pruned" else TrialState.COMPLETE
        self._storage.set_trial_state_values(trial_id, state, values[: len(self.study.directions)])
        self._note("seconds", self.seconds)

    def retest(self, number: int, seed: int) -> Score | None:
        stored = self._notes.get(f"retest {number} {seed}")
        return stored and _as_score(stored)

    def finish_retest(self, number: int, seed: int, score: Score) -> None:
        self._note(f"retest {number} {seed}", _as_data(score))
        self._note("seconds", self.seconds)
