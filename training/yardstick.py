"""How a policy is scored, what it is set against, and how that is told."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.registry import abilities_of
from rlsuite.core.errors import InputError
from rlsuite.training.config import Config
from rlsuite.training.env.specs import find_spec
from rlsuite.training.evaluation.budgets import budgets_of
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.evaluation.episodes import Actor, Episodes, acting, at_random, held_to_masks
from rlsuite.training.report.results import Result, Section, interval, number, with_interval


@dataclass(frozen=True)
class Score:
    """How a policy did on seeds and data that neither training nor selection has used."""

    value: float
    """What `Yardstick.measure` measures. Runs are ranked by it."""
    episodes: Episodes
    greedy: bool


@dataclass
class Presenter:
    """What a yardstick has found. Its `figures` join the run's result."""

    figures: Result

    def summary(self) -> dict[str, str]:
        """The figures in words, by heading. `name_ci` is taken for the interval of `name`."""
        lines = {}
        for name, value in self.figures.items():
            heading = name.replace("_", " ").capitalize()
            if f"{name}_ci" in self.figures:
                lines[heading] = with_interval(value, self.figures[f"{name}_ci"])
            elif not name.endswith("_ci"):
                lines[heading] = number(value) if isinstance(value, float) else str(value)
        return lines

    def levels(self) -> dict[str, float]:
        """Lines to draw across the learning curve."""
        return {}

    def picture(self) -> str | None:
        """Text to show above the summary in a terminal."""
        return None

    def sections(self) -> list[Section]:
        """The report's figures, after the learning curve."""
        return []

    def files(self) -> dict[str, str]:
        """Texts to keep beside the report, by their path in the run folder."""
        return {}


class AgainstRandom(Presenter):
    def summary(self) -> dict[str, str]:
        figures = self.figures
        random = with_interval(figures["random_return"], figures["random_return_ci"])
        if figures["random_uses_masks"]:
            random += ", among legal actions"
        lines = {"Random policy": random}
        if figures["reward_threshold"] is not None:
            lines["Counts as solved"] = number(figures["reward_threshold"])
        return lines

    def levels(self) -> dict[str, float]:
        figures = self.figures
        levels = {"Solved": figures["reward_threshold"], "Random": figures["random_return"]}
        return {name: level for name, level in levels.items() if level is not None}


class Yardstick:
    """One config's measure. As it stands, that is the mean return, against acting at random.

    Its methods may be called in any order: none leaves anything behind for another.
    """

    measure_name = "Mean return"
    picks_best = True
    """Whether the best measurement picks the checkpoint to report. If not, the last one does."""
    needs_bare_env = False
    """Whether it knows the env's insides, so that wrappers would make it wrong."""
    unused_settings: Sequence[str] = ()
    """A sentence for each setting of the problem's own that a new run is refused for."""

    def __init_subclass__(cls) -> None:
        """Or a result would be reported under the name of another measure."""
        own = vars(cls)
        if ("measure" in own) != ("score" in own):
            raise InputError(f"{cls.__name__}: replace both `measure` and `score`, or neither.")
        if "value_of" in own and cls.measure_name == Yardstick.measure_name:
            raise InputError(f"{cls.__name__}: name its `value_of`, by setting `measure_name`.")

    def __init__(self, config: Config, envs: EvaluationEnvs) -> None:
        self.config = config
        self.envs = envs
        self.title = config.env_id
        self.budgets = budgets_of(config)
        self.gamma = 1.0 if config.gamma is None else config.gamma
        threshold = find_spec(config.env).reward_threshold
        is_return = type(self).value_of is Yardstick.value_of
        self.good_enough = threshold if is_return and threshold is not None else np.inf
        """A greedy policy that measures this well is not also tried with sampling."""

    def modes(self, learner: Learner) -> tuple[bool, ...]:
        """The values of `greedy` that are worth measuring."""
        mode = self.config.evaluation.mode
        if mode == "greedy" or not learner.can_sample:
            return (True,)
        return (False,) if mode == "sampled" else (True, False)

    def value_of(self, episodes: Episodes) -> float:
        """The measure itself. More is better."""
        return float(episodes.returns.mean())

    def measure(self, learner: Learner, greedy: bool) -> float | dict[str, float]:
        """How good the policy is, for the learning curve and for picking the best checkpoint.

        NaN means that it is too early to say. Any later measurement counts as better. Several
        figures by name count as their mean.
        """
        return self.value_of(self.play_selection(learner, greedy))

    def play_selection(self, learner: Learner, greedy: bool) -> Episodes:
        """The episodes of one measurement during training."""
        settings = self.config.evaluation
        act = acting(learner, greedy)
        seed = self.config.seed_for("selection")
        if settings.episodes is not None:
            return self.envs.play(act, settings.episodes, seed, self.gamma)
        steps = self.budgets.selection // (settings.most_times * len(self.modes(learner)))
        return self.envs.play_within(act, 1, settings.most_episodes, steps, seed, self.gamma)

    def final_episodes(self, learner: Learner, greedy: bool) -> int:
        """How many lie behind the result, unless the caller says."""
        settings = self.config.evaluation
        if settings.final_episodes is not None:
            return settings.final_episodes
        act = acting(learner, greedy)
        return max(self.envs.affordable(act, settings.most_final_episodes, self.budgets.result), 2)

    def play_final(self, act: Actor, count: int) -> Episodes:
        """The test's first `count` episodes. Every actor gets the same seeds."""
        return self.envs.play(act, count, self.config.seed_for("test"), self.gamma)

    def play_test(self, rule: Actor, count: int) -> Episodes:
        """The same for a rule, which must keep to the masks if the learner does."""
        uses_masks = abilities_of(self.config.algo).uses_masks(self.config.hyperparameters)
        if uses_masks and self.envs.layout.has_usable_masks:
            rule = held_to_masks(rule)
        return self.play_final(rule, count)

    def score(self, learner: Learner, greedy: bool, episodes: int) -> Score:
        played = self.play_final(acting(learner, greedy), episodes)
        return Score(self.value_of(played.without_repeats()), played, greedy)

    def references(self, learner: Learner, score: Score) -> Presenter:
        """What the learner's `score` is set against."""
        count = len(score.episodes.returns)
        if self.config.evaluation.final_episodes is None:
            seed = self.config.seed_for("test")
            played = self.envs.play_within(at_random, 2, count, self.budgets.baseline, seed)
        else:
            played = self.play_final(at_random, count)
        figures = {
            "random_uses_masks": self.envs.layout.has_usable_masks,
            "random_episodes": len(played.returns),
            "random_return": float(played.returns.mean()),
            "random_return_ci": interval(played.returns),
            "reward_threshold": find_spec(self.config.env).reward_threshold,
        }
        return AgainstRandom(figures)

    def close(self) -> None:
        """Close what it has opened beside `envs`."""
