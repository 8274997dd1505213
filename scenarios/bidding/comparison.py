"""Every bidder on the same auctions, with paired intervals. Needs no torch."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlsuite.agents.bidding import rules
from rlsuite.agents.bidding.baselines import Baselines, fit_baselines
from rlsuite.agents.bidding.hindsight import hindsight_bound
from rlsuite.core.documents import validate
from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.auction_source import AuctionSource, open_auction_source
from rlsuite.envs.bidding.interface import Options
from rlsuite.envs.bidding.simulator import AuctionSimulator
from rlsuite.training.config import Layer
from rlsuite.training.report.results import Result, interval, number

MARKS = 50
"""How many times in an episode the spend is noted."""

METRICS = {
    "profit": "Profit",
    "expected_profit": "Expected profit",
    "clicks": "Clicks",
    "expected_clicks": "Expected clicks",
    "cost": "Spend",
    "win_rate": "Win rate",
    "share_of_bound": "Share of bound",
}
REPLAY_LIMITS = (
    "A replay cannot know how rivals would react to other bids, and the log holds only auctions "
    "that were won, so dearer ones are missing."
)


class Entry(NamedTuple):
    """One bidder's totals [episodes], and its mean spend after so many auctions [marks, 2]."""

    episode_totals: Array
    spend: Array


