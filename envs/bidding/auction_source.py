"""A market or a log, with a budget, as the arrays that the kernels take."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, field_validator, model_validator
from scipy.special import ndtri

from rlsuite.core.documents import Schema, validate
from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.account import Campaign
from rlsuite.envs.bidding.auctions import REGIME, SEGMENT, TERMS, Traffic
from rlsuite.envs.bidding.market import MAX_AUCTIONS, Market, Positive, Spread, load_market

if TYPE_CHECKING:
    from rlsuite.envs.bidding.history import History

DEFAULT_MARKET = "exchange"
DEFAULT_BUDGET_SHARE = 1 / 32
"""Of the cost of winning every auction of a log, as in Cai et al. (2017)."""

Reward = Literal[
    "profit", "clicks", "conversions", "expected_profit", "expected_clicks", "expected_conversions"
]

_NORMAL_QUANTILES = ndtri((np.arange(4096) + 0.5) / 4096)
_LOG_ONLY = (
    *("train_log", "train_stats", "columns", "click_value", "auction", "scale", "jitter"),
    "test_episodes",
)


class SourceOptions(Schema):
    """The arguments of `BiddingEnv` that say what is auctioned, and what is wanted of it."""

    market: str | Path | None = None
    log: Any = None
    train_log: Any = None
    train_stats: str | Path | None = None
    columns: dict[str, object] | None = None
    part: Literal["all", "train", "validation", "tuning", "test"] = "all"
    auction: Literal["first-price", "second-price"] | None = None
    click_value: Positive | None = None
    scale: tuple[Positive, Positive] | None = None
    budget: Positive | None = None
    auctions: Annotated[int, Field(ge=1, le=MAX_AUCTIONS)] | None = None
    reward: Reward | None = None
    jitter: Spread | None = None
    test_episodes: Annotated[int, Field(ge=1)] | None = None

    @field_validator("log", "train_log")
    @classmethod
    def _file_or_columns(cls, log: object) -> object:
        if not (log is None or isinstance(log, str | os.PathLike | Mapping)):
            raise ValueError(f"expected a file's name or a mapping of columns, not {log!r:.80}.")
        return log

    @property
    def is_as_stored(self) -> bool:
        """Whether these spell out all that a run on a log works out and stores."""
        sizes = self.scale, self.click_value, self.budget, self.auctions
        return None not in sizes and {"action_range", "hold"} <= self.model_fields_set

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.log is None:
            for name in _LOG_ONLY:
                if getattr(self, name) is not None:
                    raise ValueError(f"{name} goes with a log.")
        elif self.market is not None:
            raise ValueError("give a market or a log, not both.")
        elif "conversions" in (self.reward or ""):
            raise ValueError("a log has no conversions to reward.")
        return self


@dataclass(frozen=True)
class AuctionSource:
    """Exactly one of `market` and `history` is set. `reward` names one of an episode's totals."""

    traffic: Traffic
    campaign: Campaign
    reward: str
    segment_names: tuple[str, ...]
    rivals: int
    market: Market | None = None
    history: "History | None" = None

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it never changes, and may hold a large log

    def jittered(self, spread: float) -> Self:
        terms = self.traffic.terms.copy()
        terms["jitter"] = spread
        return replace(self, traffic=self.traffic._replace(terms=terms))

    @property
    def objective(self) -> str:
        """The reward's expectation, which ranks bidders with far less noise."""
        return "expected_" + self.reward.removeprefix("expected_")

    @property
    def typical_value(self) -> float:
        """The mean value of a request."""
        segments = self.traffic.segments
        shares = np.diff(segments["share_up_to"], prepend=0)
        return float(shares @ (segments["click_rate"] * segments["click_value"]))

    @property
    def episodes(self) -> int:
        """How many a log holds, with the last, short one."""
        return math.ceil(len(self.traffic.log_price) / self.campaign.auctions)


def open_auction_source(options: SourceOptions) -> AuctionSource:
    return _from_market(options) if options.log is None else _from_log(options)


