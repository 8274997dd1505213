"""The bidder's side of the env: accounts into observations, and actions into offers."""

import string
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from rlsuite.core.kernels import Array
from rlsuite.envs.bidding import account
from rlsuite.envs.bidding.auction_source import AuctionSource, SourceOptions
from rlsuite.envs.bidding.belief import RegimeFilter
from rlsuite.envs.bidding.market import Positive
from rlsuite.envs.bidding.text import Describer

_PACING = np.array(
    [
        account.FEATURES.index(name)
        for name in ("time left", "budget left", "log pace", "log recent pctr")
    ]
)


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


class BidderInterface:
    """Reads `accounts` [N], which someone else keeps, and nothing hidden."""

    def __init__(self, options: Options, auction_source: AuctionSource, accounts: Array) -> None:
        self._options, self._campaign, self._accounts = options, auction_source.campaign, accounts
        self.per_value = options.action == "multiplier"
        price = auction_source.campaign.price
        usual = (0.05, 2.0) if self.per_value else (price / 8, price * 5)
        low, high = options.action_range or usual
        self._middle, self._reach = np.log(high * low) / 2, np.log(high / low) / 2
        # Rounded, so that a level between 10 and 40 is 20, and not a hair above or below.
        levels = np.geomspace(low, high, options.levels - 1)
        self.levels = np.array([-1, *(float(f"{level:.13g}") for level in levels)])
        self._affordable_from = self.levels - account.budget_error(auction_source.campaign)
        self.action_space: spaces.Space[Any] = (
            spaces.Discrete(options.levels)
            if options.action == "levels"
            else spaces.Box(-1, 1, (1,))
        )
        self.describer = Describer(
            auction_source.campaign, auction_source.segment_names, options.hold
        )
        self.filter = (
            RegimeFilter(auction_source, len(accounts)) if options.observation == "belief" else None
        )
        self._width = len(account.FEATURES) + len(auction_source.segment_names)
        self._width += 1 + len(auction_source.traffic.regimes) if self.filter else 0
        length = self.describer.length
        self.observation_space: spaces.Space[Any] = {
            "text": spaces.Text(length, min_length=length, charset=string.printable[:95]),
            "pacing": spaces.Box(-account.LIMIT, account.LIMIT, (len(_PACING),)),
            "characters": spaces.Box(0, 127, (length,), np.uint8),
        }.get(options.observation, spaces.Box(-account.LIMIT, account.LIMIT, (self._width,)))

    def offers(self, actions: Any) -> Array:
        """[N]: bids, or multipliers on the value. Level 0 stays out of the auction."""
        actions = np.asarray(actions).reshape(len(self._accounts))
        if self._options.action != "levels":
            within = np.minimum(np.maximum(actions, -1.0, dtype=np.float64), 1.0)
            return np.asarray(np.exp(self._middle + self._reach * within))
        # As unsigned numbers, negative levels are too large as well.
        if actions.dtype.kind not in "iu" or actions.astype(np.uint64).max() >= len(self.levels):
            raise ValueError(f"An action is outside {self.action_space}.")
        return np.asarray(self.levels.take(actions))

    def masks(self) -> Array:
        """[N, levels]: the bids that the budget still covers."""
        return np.asarray(self._affordable_from <= self._accounts["budget_left"][:, None])

    def begin(self, copies: Any = slice(None)) -> None:
        """These copies show their episode's first request."""
        if self.filter:
            self.filter.begin(self._accounts, copies)

    def advance(self) -> None:
        """Every copy shows new feedback and its next request."""
        if self.filter:
            self.filter.update(self._accounts)

    def observe(self) -> Any:
        if self._options.observation == "text":
            return self.describer.lines(self._accounts)
        if self._options.observation == "characters":
            return self.describer.codes(self._accounts)
        features = np.zeros((len(self._accounts), self._width), np.float32)
        account.write_features(self._accounts, self._campaign, features)
        if self.filter:
            beliefs = self.filter.features()
            features[:, -beliefs.shape[1] :] = beliefs
        return features.take(_PACING, axis=1) if self._options.observation == "pacing" else features