def follow(simulator: AuctionSimulator, advance: Callable[[int], None]) -> Entry:
    """Play every copy's episode to its end. `advance(n)` plays about n more auctions."""
    stride, spend = int(-(-simulator.auction_source.campaign.auctions // MARKS)), [(0.0, 0.0)]
    while not simulator.over.all():
        advance(stride)
        spend.append(
            (simulator.episode_totals["auctions"].max(), simulator.episode_totals["cost"].mean())
        )
    return Entry(simulator.episode_totals.copy(), np.array(spend))


def play_rule(
    rule: rules.BiddingRule, auction_source: AuctionSource, episodes: int, seed: int
) -> Entry:
    simulator = AuctionSimulator(auction_source, episodes, seed)
    memories = np.zeros(episodes, rules.MEMORY)
    simulator.begin(range(episodes))
    arguments = rule, auction_source.traffic, auction_source.campaign, simulator.books, memories
    return follow(simulator, lambda auctions: rules.play(*arguments, auctions))


class BidderComparison:
    """The auctions that `env_kwargs` describe: a log's test part, or fresh days of a market."""

    def __init__(self, env_kwargs: Layer, tuning_seed: int, b0: float | None = None) -> None:
        options = validate(Options, dict(env_kwargs), "Bidding")
        self.auction_source = open_auction_source(options.model_copy(update={"part": "test"}))
        campaign, self._seed, self._b0 = self.auction_source.campaign, tuning_seed, b0
        self._options = options.replace(
            "Bidding", budget=campaign.budget, auctions=int(campaign.auctions)
        )

    def part(self, name: str, **changes: object) -> AuctionSource:
        """The same campaign on another part of the log."""
        return open_auction_source(self._options.model_copy(update={"part": name, **changes}))

    @property
    def has_training_rows(self) -> bool:
        return (
            not self.auction_source.history or len(self.auction_source.history.training.price) > 0
        )

    @cached_property
    def baselines(self) -> Baselines:
        training = self.part("tuning") if self.has_training_rows else None
        return fit_baselines(self.auction_source, training, self._seed, self._b0)

    def hold(
        self, episodes: int, seed: int, agent: Entry | None = None, test_episodes: int | None = None
    ) -> tuple[Result, dict[str, Entry]]:
        """A market plays `episodes` days from `seed`; a log plays its test, or the first
        `test_episodes` of it."""
        auction_source = (
            self.part("test", test_episodes=test_episodes) if test_episodes else self.auction_source
        )
        episodes = auction_source.episodes or episodes
        entries = {
            name: play_rule(rule, auction_source, episodes, seed)
            for name, rule in self.baselines.rules.items()
        }
        best = max(
            entries, key=lambda name: entries[name].episode_totals[auction_source.objective].sum()
        )
        entries |= {"agent": agent} if agent else {}
        bound = hindsight_bound(auction_source, episodes, seed)
        samples = {
            name: _samples(each, auction_source.objective, bound) for name, each in entries.items()
        }
        result = {
            "objective": auction_source.objective,
            "episodes": episodes,
            "auctions": int(entries[best].episode_totals["auctions"].sum()),
            "budget": auction_source.campaign.budget,
            "best_baseline": best,
            "hindsight_bound": float(bound.sum()),
            "bidders": {name: _totals(each, samples[best]) for name, each in samples.items()},
            "skipped": self.baselines.skipped,
        }
        if auction_source.history:
            result["click_prediction"] = auction_source.history.prediction
            result["click_value"] = float(auction_source.traffic.terms[0]["click_revenue"])
        return result, entries


def _samples(entry: Entry, objective: str, bound: Array) -> dict[str, Array]:
    """Each metric by episode. The two ratios are scaled so that their means are those of totals."""
    episode_totals = entry.episode_totals
    names = ("impressions", "clicks", "expected_clicks", "cost", "profit", "expected_profit")
    samples = {
        name: episode_totals[name] for name in (*names, "conversions", "expected_conversions")
    }
    samples["win_rate"] = episode_totals["impressions"] / episode_totals["auctions"].mean()
    samples["share_of_bound"] = episode_totals[objective] / (bound.mean() or np.nan)
    return samples


def _totals(samples: dict[str, Array], best: dict[str, Array]) -> Result:
    """Totals over all episodes, and the paired difference from the best baseline, per episode."""
    totals: Result = {name: float(values.sum()) for name, values in samples.items()}
    totals |= {name: float(samples[name].mean()) for name in ("win_rate", "share_of_bound")}
    totals |= {name: int(totals[name]) for name in ("impressions", "clicks", "conversions")}
    differences = {name: values - best[name] for name, values in samples.items()}
    totals["versus_best"] = {
        name: {"mean": float(values.mean()), "ci": interval(values)}
        for name, values in differences.items()
    }
    return totals


def _ranked(result: Result) -> list[tuple[str, Result]]:
    return sorted(result["bidders"].items(), key=lambda item: -item[1][result["objective"]])


def _is_ratio(metric: str) -> bool:
    return metric in ("win_rate", "share_of_bound")


def totals_table(result: Result) -> list[list[str]]:
    """Rows of text, the heading first and then the best bidder."""
    rows = [["Bidder", "Impressions", *METRICS.values()]]
    for name, totals in _ranked(result):
        cells = [f"{totals[key]:.1%}" if _is_ratio(key) else number(totals[key]) for key in METRICS]
        rows.append([name, f"{totals['impressions']:,}", *cells])
    return rows


def _paired(difference: Result, ratio: bool) -> str:
    mean, margin = difference["mean"], difference["ci"][1] - difference["mean"]
    if np.isnan(margin):  # there is one episode
        return f"{mean:+.1%}" if ratio else f"{mean:+.3g}"
    if ratio:
        return f"{mean:+.1%} ± {margin:.1%}"
    digits = max(0, 1 - int(np.floor(np.log10(margin)))) if margin > 1e-9 else 2
    return f"{mean:+,.{digits}f} ± {margin:,.{digits}f}"


def differences_table(result: Result) -> list[list[str]]:
    rows = [["Bidder", *METRICS.values()]]
    for name, totals in _ranked(result):
        if name != result["best_baseline"]:
            rows.append(
                [name, *(_paired(totals["versus_best"][key], _is_ratio(key)) for key in METRICS)]
            )
    return rows


def describe(result: Result) -> dict[str, str]:
    """What the tables leave out, by heading."""
    objective, best = result["objective"], result["best_baseline"]
    words = objective.replace("_", " ")
    lines = {
        "Auctions": f"{result['auctions']:,} in {result['episodes']:,} episodes, "
        f"each with a budget of {number(result['budget'])}",
        "Best baseline": f"{best}, with {words} {number(result['bidders'][best][objective])}",
        "Hindsight bound": f"{words} {number(result['hindsight_bound'])}",
    }
    if agent := result["bidders"].get("agent"):
        difference = _paired(agent["versus_best"][objective], ratio=False)
        lines["Agent"] = (
            f"{words} {number(agent[objective])}: {difference} an episode against {best}"
        )
    lines |= {f"Skipped {name}": reason for name, reason in result["skipped"].items()}
    if "click_prediction" in result:
        lines["Click prediction"] = result["click_prediction"]
        lines["Click value"] = number(result["click_value"])
        lines["Limits"] = REPLAY_LIMITS
    return lines
