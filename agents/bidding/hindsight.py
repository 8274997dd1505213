"""What a bidder could earn that knew every price and true rate of the episode beforehand."""

from typing import NamedTuple

import numpy as np

from rlsuite.core.kernels import Array, kernel
from rlsuite.envs.bidding.auction_source import AuctionSource
from rlsuite.envs.bidding.simulator import AuctionSimulator


class Offering(NamedTuple):
    """Episodes as they go when the agent stays out: arrays [episodes, auctions], 0 past the end."""

    prices: Array
    """With a last axis for the slots."""
    click_rates: Array
    conversion_rates: Array


def offering(auction_source: AuctionSource, episodes: int, seed: int) -> Offering:
    length, traffic = int(auction_source.campaign.auctions), auction_source.traffic
    if auction_source.history:
        length = min(length, len(traffic.log_price))
        padding = (0, episodes * length - len(traffic.log_price))
        prices = np.pad(traffic.log_price, padding).reshape(episodes, length, 1)
        rates = np.pad(traffic.log_pctr, padding).reshape(episodes, length)
        return Offering(prices, rates, np.zeros((1, 1)))
    simulator = AuctionSimulator(auction_source, episodes, seed)
    simulator.begin(range(episodes))
    steps = []
    for _ in range(length):
        hidden = simulator.books.hidden
        rates = hidden["click_rate"].copy()
        steps.append((simulator.slot_prices(), rates, hidden["conversion_rate"].copy()))
        simulator.step(np.full(episodes, -1.0))
    return Offering(*(np.stack(column, axis=1) for column in zip(*steps, strict=True)))


@kernel
def _best_choices(gains: Array, costs: Array, dual: float) -> tuple[float, float]:
    """With money priced at `dual`: the surplus of each auction's best slot, and the spend."""
    surplus = spend = 0.0
    for auction in range(gains.shape[0]):
        best = paid = 0.0
        for slot in range(gains.shape[1]):
            gain = gains[auction, slot] - dual * costs[auction, slot]
            if gain > best:
                best = gain
                paid = costs[auction, slot]
        surplus += best
        spend += paid
    return surplus, spend


@kernel
def knapsack_bound(gains: Array, costs: Array, budget: float) -> float:
    """The most gain within `budget` from [auctions, slots], one slot each, fractions allowed.

    By duality that is the least, over λ ≥ 0, of λ·budget + Σ max(0, gain − λ·cost).
    """
    low, high = 0.0, _best_choices(gains, costs, 0.0)[0] / budget
    for _ in range(40):
        middle = (low + high) / 2
        if _best_choices(gains, costs, middle)[1] > budget:
            low = middle
        else:
            high = middle
    return high * budget + _best_choices(gains, costs, high)[0]


def hindsight_bound(auction_source: AuctionSource, episodes: int, seed: int) -> Array:
    """[episodes]: the bound on the expected reward, at the prices of a market left to itself."""
    prices, clicks, conversion_rates = offering(auction_source, episodes, seed)
    terms, slots, gains = auction_source.traffic.terms[0], auction_source.traffic.slots, clicks
    if "conversions" in auction_source.reward:
        gains = clicks * conversion_rates
    elif "profit" in auction_source.reward:
        gains = clicks * (terms["click_revenue"] + conversion_rates * terms["conversion_value"])
    cost_weight, budget = float("profit" in auction_source.reward), auction_source.campaign.budget
    return np.array(
        [
            knapsack_bound((gain[:, None] - cost_weight * price) * slots, price * slots, budget)
            for gain, price in zip(gains, prices, strict=True)
        ]
    )
