"""Bidding rules, as kernels that read only the bidder's own account."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numba
import numpy as np

from rlsuite.core.kernels import Array, kernel, leaf_kernel, row_of, unlocked_kernel
from rlsuite.envs.bidding.account import (
    Campaign,
    bid_for,
    budget_error,
    clear_feedback,
    pace,
    record,
)
from rlsuite.envs.bidding.auctions import AuctionState, Traffic, hold_auction

CONSTANT, BY_VALUE, BY_PCTR, PID, DUAL, RLB, SS_MDP = range(7)

MEMORY = record("integral", "error", "log_dual")
"""What a pacer carries from one auction to the next. It starts at zero."""

_WORTH_A_THREAD = 15_000  # auctions
_NO_TABLE = np.empty((0, 0))


class BiddingRule(NamedTuple):
    """One of the kinds above. Each kind's function says which fields it reads."""

    kind: int
    scale: float = 1.0
    gains: tuple[float, float, float] = (0.0, 0.0, 0.0)
    cost_weight: float = 0.0
    """1 where money spent counts against the objective, and 0 where only the budget limits it."""
    shade: float = 1.0
    power: float = 1.0
    recency: float = 0.0
    """How far values are taken relative to recent traffic's, as an exponent."""
    values: Array = _NO_TABLE
    unit: float = 1.0
    highest: int = 0


@leaf_kernel
def _value(rule: BiddingRule, account: np.void, campaign: Campaign) -> float:
    drift = campaign.pctr / max(account["recent_pctr"], 1e-300)
    return float(account["value"] * drift**rule.recency)


@leaf_kernel
def _shaded(rule: BiddingRule, campaign: Campaign, worth: float) -> float:
    """Under first price, bid below `worth`: shade·price·(worth/price)^power."""
    if rule.power == 1:
        return rule.shade * worth
    return float(min(rule.shade * campaign.price * (worth / campaign.price) ** rule.power, worth))


@leaf_kernel
def _pid(rule: BiddingRule, account: np.void, campaign: Campaign, memory: np.void) -> float:
    """scale·value·exp(u), where u is a PID controller's answer to being off the even pace."""
    error = math.log(max(pace(account, campaign), 1e-3))
    memory["integral"] += error / campaign.auctions
    change, memory["error"] = error - memory["error"], error
    control = rule.gains[0] * error + rule.gains[1] * memory["integral"] + rule.gains[2] * change
    return rule.scale * _value(rule, account, campaign) * math.exp(min(control, 5.0))


@leaf_kernel
def _dual(rule: BiddingRule, account: np.void, campaign: Campaign, memory: np.void) -> float:
    """Bid value/(cost_weight + λ), shaded. λ prices the budget, and follows mirror descent.

    λ ← λ·exp(η·(paid − budget left per auction)/planned spend), after Balseiro et al. (2020).
    """
    if account["entered"]:
        spent = account["paid"] * campaign.auctions / campaign.budget
        step = rule.gains[0] * (spent - pace(account, campaign))
        memory["log_dual"] = min(max(memory["log_dual"] + step, -20.0), 20.0)
    price_of_money = rule.cost_weight + math.exp(memory["log_dual"]) / rule.scale
    return _shaded(rule, campaign, _value(rule, account, campaign) / price_of_money)


@kernel
def value_table(chances: Array, gain: float, unit_cost: float, auctions: int, budget: int) -> Array:
    """V[n, b] = V[n−1, b] + Σ_d m(d)·max(0, gain − cost·d + V[n−1, b−d] − V[n−1, b]).

    The value of n auctions and b units of budget, for prices m (Cai et al. 2017).
    """
    values = np.zeros((auctions, budget + 1))
    for left in range(1, auctions):
        before = values[left - 1]
        for money in range(1, budget + 1):
            total = before[money]
            for price in range(min(money + 1, len(chances))):
                surplus = gain - unit_cost * price + before[money - price] - before[money]
                if surplus < 0:
                    break
                total += chances[price] * surplus
            values[left, money] = total
    return values


@leaf_kernel
def _planned(rule: BiddingRule, account: np.void, campaign: Campaign, gain: float) -> float:
    """The largest price at which winning `gain` is still worth the budget that it uses."""
    later = rule.values[int(account["auctions_left"]) - 1]
    units_left = (account["budget_left"] + budget_error(campaign)) / rule.unit
    money = min(int(units_left), len(later) - 1)
    price = 0
    while price < min(money, rule.highest):
        cost = rule.cost_weight * rule.unit * (price + 1)
        if gain - cost + later[money - price - 1] - later[money] < 0:
            break
        price += 1
    # A table's price stands for all those within half a unit of it.
    return _shaded(rule, campaign, (price + 0.499) * rule.unit)


@leaf_kernel
def offer(rule: BiddingRule, account: np.void, campaign: Campaign, memory: np.void) -> float:
    if rule.kind == CONSTANT:
        return rule.scale
    if rule.kind == BY_VALUE:
        return float(rule.scale * account["value"])
    if rule.kind == BY_PCTR:
        return float(rule.scale * account["pctr"])
    if rule.kind == PID:
        return _pid(rule, account, campaign, memory)
    if rule.kind == DUAL:
        return _dual(rule, account, campaign, memory)
    return _planned(rule, account, campaign, account["value"] if rule.kind == RLB else rule.scale)


@unlocked_kernel
def _play_copies(
    rule: BiddingRule,
    traffic: Traffic,
    campaign: Campaign,
    books: AuctionState,
    memories: Array,
    auctions: int,
    first: int,
    end: int,
) -> None:
    for copy in range(first, end):
        own = row_of(books, copy)
        for _ in range(auctions):
            if own.hidden["over"]:
                break
            bid = bid_for(own.accounts, offer(rule, own.accounts, campaign, memories[copy]), False)
            clear_feedback(own.accounts)
            hold_auction(traffic, campaign, own, bid)


def play(
    rule: BiddingRule,
    traffic: Traffic,
    campaign: Campaign,
    books: AuctionState,
    memories: Array,
    auctions: int,
) -> None:
    """Let `rule` bid in every copy's next `auctions` auctions. The cores share the copies."""
    play_copies = partial(_play_copies, rule, traffic, campaign, books, memories, auctions)
    threads = min(numba.config.NUMBA_NUM_THREADS, len(memories) * auctions // _WORTH_A_THREAD)
    if threads < 2:
        play_copies(0, len(memories))
        return
    edges = [len(memories) * thread // threads for thread in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(play_copies, edges, edges[1:]))
