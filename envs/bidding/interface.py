"""The bidder's side of the env: accounts into observations, and actions into offers."""

import math
import string
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.envs.bidding import account
from rlsuite.envs.bidding.auction_source import AuctionSource, SourceOptions
from rlsuite.envs.bidding.belief import RegimeFilter
from rlsuite.envs.bidding.market import Positive
from rlsuite.envs.bidding.text import AccountFormatter
from rlsuite.envs.driver import Member, Space

_PACING_FEATURES = ("time left", "budget left", "log pace", "log recent pctr")
_PACING = np.array([account.FEATURES.index(name) for name in _PACING_FEATURES])


class Options(SourceOptions):
    """All the arguments of `BiddingEnv`."""

    observation: Literal["numeric", "pacing", "belief", "text", "characters"] = "numeric"
    action: Literal["levels", "bid", "multiplier"] = "levels"
    levels: int = Field(default=24, ge=2, le=4096)
    action_range: tuple[Positive, Positive] | None = None
    hold: int = Field(default=1, ge=1, le=10_000_000)
    shaping: tuple[Positive, Annotated[float, Field(ge=0, le=1)]] | None = None
    stagger: bool = False
    render_mode: Literal["ansi"] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.observation == "belief" and self.hold > 1:
            raise ValueError("beliefs need the feedback of each auction, so hold must be 1.")
        if self.action_range and self.action_range[0] >= self.action_range[1]:
            raise ValueError("action_range is the lowest, then the highest.")
        return self


class Offers(NamedTuple):
    """What actions mean: `levels`, or a range with that middle and reach in logarithms.

    Level 0 stays out of the auction.
    """

    levels: Array
    middle: float
    reach: float


@leaf_kernel
def scaled_offer(offers: Offers, action: Array) -> float:
    return math.exp(offers.middle + offers.reach * action[0])


def clipped(actions: Member) -> Array:
    return np.asarray(np.minimum(np.maximum(actions, -1.0, dtype=np.float64), 1.0))


class BidderInterface:
    """Reads the accounts [N] that it is given to `watch`, and nothing hidden."""

    def __init__(self, options: Options, auction_source: AuctionSource) -> None:
        self._options = options
        self._campaign = campaign = auction_source.campaign
        self.per_value = options.action == "multiplier"
        usual = (0.05, 2.0) if self.per_value else (campaign.price / 8, campaign.price * 5)
        low, high = options.action_range or usual
        # Rounded, so that a level between 10 and 40 is 20, and not a hair above or below.
        rounded = [float(f"{level:.13g}") for level in np.geomspace(low, high, options.levels - 1)]
        levels = np.array([-1, *rounded])
        self.offers = Offers(levels, np.log(high * low) / 2, np.log(high / low) / 2)
        self._affordable_from = levels - account.budget_error(campaign)
        self.has_levels = options.action == "levels"
        self.action_space: Space = spaces.Box(-1, 1, (1,))
        if self.has_levels:
            self.action_space = spaces.Discrete(options.levels)
        self.formatter = AccountFormatter(campaign, auction_source.segment_names, options.hold)
        self._width = len(account.FEATURES) + len(auction_source.segment_names)
        self.filter = None
        if options.observation == "belief":
            self.filter = RegimeFilter(auction_source, 1)
            self._width += 1 + len(auction_source.traffic.regimes)
        length = self.formatter.length
        self.observation_space: Space = {
            "text": spaces.Text(length, min_length=length, charset=string.printable[:95]),
            "pacing": spaces.Box(-account.LIMIT, account.LIMIT, (len(_PACING),)),
            "characters": spaces.Box(0, 127, (length,), np.uint8),
        }.get(options.observation, spaces.Box(-account.LIMIT, account.LIMIT, (self._width,)))

    def watch(self, accounts: Array) -> None:
        self._accounts = accounts
        if self.filter:
            self.filter.allocate(len(accounts))

    def offer(self, action: Member) -> float:
        """The bid, or the multiplier on the value, that one action stands for."""
        action = np.ravel(action)
        if self.has_levels:
            return float(self.offers.levels[action.item()])
        return scaled_offer(self.offers, clipped(action))

    def masks(self) -> Array:
        """[N, levels]: the bids that the budget still covers."""
        return np.asarray(self._affordable_from <= self._accounts["budget_left"][:, None])

    def begin(self, copies: Array | slice = slice(None)) -> None:
        """These copies show their episode's first request."""
        if self.filter:
            self.filter.begin(self._accounts, copies)

    def advance(self) -> None:
        """Every copy shows new feedback and its next request."""
        if self.filter:
            self.filter.update(self._accounts)

    def observe(self) -> Member:
        if self._options.observation == "text":
            return self.formatter.lines(self._accounts)
        if self._options.observation == "characters":
            return self.formatter.characters(self._accounts)
        features = np.zeros((len(self._accounts), self._width), np.float32)
        account.write_all_features(self._accounts, self._campaign, features)
        if self.filter:
            beliefs = self.filter.features()
            features[:, -beliefs.shape[1] :] = beliefs
        return features.take(_PACING, axis=1) if self._options.observation == "pacing" else features
