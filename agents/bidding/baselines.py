"""The standard bidders, each fitted to training data only."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rlsuite.agents.bidding import rules
from rlsuite.agents.bidding.hindsight import offering
from rlsuite.agents.bidding.rules import BiddingRule
from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.auction_source import AuctionSource
from rlsuite.envs.bidding.simulator import AuctionSimulator
from rlsuite.envs.bidding.statistics import Statistics

TUNING_AUCTIONS = 200_000
JITTER = 0.4
"""Traffic drifts, so bidders that can adapt are fitted to a log under this much random scaling."""
_LARGEST_TABLE = 40_000_000
_SCALES = np.linspace(-4.5, 2.5, 22)  # logarithms, tried before any finer search
_NO_ROWS = "it is tuned on training rows, and only statistics were given"


class Baselines(NamedTuple):
    rules: dict[str, BiddingRule]
    skipped: dict[str, str]
    """The reason for each bidder that could not be made."""


class Tuner:
    """Maximises the expected reward on fixed episodes of `auction_source`: the latest, of a log."""

    def __init__(self, auction_source: AuctionSource, seed: int) -> None:
        self.auction_source, self.seed = auction_source, seed
        self.episodes = math.ceil(TUNING_AUCTIONS / auction_source.campaign.auctions)
        self.episodes = min(self.episodes, auction_source.episodes or 2000)
        self._simulator = simulator = AuctionSimulator(auction_source, self.episodes, seed)
        simulator.books.hidden["episode"] += max(auction_source.episodes - self.episodes, 0)
        simulator.begin(range(self.episodes))
        self._start = [part.copy() for part in simulator.books]

    def score(self, rule: BiddingRule) -> float:
        books, source = self._simulator.books, self.auction_source
        for part, start in zip(books, self._start, strict=True):
            part[:] = start
        memories = np.zeros(self.episodes, rules.MEMORY)
        length = int(source.campaign.auctions)
        rules.play(rule, source.traffic, source.campaign, books, memories, length)
        return float(books.episode_totals[source.objective].mean())

    def best(self, make: Callable[..., BiddingRule], *others: float) -> BiddingRule:
        """`make(scale, *others)` at its best, where `scale` multiplies the request's value.

        A grid over the scale, around what bids the typical price, then Nelder–Mead over all.
        """
        from scipy.optimize import minimize  # slow to import, and not needed without tuning

        def loss(point: Array) -> float:
            return -self.score(make(*(math.exp(min(each, 30)) for each in point)))

        source = self.auction_source
        scales = _SCALES + math.log(source.campaign.price / source.typical_value)
        point = min((np.append(scale, np.log(others)) for scale in scales), key=loss)
        simplex = np.vstack([point, point + np.diag([0.2] + [0.7] * len(others))])
        options = {"initial_simplex": simplex, "maxfev": 15 + 50 * len(others), "xatol": 0.01}
        return make(*map(math.exp, minimize(loss, point, method="Nelder-Mead", options=options).x))


def _market_statistics(tuner: Tuner) -> Statistics:
    prices, click_rates, _ = offering(tuner.auction_source, tuner.episodes, tuner.seed)
    return Statistics.of(click_rates.ravel(), prices[..., 0].ravel())


def _planning_rule(
    auction_source: AuctionSource, known: Statistics, cost_weight: float
) -> BiddingRule | str:
    """RLB's table, in whole prices if it fits and in coarser units if not; or why there is none."""
    campaign, mean_price = auction_source.campaign, known.cost / known.impressions
    whole_prices = (known.prices % 1 == 0).all()
    unit = 1.0 if whole_prices and mean_price < 1000 else mean_price / 50
    unit = max(unit, campaign.auctions * campaign.budget / _LARGEST_TABLE)
    if unit > max(mean_price / 4, 1.0 if whole_prices else 0.0):
        return "its table of auctions by budget would be too large"
    money = int(campaign.budget / unit)
    steps = np.minimum(np.rint(known.prices / unit), _LARGEST_TABLE // campaign.auctions + 1)
    counts = np.bincount(steps.astype(np.int64), known.counts) + (unit == 1)  # add-one smoothing
    gain = auction_source.typical_value / campaign.pctr * known.clicks / known.impressions
    length = int(campaign.auctions)
    values = rules.value_table(counts / counts.sum(), gain, cost_weight * unit, length, money)
    return BiddingRule(
        rules.RLB, gain, cost_weight=cost_weight, values=values, unit=unit, highest=len(counts) - 1
    )


def _below(limit: float, positive: float) -> float:
    """Maps the search's positive numbers below `limit`, with no flat stretch to get lost on."""
    return limit * positive / (1 + positive)


def _tuned_rules(tuner: Tuner, cost_weight: float) -> Iterator[tuple[str, BiddingRule]]:
    source = tuner.auction_source
    value = source.typical_value
    first_price = source.traffic.terms[0]["first_price"]

    def pid(scale: float, p: float, i: float, d: float, recency: float) -> BiddingRule:
        return BiddingRule(rules.PID, scale, (p, i, d), recency=_below(2, recency))

    def dual(scale: float, rate: float, recency: float, *shading: float) -> BiddingRule:
        gains = rate / source.campaign.auctions, 0.0, 0.0
        shading = (_below(1, shading[0]), _below(2, shading[1])) if shading else (1.0, 1.0)
        return BiddingRule(
            rules.DUAL, scale, gains, cost_weight, shading[0], shading[1], _below(2, recency)
        )

    yield "constant", tuner.best(lambda scale: BiddingRule(rules.CONSTANT, scale * value))
    pctr = source.campaign.pctr
    yield "linear", tuner.best(lambda scale: BiddingRule(rules.BY_PCTR, scale * value / pctr))
    if source.history:
        tuner = Tuner(source.jittered(JITTER), tuner.seed)
    yield "pid", tuner.best(pid, 0.7, 0.5, 0.5, 0.4)
    yield "dual", tuner.best(dual, 3.0, 0.4, *((2.0, 0.8) if first_price else ()))


def fit_baselines(
    auction_source: AuctionSource, training: AuctionSource | None, seed: int, b0: float | None
) -> Baselines:
    """Bidders for the source's campaign, tuned on any `training`. `b0` fixes `linear`."""
    tuner = Tuner(training, seed) if training else None
    if auction_source.history:
        known = auction_source.history.statistics
    else:
        known = _market_statistics(Tuner(auction_source, seed))
    per_click, cost_weight = known.cost / known.clicks, float("profit" in auction_source.reward)
    made = {"truthful": BiddingRule(rules.BY_VALUE), "mcpc": BiddingRule(rules.BY_PCTR, per_click)}
    made |= dict(_tuned_rules(tuner, cost_weight)) if tuner else {}
    if b0 is not None:
        made["linear"] = BiddingRule(rules.BY_PCTR, b0 / (known.clicks / known.impressions))
    skipped = {name: _NO_ROWS for name in ("constant", "linear", "pid", "dual") if name not in made}
    plan = _planning_rule(auction_source, known, cost_weight)
    for name, kind in (("ss_mdp", rules.SS_MDP), ("rlb", rules.RLB)):
        if isinstance(plan, str):
            skipped[name] = plan
        elif tuner and auction_source.traffic.terms[0]["first_price"]:
            candidates = (plan._replace(kind=kind, shade=step / 20) for step in range(4, 21))
            made[name] = max(candidates, key=tuner.score)
        else:
            made[name] = plan._replace(kind=kind)
    return Baselines(made, skipped)
