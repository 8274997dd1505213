"""Training a bidder: settings scaled to the campaign, and the baselines as its yardstick."""

import functools
import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlsuite.agents.bidding import rules
from rlsuite.agents.bidding.baselines import JITTER, Tuner
from rlsuite.agents.bidding.hindsight import hindsight_bound
from rlsuite.agents.learner import Acting, Learner
from rlsuite.agents.random_state import separate_stream
from rlsuite.core.errors import InputError
from rlsuite.envs.bidding.auction_source import AuctionSource, SourceOptions
from rlsuite.envs.bidding.market import market_file
from rlsuite.envs.bidding.vector import BiddingVectorEnv
from rlsuite.scenarios.bidding import comparison
from rlsuite.scenarios.bidding.checks import refuse_misplaced
from rlsuite.scenarios.bidding.comparison import BidderComparison, Entry
from rlsuite.scenarios.bidding.wrapped import WrappedLogScenario
from rlsuite.training.config import Config, merge
from rlsuite.training.evaluation.episodes import Episodes
from rlsuite.training.report.results import Result, Section, as_text, rounded
from rlsuite.training.scenario import Scenario

_DECISIONS_ON_A_LOG = 200
"""In an episode. Under second price the best multiplier changes slowly, so it is held."""


def _per_episode(objective: str) -> str:
    return f"{objective.replace('_', ' ').capitalize()} per episode"


def _fixed_multiplier(auction_source: AuctionSource, seed: int) -> tuple[float, float, float]:
    """The best constant multiplier on value, what it earns an episode, and the hindsight bound."""
    tuner = Tuner(auction_source, seed)
    rule = tuner.best(lambda scale: rules.BiddingRule(rules.BY_VALUE, scale))
    bound = hindsight_bound(auction_source, auction_source.episodes or tuner.episodes, seed).mean()
    return rule.scale, tuner.score(rule), float(bound)


