"""What a problem tells the pipeline. As it stands, `Scenario` serves any Gymnasium env."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.documents import read_mapping
from rlsuite.training.config import Config
from rlsuite.training.env.specs import find_spec
from rlsuite.training.evaluation import episodes as evaluation
from rlsuite.training.evaluation.budgets import budgets_of
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.report.results import Result, Section, interval, number, with_interval


class Measurement(NamedTuple):
    """One point of the learning curve."""

    steps: int
    value: float
    greedy: bool
    parts: dict[str, float] | None = None
    """The figures that `value` is the mean of, if there are several."""
    cost: int = 0
    """The env steps that it took."""


class Scenario:
    """One config's problem, with its yardstick: here, acting at random."""

    measure_name = "Mean return"
    picks_best = True
    """Whether the best measurement picks the checkpoint to report. If not, the last one does."""
    uncopied_inputs: tuple[str, ...] = ()
    """Input files too large or too private to copy. A run keeps their paths and hashes."""
    has_discount = False
    """Whether its yardstick is measured at the config's `gamma`."""
    wants_masks = False
    """Whether a learner that can keep to the env's masks does so, though they are not a user's."""
    envs: EvaluationEnvs

    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that lie under the user's, which are `given`."""
        return {}

    @classmethod
    def settings_file(cls) -> dict[Any, Any]:
        """What `settings.yaml` holds, beside the subclass's own module."""
        return read_mapping(Path(inspect.getfile(cls)).with_name("settings.yaml"))

    @classmethod
    def input_files(cls, env_kwargs: Mapping[str, Any]) -> dict[str, Path]:
        """The files that `env_kwargs` names, by key."""
        return {}

    @classmethod
    def problem(cls, config: Config) -> dict[str, Any]:
        """What runs must share to be ranked together, beside their env's id and input files."""
        return dict(config.env_kwargs)

    @classmethod
    def score(cls, config: Config, result: Result) -> tuple[str, float | None]:
        """What a finished run is ranked by: the measure's name, and its held-out value."""
        return cls.measure_name, result["mean_return"]

    @classmethod
    def serving(cls, config: Config) -> type["Scenario"]:
        """A yardstick knows the bare env only, so a wrapped one is set against random actions."""
        return cls if config.wrapping.is_bare else Scenario

    def __init__(self, config: Config) -> None:
        self.config = config
        self.title = config.env_id
        threshold = find_spec(config.env).reward_threshold
        self.good_enough = np.inf if threshold is None else threshold
        """A greedy policy that measures this well is not also tried with sampling."""
        self.budgets = budgets_of(config)

    def attach(self, training_env: EpisodeMonitor) -> None:
        """Called once, before any measurement."""
        self.envs = EvaluationEnvs(self.config, training_env)

    def unused_settings(self) -> Iterator[str]:
        """A sentence for each setting of the problem's own that a new run is refused for."""
        return iter(())

    def modes(self, learner: Learner) -> tuple[bool, ...]:
        """The values of `greedy` that are worth measuring."""
        mode = self.config.evaluation.mode
        if mode == "greedy" or not learner.can_sample:
            return (True,)
        return (False,) if mode == "sampled" else (True, False)

    def measure(self, learner: Learner, greedy: bool) -> float | dict[str, float]:
        """How good the policy is, for the learning curve and for picking the best checkpoint.

        NaN means that it is too early to say. Any later measurement counts as better. Several
        figures by name count as their mean.
        """
        settings, act = self.config.evaluation, evaluation.acting(learner, greedy)
        seed = self.config.seed_for("selection")
        if settings.episodes is not None:
            played = self.envs.play(act, settings.episodes, seed)
        else:
            steps = self.budgets.selection // (settings.most_times * len(self.modes(learner)))
            played = self.envs.play_within(act, 1, settings.most_episodes, steps, seed)
        return float(played.returns.mean())

    def final_episodes(self, learner: Learner, greedy: bool) -> int:
        """How many lie behind the result, unless the caller says."""
        settings = self.config.evaluation
        if settings.final_episodes is not None:
            return settings.final_episodes
        act = evaluation.acting(learner, greedy)
        return max(self.envs.affordable(act, settings.most_final_episodes, self.budgets.result), 2)

    def test(self, learner: Learner, greedy: bool, episodes: int) -> evaluation.Episodes:
        """The episodes behind the mean return, on seeds of their own. `yardstick` is next."""
        gamma = 1.0 if self.config.gamma is None else self.config.gamma
        act = evaluation.acting(learner, greedy)
        return self.envs.play(act, episodes, self.config.seed_for("test"), gamma)

    def held_out_measure(
        self, learner: Learner, greedy: bool, played: evaluation.Episodes
    ) -> float:
        """What `measure` measures, but on the test's seeds and data. `played` is from `test`."""
        return float(played.returns.mean())

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        """What the result says beside the mean return."""
        act, seed = evaluation.at_random, self.config.seed_for("test")
        if self.config.evaluation.final_episodes is None:
            returns = self.envs.play_within(act, 2, episodes, self.budgets.baseline, seed).returns
        else:
            returns = self.envs.play(act, episodes, seed).returns
        return {
            "random_uses_masks": self.envs.layout.has_usable_masks,
            "random_episodes": len(returns),
            "random_return": float(returns.mean()),
            "random_return_ci": interval(returns),
            "reward_threshold": find_spec(self.config.env).reward_threshold,
        }

    def levels(self, result: Result) -> dict[str, float]:
        """Lines to draw across the learning curve: the one to reach first, if there is one."""
        levels = {"Solved": result["reward_threshold"], "Random": result["random_return"]}
        return {name: level for name, level in levels.items() if level is not None}

    def summary(self, result: Result) -> dict[str, str]:
        """The yardstick's part of the result, in words."""
        mean = with_interval(result["random_return"], result["random_return_ci"])
        lines = {"Random policy": mean + ", among legal actions" * result["random_uses_masks"]}
        if result["reward_threshold"] is not None:
            lines["Counts as solved"] = number(result["reward_threshold"])
        return lines

    def picture(self, result: Result) -> str | None:
        """Text to show above the summary in a terminal."""
        return None

    def sections(self, learner: Learner, greedy: bool, result: Result) -> list[Section]:
        """The report's figures, after the learning curve."""
        return []

    def files(self) -> dict[str, str]:
        """Texts to keep beside the report, by their path in the run folder."""
        return {}

    def frames(self, learner: Learner, greedy: bool) -> Iterator[str] | None:
        """One episode as text, if stepping the env and rendering it will not do."""
        return None

    def close(self) -> None:
        self.envs.close()


FindScenario = Callable[[str], type[Scenario]]
"""From an env's id."""
