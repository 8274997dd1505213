"""A learned bidder against the baselines, on the same auctions."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlsuite.agents.learner import Acting, Learner
from rlsuite.agents.random_state import separate_stream
from rlsuite.core.documents import Document
from rlsuite.envs.bidding.vector import BiddingVectorEnv
from rlsuite.scenarios.bidding import comparison
from rlsuite.scenarios.bidding.comparison import BidderComparison, Entry
from rlsuite.training.config import Config
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.evaluation.episodes import Episodes
from rlsuite.training.report.results import Section, as_text
from rlsuite.training.yardstick import Presenter, Score, Yardstick


def play_learner(learner: Learner, env: BiddingVectorEnv, greedy: bool, seed: int) -> Entry:
    """One episode in each copy of `env`."""
    observations, act = env.reset(seed=seed)[0], Acting(learner, greedy)

    def advance(auctions: int) -> None:
        nonlocal observations
        for _ in range(-(-auctions // env.options.hold)):
            env.advance(act(observations, lambda: env.action_masks()))
            observations = env.interface.observe()

    with separate_stream(seed):
        return comparison.follow(env.simulator, advance)


@dataclass(frozen=True)
class _Bids(Score):
    entry: Entry
    asked_episodes: int


@dataclass
class AgainstBaselines(Presenter):
    yardstick: "BiddingYardstick"
    learner: Learner
    greedy: bool
    entries: dict[str, Entry]

    def levels(self) -> dict[str, float]:
        """On the episodes that the curve is measured on."""
        best, env = self.figures["best_baseline"], self.yardstick.validation
        rule = self.yardstick.comparison.baselines.rules[best]
        seed = self.yardstick.config.seed_for("selection")
        entry = comparison.play_rule(rule, env.auction_source, env.num_envs, seed)
        return {f"Best baseline ({best})": self.yardstick.mean_of(entry)}

    def summary(self) -> dict[str, str]:
        return comparison.describe(self.figures)

    def picture(self) -> str:
        return as_text(comparison.totals_table(self.figures))

    def sections(self) -> list[Section]:
        from rlsuite.scenarios.bidding import figures  # loads Matplotlib

        result = self.figures
        best = result["best_baseline"]
        auction_source = self.yardstick.comparison.auction_source
        sections = [
            Section(
                "Bidders",
                "Totals on the same auctions. Expected figures count each won auction's rates in "
                "place of its luck. Every baseline was fitted to training auctions only.",
                table=comparison.totals_table(result),
            ),
            Section(
                f"Against {best}",
                f"Each bidder minus {best}, per episode, with the 95% interval of the paired mean.",
                table=comparison.differences_table(result),
            ),
            figures.spend_over_time(self.entries, best, auction_source.campaign),
        ]
        config, market = self.yardstick.config, auction_source.market
        if market and len(market.regimes) > 1 and config.env_kwargs["hold"] == 1:
            env = self.yardstick.env("test", 1)
            seed = config.seed_for("test")
            sections.append(figures.belief_and_regime(self.learner, env, self.greedy, seed))
        return sections


class BiddingYardstick(Yardstick):
    needs_bare_env = True

    def __init__(self, config: Config, envs: EvaluationEnvs) -> None:
        super().__init__(config, envs)
        self.comparison = BidderComparison(config.env_kwargs, config.seed_for("training"))
        self._objective = self.comparison.auction_source.objective
        self.measure_name = f"{self._objective.replace('_', ' ').capitalize()} per episode"
        name = config.env_kwargs.get("log") or config.env_kwargs.get("market") or "exchange"
        self.title = f"bidding, {Path(name).name if isinstance(name, str) else 'log'}"

    def modes(self, learner: Learner) -> tuple[bool, ...]:
        return (True,) if self.config.evaluation.mode == "auto" else super().modes(learner)

    def env(self, part: str, episodes: int, **changes: object) -> BiddingVectorEnv:
        arguments: Document = self.config.env_kwargs | {"part": part} | changes
        return BiddingVectorEnv(episodes, **arguments)

    @functools.cached_property
    def validation(self) -> BiddingVectorEnv:
        """A log's few held-out episodes are each played many times, under training's variation."""
        jitter = self.config.train_env_kwargs.get("jitter")
        return self.env("validation", self.config.evaluation.most_episodes, jitter=jitter)

    def mean_of(self, entry: Entry) -> float:
        return float(entry.episode_totals[self._objective].mean())

    def measure(self, learner: Learner, greedy: bool) -> float:
        seed = self.config.seed_for("selection")
        return self.mean_of(play_learner(learner, self.validation, greedy, seed))

    def _test_length(self, episodes: int) -> dict[str, int]:
        """A log's test is the run's own, unless the caller asks for another number of episodes."""
        is_own = episodes == self.config.evaluation.final_episodes
        return (
            {} if is_own or self.comparison.auction_source.market else {"test_episodes": episodes}
        )

    def score(self, learner: Learner, greedy: bool, episodes: int) -> Score:
        changes = self._test_length(episodes)
        count = self.comparison.part("test", **changes).episodes or episodes
        env = self.env("test", count, **changes)
        entry = play_learner(learner, env, greedy, self.config.seed_for("test"))
        returns = entry.episode_totals[env.auction_source.reward]
        lengths = np.ceil(entry.episode_totals["auctions"] / env.options.hold)
        played = Episodes(returns, returns, lengths)
        return _Bids(self.mean_of(entry), played, greedy, entry, episodes)

    def references(self, learner: Learner, score: Score) -> Presenter:
        assert isinstance(score, _Bids)
        count, seed = score.asked_episodes, self.config.seed_for("test")
        figures, entries = self.comparison.hold(
            count, seed, score.entry, **self._test_length(count)
        )
        return AgainstBaselines(figures, self, learner, score.greedy, entries)