def _sized(game: BidderComparison, arguments: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Centre the actions, and size the rewards, by a fixed multiplier on the training auctions."""
    auction_source, campaign = game.auction_source, game.auction_source.campaign
    multiplier, earned, bound = _fixed_multiplier(game.part("train"), seed)
    if not earned > 0:
        raise InputError("No fixed bid earns anything on the training auctions. Raise the budget.")
    # d log(reward) / d log(budget): a good bidder's lies between a fixed one's and hindsight's.
    _, *with_more = _fixed_multiplier(game.part("train", budget=1.5 * campaign.budget), seed)
    slopes = np.log(np.maximum(np.divide(with_more, [earned, bound]), 1)) / math.log(1.5)
    elasticity = min(math.sqrt(slopes.prod()), 1.0)
    bid = multiplier * auction_source.typical_value
    by_value = arguments["action"] == "multiplier"
    ends = (multiplier / 5, multiplier * 5) if by_value else (bid / 3, bid * 6)
    hold = (
        math.ceil(campaign.auctions / _DECISIONS_ON_A_LOG)
        if auction_source.history and by_value
        else 1
    )
    hold = arguments.get("hold", hold)
    fixed = {"budget": campaign.budget, "auctions": int(campaign.auctions), "hold": hold}
    if auction_source.history and by_value:
        # A held multiplier needs no more, and the other features would let it memorise the log.
        fixed["observation"] = "pacing"
    if auction_source.history:
        fixed["scale"] = [campaign.price, campaign.pctr]
        fixed["click_value"] = float(auction_source.traffic.terms[0]["click_revenue"])
    return {
        "env_kwargs": fixed | {"action_range": [rounded(end) for end in ends]},
        "train_env_kwargs": {
            "reward": auction_source.objective,
            **({"jitter": JITTER} if auction_source.history else {}),
            "shaping": [rounded(earned), rounded(elasticity)],
        },
        "reward_scale": rounded(campaign.auctions / hold / earned / 10),
    }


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


class BiddingScenario(Scenario):
    uncopied_inputs = ("log", "train_log")

    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        own = given.get("env_kwargs", {})
        table = cls.settings_file()
        algo, source = given.get("algo", "ppo"), table["logs" if own.get("log") else "markets"]
        settings = merge(
            table["every source"],
            table["algorithms"].get(algo, {}),
            source["every algorithm"],
            source.get(algo, {}),
        )
        arguments = settings["env_kwargs"] | own
        refuse_misplaced(own, given.get("train_env_kwargs", {}), arguments["action"])
        # One seed for every run, so that a method's settings are the same on all of its seeds.
        seed = Config(env=given["env"]).seed_for("training")
        if own.get("scale"):  # a copy of a stored run's config would pass as that run's own
            BidderComparison(own | {"scale": None}, seed)
        game = BidderComparison(own, seed)
        if not game.has_training_rows:
            raise InputError("Training needs rows, and --train-stats has none. Add --train-log.")
        if own.get("hold", 1) > 1 and settings["env_kwargs"].get("observation") == "belief":
            settings["env_kwargs"]["observation"] = "numeric"
        episodes = (given.get("evaluation") or {}).get("final_episodes")
        if episodes and int(episodes) < game.auction_source.episodes:
            settings = merge(settings, {"env_kwargs": {"test_episodes": int(episodes)}})
        return merge(settings, _sized(game, arguments, seed))

    @classmethod
    def input_files(cls, env_kwargs: Mapping[str, Any]) -> dict[str, Path]:
        names = {key: env_kwargs.get(key) for key in ("log", "train_log", "train_stats")}
        files = {key: Path(name) for key, name in names.items() if isinstance(name, str)}
        name = env_kwargs.get("market")
        market = market_file(name) if name and isinstance(name, str) else None
        return files | ({"market": market} if market else {})

    @classmethod
    def problem(cls, config: Config) -> dict[str, Any]:
        """The auctions and their terms. How a bidder sees them and bids is its own affair."""
        keys = SourceOptions.model_fields.keys() - {"scale"}
        terms = {key: value for key, value in config.env_kwargs.items() if key in keys}
        for key in cls.uncopied_inputs:
            if isinstance(terms.get(key), dict):  # a comparison must not quote the rows
                digest = hashlib.sha256(json.dumps(terms[key], sort_keys=True).encode())
                terms[key] = f"rows with hash {digest.hexdigest()[:12]}"
        return terms if "log" in terms else {"market": "exchange"} | terms

    @classmethod
    def serving(cls, config: Config) -> type[Scenario]:
        if config.env_kwargs.get("log") and not config.wrapping.is_bare:
            return WrappedLogScenario
        return super().serving(config)

    @classmethod
    def score(cls, config: Config, result: Result) -> tuple[str, float | None]:
        objective = result["objective"]
        return _per_episode(objective), result["bidders"]["agent"][objective] / result["episodes"]

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.comparison = BidderComparison(config.env_kwargs, config.seed_for("training"))
        auction_source, source = self.comparison.auction_source, config.env_kwargs
        self.measure_name = _per_episode(auction_source.objective)
        name = source.get("log") or source.get("market") or "exchange"
        self.title = f"bidding, {Path(name).name if isinstance(name, str) else 'log'}"

    def modes(self, learner: Learner) -> tuple[bool, ...]:
        return (True,) if self.config.evaluation.mode == "auto" else super().modes(learner)

    def _env(self, part: str, episodes: int, **changes: Any) -> BiddingVectorEnv:
        arguments: dict[str, Any] = self.config.env_kwargs | {"part": part} | changes
        return BiddingVectorEnv(episodes, **arguments)

    @functools.cached_property
    def _validation(self) -> BiddingVectorEnv:
        """A log's few held-out episodes are each played many times, under training's variation."""
        jitter = self.config.train_env_kwargs.get("jitter")
        return self._env("validation", self.config.evaluation.most_episodes, jitter=jitter)

    def measure(self, learner: Learner, greedy: bool) -> float:
        entry = play_learner(learner, self._validation, greedy, self.config.seed_for("selection"))
        return float(entry.episode_totals[self.comparison.auction_source.objective].mean())

    def _test_length(self, episodes: int) -> dict[str, int]:
        """A log's test is the run's own, unless the caller asks for another number of episodes."""
        is_own = episodes == self.config.evaluation.final_episodes
        return (
            {} if is_own or self.comparison.auction_source.market else {"test_episodes": episodes}
        )

    def test(self, learner: Learner, greedy: bool, episodes: int) -> Episodes:
        changes = self._test_length(episodes)
        env = self._env(
            "test", self.comparison.part("test", **changes).episodes or episodes, **changes
        )
        self._agent = play_learner(learner, env, greedy, self.config.seed_for("test"))
        returns, auctions = (
            self._agent.episode_totals[name] for name in (env.auction_source.reward, "auctions")
        )
        return Episodes(returns, returns, np.ceil(auctions / env.options.hold))

    def held_out_measure(self, learner: Learner, greedy: bool, played: Episodes) -> float:
        return float(self._agent.episode_totals[self.comparison.auction_source.objective].mean())

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        result, self._entries = self.comparison.hold(
            episodes, self.config.seed_for("test"), self._agent, **self._test_length(episodes)
        )
        return result

    def levels(self, result: Result) -> dict[str, float]:
        """On the episodes that the curve is measured on."""
        best, env = result["best_baseline"], self._validation
        rule, seed = self.comparison.baselines.rules[best], self.config.seed_for("selection")
        entry = comparison.play_rule(rule, env.auction_source, env.num_envs, seed)
        return {
            f"Best baseline ({best})": float(
                entry.episode_totals[env.auction_source.objective].mean()
            )
        }

    def summary(self, result: Result) -> dict[str, str]:
        return comparison.describe(result)

    def picture(self, result: Result) -> str:
        return as_text(comparison.totals_table(result))

    def sections(self, learner: Learner, greedy: bool, result: Result) -> list[Section]:
        from rlsuite.scenarios.bidding import figures  # loads Matplotlib

        best, auction_source = result["best_baseline"], self.comparison.auction_source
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
            figures.spend_over_time(self._entries, best, auction_source.campaign),
        ]
        if (
            auction_source.market
            and len(auction_source.market.regimes) > 1
            and self.config.env_kwargs["hold"] == 1
        ):
            env, seed = self._env("test", 1), self.config.seed_for("test")
            sections.append(figures.belief_and_regime(learner, env, greedy, seed))
        return sections
