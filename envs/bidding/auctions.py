"""The bidding env's one set of dynamics. A log is replayed as a market with one rival.

Every auction draws the same random numbers whatever anyone bids, so bidders given one seed meet
the same requests, regimes and clicks.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import literal_unroll

from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.core.random_streams import uniform
from rlsuite.envs.bidding.account import (
    Campaign,
    bid_for,
    clear_feedback,
    enter_outcome,
    open_account,
    raised_to_tie,
    record,
    show_request,
)

TERMS = record(
    *("first_price", "reserve", "conversion_value", "click_revenue", "conversion_delay"),
    *("quality_spread", "prediction_noise", "daily_swing", "drift_kept", "drift_shock", "drift"),
    *("switch_chance", "rival_budget", "rival_spread", "rival_insight", "pacing", "reaction"),
    *("random_starts", "jitter"),
)
SEGMENT = record("share_up_to", "click_rate", "conversion_rate", "price", "click_value")
REGIME = record("price", "clicks", "conversions")
RIVAL = record("bid", "budget_left", "log_pace", "markup")
HIDDEN = record(
    *("over", "regime", "drift", "click_rate", "conversion_rate"),
    *("episode", "row", "pctr_scale", "price_scale", "price_trend", "click_level", "price_level"),
)
TOTALS = record(
    *("impressions", "cost", "clicks", "expected_clicks", "conversions", "expected_conversions"),
    *("profit", "expected_profit", "auctions", "seller_revenue"),
)

_TOTAL_NAMES = TOTALS.names

MARKUP_KEPT = 0.98
_HIGHEST_LOG_PACE = 0.3


Records = Any
"""An array of records, or one of them."""


class Traffic(NamedTuple):
    """Where auctions come from. The `log` columns are empty for a simulated market."""

    terms: Array
    segments: Array
    regimes: Array
    slots: Array
    normal_quantiles: Array
    log_click: Array
    log_price: Array
    log_pctr: Array


class AuctionState(NamedTuple):
    """The state of N copies, or in the kernels below one copy's row of it.

    `pending` [N, D] is a ring of conversions still to arrive.
    """

    accounts: Records
    hidden: Records
    rivals: Array
    episode_totals: Records
    pending: Array
    streams: Array


@leaf_kernel
def _normal(traffic: Traffic, books: AuctionState) -> float:
    table = traffic.normal_quantiles
    return float(table[int(uniform(books.streams, 0) * len(table))])


@leaf_kernel
def _move_market(traffic: Traffic, books: AuctionState) -> None:
    """The regime may switch to any other. The drift is an Ornstein–Uhlenbeck process."""
    terms, hidden, count = traffic.terms[0], books.hidden, len(traffic.regimes)
    draw = uniform(books.streams, 0) / terms["switch_chance"]
    if draw < 1:
        hidden["regime"] = (int(hidden["regime"]) + 1 + int(draw * (count - 1))) % count
    shock = terms["drift_shock"] * _normal(traffic, books)
    hidden["drift"] = terms["drift_kept"] * hidden["drift"] + shock


@leaf_kernel
def _simulate_request(traffic: Traffic, campaign: Campaign, books: AuctionState) -> None:
    terms, account, hidden = traffic.terms[0], books.accounts, books.hidden
    _move_market(traffic, books)
    draw, index = uniform(books.streams, 0), 0
    for each in range(len(traffic.segments) - 1):
        index += draw >= traffic.segments[each]["share_up_to"]
    segment, regime = traffic.segments[index], traffic.regimes[int(hidden["regime"])]
    spread, noise = terms["quality_spread"], terms["prediction_noise"]
    quality = spread * _normal(traffic, books)
    typical = segment["click_rate"] * regime["clicks"]
    hidden["click_rate"] = min(typical * math.exp(quality - spread**2 / 2), 1.0)
    hidden["conversion_rate"] = min(segment["conversion_rate"] * regime["conversions"], 1.0)
    # The prediction is the mean click rate given a noisy signal of quality, so it is calibrated.
    signal, trust = quality + spread * noise * _normal(traffic, books), 1 / (1 + noise**2)
    pctr = segment["click_rate"] * math.exp(trust * (signal - spread**2 / 2))
    show_request(account, index, min(pctr, 1.0), segment["click_value"])

    day = 1 - account["auctions_left"] / campaign.auctions
    level = hidden["drift"] - terms["daily_swing"] * math.sin(np.float32(2 * math.pi * day))
    level += terms["rival_insight"] * quality
    for rival in books.rivals:
        own = rival["log_pace"] + terms["rival_spread"] * _normal(traffic, books)
        bid = segment["price"] * regime["price"] * math.exp(np.float32(level + own))
        rival["bid"] = min(bid * (1 + rival["markup"]), rival["budget_left"])


@leaf_kernel
def _next_request(traffic: Traffic, campaign: Campaign, books: AuctionState) -> None:
    if not len(traffic.log_price):
        _simulate_request(traffic, campaign, books)
        return
    hidden = books.hidden
    row = int(hidden["row"])
    pctr = min(traffic.log_pctr[row] * hidden["pctr_scale"], 1.0)
    hidden["click_rate"] = pctr
    books.rivals[0]["bid"] = traffic.log_price[row] * hidden["price_scale"]
    hidden["price_scale"] *= hidden["price_trend"]
    show_request(books.accounts, 0, pctr, traffic.segments[0]["click_value"])


@leaf_kernel
def _total(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@leaf_kernel
def _begin_replay(traffic: Traffic, campaign: Campaign, books: AuctionState, copies: int) -> None:
    """A log's episodes go to the copies in turn, or start on random rows."""
    terms, hidden = traffic.terms[0], books.hidden
    rows, length, jitter = len(traffic.log_price), int(campaign.auctions), terms["jitter"]
    row = int(hidden["episode"]) % ((rows + length - 1) // length) * length
    if terms["random_starts"]:
        row = int(uniform(books.streams, 0) * max(rows - length + 1, 1))
    hidden["row"] = row
    hidden["episode"] += copies
    hidden["pctr_scale"] = scale = math.exp(jitter * _normal(traffic, books))
    hidden["price_scale"] = math.exp(jitter * _normal(traffic, books))
    hidden["price_trend"] = math.exp(jitter * _normal(traffic, books) / length)
    earlier = traffic.log_pctr[max(row - length, 0) : row]
    coming = traffic.log_pctr[row : row + length]
    hidden["price_level"] = hidden["price_scale"] * hidden["price_trend"] ** (length / 2)
    hidden["click_level"] = scale * _total(coming) / len(coming) / campaign.pctr
    open_account(books.accounts, campaign, campaign.budget, scale * _total(earlier), len(earlier))


@leaf_kernel
def begin(traffic: Traffic, campaign: Campaign, books: AuctionState, copies: int) -> None:
    """Start an episode, in one of that many `copies`."""
    terms, hidden, length = traffic.terms[0], books.hidden, campaign.auctions
    hidden["over"] = 0
    for name in literal_unroll(_TOTAL_NAMES):
        books.episode_totals[name] = 0
    for rival in books.rivals:
        rival["budget_left"] = terms["rival_budget"]
        rival["log_pace"] = rival["markup"] = 0
    books.pending[:] = 0
    if len(traffic.log_price):
        _begin_replay(traffic, campaign, books, copies)
    else:
        hidden["regime"] = int(uniform(books.streams, 0) * len(traffic.regimes))
        hidden["drift"] = terms["drift"] * _normal(traffic, books)
        hidden["click_level"] = hidden["price_level"] = 1
        open_account(books.accounts, campaign, campaign.budget, campaign.pctr * length, length)
    _next_request(traffic, campaign, books)


@leaf_kernel
def _rank(rivals: Array, own: float, bid: float, index: int) -> tuple[int, float]:
    """The place of `own`, the bid of rival `index` or of the agent (−1), and the next bid down.

    Ties go to the agent, and then to the earlier rival.
    """
    place, below = 0, 0.0
    if index >= 0:
        place, below = (1, 0.0) if bid >= own else (0, bid)
    for other in range(len(rivals)):
        theirs = rivals[other]["bid"]
        ahead = theirs > own or (theirs == own and other < index)
        place += ahead
        below = max(below, 0.0 if ahead or other == index else theirs)
    return place, below


@leaf_kernel
def _award(traffic: Traffic, rivals: Array, bid: float, index: int) -> tuple[float, float]:
    """The share of clicks that rival `index`, or the agent (−1), wins, and what it pays."""
    terms, own = traffic.terms[0], bid if index < 0 else rivals[index]["bid"]
    place, below = _rank(rivals, own, bid, index)
    if place >= len(traffic.slots) or own < terms["reserve"]:
        return 0.0, 0.0
    price = own if terms["first_price"] else max(below, terms["reserve"])
    return traffic.slots[place], traffic.slots[place] * price


@leaf_kernel
def _settle_rivals(
    traffic: Traffic, campaign: Campaign, books: AuctionState, bid: float, agent_won: bool
) -> None:
    """Rivals pay, lean their bids toward an even spend, and raise them when the agent wins."""
    terms, rivals = traffic.terms[0], books.rivals
    step = terms["pacing"] * campaign.auctions / terms["rival_budget"]
    share_now = 1 / books.accounts["auctions_left"]
    top = bid
    for rival in rivals:
        top = max(top, rival["bid"])
    contending = top if len(traffic.slots) == 1 else 0.0
    for index in range(len(rivals)):
        rival = rivals[index]
        paid = _award(traffic, rivals, bid, index)[1] if rival["bid"] >= contending else 0.0
        log_pace = rival["log_pace"] + step * (rival["budget_left"] * share_now - paid)
        rival["log_pace"] = min(log_pace, _HIGHEST_LOG_PACE)
        rival["budget_left"] -= paid
        outbid = agent_won and rival["bid"] <= bid
        rival["markup"] = MARKUP_KEPT * rival["markup"] + terms["reaction"] * outbid
        books.episode_totals["seller_revenue"] += paid


@leaf_kernel
def _respond(traffic: Traffic, books: AuctionState, share: float, last: bool) -> tuple[int, int]:
    """Whether the user clicks, and the conversions that arrive now. The last auction gets all."""
    hidden, pending = books.hidden, books.pending
    if len(traffic.log_price):
        return int(share > 0 and traffic.log_click[int(hidden["row"])] > 0), 0
    now = int(books.episode_totals["auctions"])
    draw, lateness = uniform(books.streams, 0), uniform(books.streams, 0)
    click_chance = share * hidden["click_rate"]
    if draw < click_chance * hidden["conversion_rate"]:
        delay = -traffic.terms[0]["conversion_delay"] * math.log(1 - lateness)
        pending[(now + min(int(delay), len(pending) - 1)) & (len(pending) - 1)] += 1
    arrived = 0
    for ahead in range(len(pending) if last else 1):
        slot = (now + ahead) & (len(pending) - 1)
        arrived += pending[slot]
        pending[slot] = 0
    return int(draw < click_chance), arrived


@leaf_kernel
def _add_to_totals(
    traffic: Traffic, books: AuctionState, share: float, paid: float, clicks: int, conversions: int
) -> None:
    terms, hidden, episode_totals = traffic.terms[0], books.hidden, books.episode_totals
    expected_clicks = share * hidden["click_rate"]
    expected_conversions = expected_clicks * hidden["conversion_rate"]
    episode_totals["auctions"] += 1
    episode_totals["impressions"] += share > 0
    episode_totals["cost"] += paid
    episode_totals["seller_revenue"] += paid
    episode_totals["clicks"] += clicks
    episode_totals["expected_clicks"] += expected_clicks
    episode_totals["conversions"] += conversions
    episode_totals["expected_conversions"] += expected_conversions
    per_click, per_conversion = terms["click_revenue"], terms["conversion_value"]
    episode_totals["profit"] += clicks * per_click + conversions * per_conversion - paid
    revenue = expected_clicks * per_click + expected_conversions * per_conversion
    episode_totals["expected_profit"] += revenue - paid


@leaf_kernel
def hold_auction(traffic: Traffic, campaign: Campaign, books: AuctionState, bid: float) -> None:
    """One auction with the agent bidding `bid`, or staying out if that is negative."""
    account, hidden, rows = books.accounts, books.hidden, len(traffic.log_price)
    # Simulated rivals' bids are continuous, so a market's only ties are with its reserve.
    known_price = books.rivals[0]["bid"] if rows else traffic.terms[0]["reserve"]
    bid = raised_to_tie(account, campaign, bid, known_price)
    share, paid = _award(traffic, books.rivals, bid, -1)
    if not rows:
        _settle_rivals(traffic, campaign, books, bid, share > 0)
    bid = min(bid, account["budget_left"])
    paid = min(paid, account["budget_left"])
    last = account["auctions_left"] <= 1 or hidden["row"] == rows - 1
    clicks, conversions = _respond(traffic, books, share, last)
    _add_to_totals(traffic, books, share, paid, clicks, conversions)
    # Rounding in the sum must not show a budget that was spent exactly as overspent.
    books.episode_totals["cost"] = min(books.episode_totals["cost"], campaign.budget)
    enter_outcome(account, bid, share > 0, paid, clicks, conversions)
    if last:
        hidden["over"] = 1
    else:
        hidden["row"] += rows > 0
        _next_request(traffic, campaign, books)


@leaf_kernel
def hold_offer(
    traffic: Traffic,
    campaign: Campaign,
    books: AuctionState,
    offer: float,
    per_value: bool,
    hold: int,
) -> None:
    """Hold an offer for `hold` auctions, or to the end of the episode."""
    clear_feedback(books.accounts)
    for _ in range(hold):
        if books.hidden["over"]:
            break
        hold_auction(traffic, campaign, books, bid_for(books.accounts, offer, per_value))
