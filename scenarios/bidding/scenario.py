"""Training a bidder: settings scaled to the campaign."""

import hashlib
import json
import math
from pathlib import Path

import numpy as np

from rlsuite.agents.bidding import rules
from rlsuite.agents.bidding.baselines import JITTER, Tuner
from rlsuite.agents.bidding.hindsight import hindsight_bound
from rlsuite.core.documents import Document
from rlsuite.core.errors import InputError
from rlsuite.envs.bidding.auction_source import AuctionSource, SourceOptions
from rlsuite.envs.bidding.market import market_file
from rlsuite.scenarios.bidding.checks import refuse_misplaced
from rlsuite.scenarios.bidding.comparison import BidderComparison
from rlsuite.scenarios.bidding.wrapped import WrappedLogYardstick
from rlsuite.scenarios.bidding.yardstick import BiddingYardstick
from rlsuite.scenarios.shipped import shipped_settings
from rlsuite.training.config import Config, Layer, merge
from rlsuite.training.report.results import rounded
from rlsuite.training.scenario import Scenario
from rlsuite.training.yardstick import Yardstick

_DECISIONS_ON_A_LOG = 200
"""In an episode. Under second price the best multiplier changes slowly, so it is held."""


def _fixed_multiplier(auction_source: AuctionSource, seed: int) -> tuple[float, float, float]:
    """The best constant multiplier on value, what it earns an episode, and the hindsight bound."""
    tuner = Tuner(auction_source, seed)
    rule = tuner.best(lambda scale: rules.BiddingRule(rules.BY_VALUE, scale))
    bound = hindsight_bound(auction_source, auction_source.episodes or tuner.episodes, seed).mean()
    return rule.scale, tuner.score(rule), float(bound)


def _sized(game: BidderComparison, arguments: Layer, seed: int) -> Document:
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


class BiddingScenario(Scenario):
    yardstick = BiddingYardstick
    uncopied_inputs = ("log", "train_log")

    @classmethod
    def shipped(cls, given: Layer) -> Document:
        own = given.get("env_kwargs", {})
        table = shipped_settings("bidding")
        algo = given["algo"]
        source = table["logs" if own.get("log") else "markets"]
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
    def input_files(cls, env_kwargs: Layer) -> dict[str, Path]:
        names = {key: env_kwargs.get(key) for key in ("log", "train_log", "train_stats")}
        files = {key: Path(name) for key, name in names.items() if isinstance(name, str)}
        name = env_kwargs.get("market")
        market = market_file(name) if name and isinstance(name, str) else None
        return files | ({"market": market} if market else {})

    @classmethod
    def terms(cls, config: Config) -> Document:
        """The auctions and their terms. How a bidder sees them and bids is its own affair."""
        keys = SourceOptions.model_fields.keys() - {"scale"}
        terms = {key: value for key, value in config.env_kwargs.items() if key in keys}
        for key in cls.uncopied_inputs:
            if isinstance(terms.get(key), dict):  # a comparison must not quote the rows
                digest = hashlib.sha256(json.dumps(terms[key], sort_keys=True).encode())
                terms[key] = f"rows with hash {digest.hexdigest()[:12]}"
        return terms if "log" in terms else {"market": "exchange"} | terms

    @classmethod
    def yardstick_for(cls, config: Config) -> type[Yardstick]:
        if config.env_kwargs.get("log") and not config.wrapping.is_bare:
            return WrappedLogYardstick
        return super().yardstick_for(config)
