"""What a bidder knows. Observations and baselines are made from an `ACCOUNT` and nothing else."""

import math
from typing import NamedTuple

import numpy as np

from rlsuite.core.kernels import Array, leaf_kernel


def record(*names: str) -> np.dtype[np.void]:
    """A row of named numbers, which kernels and NumPy both index by name."""
    return np.dtype([(name, np.float64) for name in names])


ACCOUNT = record(
    *("auctions_left", "budget_left"),
    *("segment", "pctr", "value", "recent_pctr", "requests"),  # the request now on offer
    *("entered", "bid", "wins", "paid", "clicks", "conversions"),  # feedback since the last action
)

FEATURES = (
    *("time left", "budget left", "log pace", "log pctr", "log value", "log recent pctr"),
    *("last bid", "share won", "mean price paid", "clicks", "conversions"),
    *("sine of the time of day", "its cosine"),
)
"""The numeric observation, before one bit for each segment."""
LIMIT = 10.0
"""No feature is further than this from 0."""
TIE = 5e-6
"""A bid short of a price by at most this share of it meets it. A float32 action is no finer."""
_EPSILON = 2.0**-52


class Campaign(NamedTuple):
    """An episode's length and budget, and the typical price and pctr that scale features."""

    auctions: float
    budget: float
    price: float
    pctr: float


@leaf_kernel
def clear_feedback(account: np.void) -> None:
    account["entered"] = account["bid"] = account["wins"] = account["paid"] = 0
    account["clicks"] = account["conversions"] = 0


@leaf_kernel
def open_account(
    account: np.void, campaign: Campaign, budget: float, earlier_sum: float, earlier: float
) -> None:
    """The mean of recent pctr begins with the `earlier` requests: those of the episode before."""
    account["auctions_left"], account["budget_left"] = campaign.auctions, budget
    account["requests"] = earlier + 1
    account["recent_pctr"] = (earlier_sum + campaign.pctr) / account["requests"]
    clear_feedback(account)


@leaf_kernel
def show_request(account: np.void, segment: int, pctr: float, click_value: float) -> None:
    account["segment"], account["pctr"], account["value"] = segment, pctr, pctr * click_value
    account["requests"] += 1
    account["recent_pctr"] += (pctr - account["recent_pctr"]) / account["requests"]


@leaf_kernel
def bid_for(account: np.void, offer: float, per_value: bool) -> float:
    """The bid that an offer makes: itself or a multiple of the value, within the budget."""
    return float(min(offer * account["value"] if per_value else offer, account["budget_left"]))


@leaf_kernel
def budget_error(campaign: Campaign) -> float:
    """The most by which rounding, in an episode's payments, can have lowered the budget left."""
    return campaign.budget * campaign.auctions * _EPSILON


@leaf_kernel
def raised_to_tie(account: np.void, campaign: Campaign, bid: float, price: float) -> float:
    """`price` if only rounding keeps `bid`, or the budget left, below it. Otherwise `bid`."""
    reach = min(bid * (1 + TIE), account["budget_left"] + budget_error(campaign))
    return price if bid < price <= reach else bid


@leaf_kernel
def enter_outcome(
    account: np.void, bid: float, won: bool, paid: float, clicks: int, conversions: int
) -> None:
    """Enter one auction's outcome. A loser's `paid` is 0: it does not learn the price."""
    account["auctions_left"] -= 1
    account["budget_left"] -= paid
    account["entered"] += 1
    account["bid"] = max(bid, 0.0)
    account["wins"] += won
    account["paid"] += paid
    account["clicks"] += clicks
    account["conversions"] += conversions


@leaf_kernel
def pace(account: np.void, campaign: Campaign) -> float:
    """The budget left per auction left, relative to an even plan."""
    left = account["budget_left"] / max(account["auctions_left"], 1.0)
    return float(left * campaign.auctions / campaign.budget)


@leaf_kernel
def _log(ratio: float) -> float:
    return math.log(np.float32(min(max(ratio, 0.01), 100.0)))


@leaf_kernel
def write_features(account: np.void, campaign: Campaign, row: Array) -> None:
    """Fill `row`, which is zero: `FEATURES`, then the segment's bit."""
    row[0] = account["auctions_left"] / campaign.auctions
    row[1] = min(account["budget_left"] / campaign.budget, LIMIT)
    row[2] = _log(pace(account, campaign))
    row[3] = _log(account["pctr"] / campaign.pctr)
    row[4] = _log(account["value"] / campaign.price)
    row[5] = _log(account["recent_pctr"] / campaign.pctr)
    row[6] = min(account["bid"] / campaign.price, LIMIT)
    row[7] = account["wins"] / max(account["entered"], 1.0)
    row[8] = min(account["paid"] / max(account["wins"], 1.0) / campaign.price, LIMIT)
    row[9] = min(account["clicks"], LIMIT)
    row[10] = min(account["conversions"], LIMIT)
    angle = np.float32(2 * math.pi) * row[0]
    row[11], row[12] = math.sin(angle), math.cos(angle)
    row[len(FEATURES) + int(account["segment"])] = 1


@leaf_kernel
def write_all_features(accounts: Array, campaign: Campaign, features: Array) -> None:
    for copy in range(len(accounts)):
        write_features(accounts[copy], campaign, features[copy])