def _table(kind: np.dtype[np.void], **columns: ArrayLike) -> Array:
    table = np.zeros(max(np.size(column) for column in columns.values()), kind)
    for name, column in columns.items():
        table[name] = column
    return table


def _frozen(column: ArrayLike) -> Array:
    """Read-only, as Polars's arrays are, so that kernels see one type."""
    view = np.ascontiguousarray(column, np.float64).view()
    view.flags.writeable = False
    return view


def _from_market(options: SourceOptions) -> AuctionSource:
    market, reward = load_market(options.market or DEFAULT_MARKET), options.reward or "profit"
    length, rivals = options.auctions or market.auctions, market.rivals
    days = length / market.auctions  # budgets are for the market's own length
    share, click_rate, conversion_rate, price = np.array(
        [list(each.model_dump().values()) for each in market.segments.values()]
    ).T
    price_level, clicks, conversions = np.array(
        [list(each.model_dump().values()) for each in market.regimes.values()]
    ).T
    # Predictions know the long-run averages over regimes, but never the regime.
    share = share / share.sum()
    click_rate = click_rate * clicks.mean()
    clicks = clicks / clicks.mean()
    click_value = conversion_rate * (clicks * conversions).mean() * market.conversion_value
    if "clicks" in reward:
        click_value[:] = np.average(click_value, weights=share * click_rate)
    kept = math.exp(-1 / market.drift_length)
    terms = _table(
        TERMS,
        **market.model_dump(include=set(TERMS.names or ())),
        first_price=market.auction == "first-price",
        drift_kept=kept,
        drift_shock=market.drift * math.sqrt(1 - kept**2),
        switch_chance=1 / market.regime_length,
        rival_budget=rivals.budget * days,
        rival_spread=rivals.spread,
        rival_insight=rivals.insight,
        pacing=rivals.pacing,
        reaction=rivals.reaction,
    )
    rates = {"click_rate": click_rate, "conversion_rate": conversion_rate}
    traffic = Traffic(
        terms,
        _table(SEGMENT, share_up_to=share.cumsum(), price=price, click_value=click_value, **rates),
        _table(REGIME, price=price_level, clicks=clicks, conversions=conversions),
        np.array(market.slots),
        _NORMAL_QUANTILES,
        *[_frozen([])] * 3,
    )
    budget = options.budget or market.budget * days
    campaign = Campaign(*map(float, (length, budget, share @ price, share @ click_rate)))
    return AuctionSource(
        traffic, campaign, reward, tuple(market.segments), rivals.count, market=market
    )


def _from_log(options: SourceOptions) -> AuctionSource:
    from rlsuite.envs.bidding.history import load_history  # loads Polars
    from rlsuite.envs.bidding.logs import Columns

    columns = validate(Columns, options.columns or {}, "columns")
    training = options.train_log, options.train_stats
    history = load_history(options.log, *training, columns, for_stored_run=options.is_as_stored)
    rows, known = history.part(options.part), history.statistics
    pctr = history.training.pctr.mean() if len(history.training.pctr) else 0
    price, pctr = options.scale or (
        known.cost / known.impressions,
        pctr or known.clicks / known.impressions,
    )
    length = options.auctions or min(1000, len(history.test.price) or len(rows.price))
    if options.part == "test" and options.test_episodes:
        rows = rows.cut(None, options.test_episodes * length)
    budget = options.budget or float(f"{price * length * DEFAULT_BUDGET_SHARE:.4g}")
    click_value = options.click_value or known.cost / known.clicks
    terms = _table(
        TERMS,
        first_price=options.auction == "first-price",
        click_revenue=click_value,
        random_starts=options.part == "train",
        jitter=options.jitter or 0,
    )
    segments = _table(SEGMENT, share_up_to=1, click_rate=pctr, click_value=click_value)
    regimes = _table(REGIME, price=1)
    traffic = Traffic(terms, segments, regimes, np.ones(1), _NORMAL_QUANTILES, *map(_frozen, rows))
    campaign = Campaign(*map(float, (length, budget, price, pctr)))
    return AuctionSource(
        traffic, campaign, options.reward or "expected_clicks", ("request",), 1, None, history
    )
