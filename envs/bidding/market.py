"""Simulated markets as YAML. All money is in one unit, that of an impression's price."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from rlsuite.core.documents import Schema, read_mapping, validate
from rlsuite.core.errors import InputError, suggestion

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("markets").glob("*.yaml"))}
MAX_AUCTIONS = 10_000_000

Positive = Annotated[float, Field(gt=0, le=1e15)]
Chance = Annotated[float, Field(gt=0, le=1)]
Spread = Annotated[float, Field(ge=0, le=3)]
"""The standard deviation of a logarithm."""
Name = Annotated[str, Field(pattern=r"^[ -~]{1,32}$", coerce_numbers_to_str=True)]


class Segment(Schema):
    """A kind of request, such as a site and a device."""

    share: Positive = 1.0
    click_rate: Chance
    conversion_rate: Chance
    price: Positive
    """A rival's median bid."""


class Regime(Schema):
    """A hidden state of the market, as multipliers."""

    price: Positive = 1.0
    clicks: Positive = 1.0
    conversions: Positive = 1.0


class Rivals(Schema):
    count: int = Field(default=5, ge=1, le=100)
    budget: Positive
    """Each rival's, for an episode."""
    spread: Spread = 0.45
    """How much their bids on one request differ."""
    insight: float = Field(default=0.5, ge=0, le=2)
    """The power of the request's true quality in their bids."""
    pacing: float = Field(default=0.005, ge=0, le=0.1)
    """How fast they scale their bids toward spending evenly."""
    reaction: float = Field(default=0.01, ge=0, le=0.5)
    """The share they add to their bids on each loss to the agent. It fades by 2% an auction."""


class Market(Schema):
    auction: Literal["first-price", "second-price", "gsp"]
    slots: list[Chance] = Field(default=[1.0], min_length=1, max_length=10)
    """The share of a request's clicks that each slot gets, and of its price that the slot pays."""
    reserve: float = Field(default=0.0, ge=0)
    auctions: int = Field(default=1000, ge=1, le=MAX_AUCTIONS)
    """In an episode, which is one day."""
    budget: Positive
    conversion_value: Positive
    conversion_delay: float = Field(default=50.0, ge=0, le=10_000)
    """The mean number of auctions from a click to its conversion."""
    quality_spread: Spread = 0.7
    """How much true click rates differ within a segment."""
    prediction_noise: Spread = 0.5
    """The noise in what the click predictor sees, relative to `quality_spread`."""
    daily_swing: Spread = 0.0
    """Prices are exp(±this) times their mean at the day's peak and trough."""
    drift: Spread = 0.0
    drift_length: float = Field(default=300.0, ge=1)
    """The auctions over which the drift of prices forgets its past."""
    regime_length: float = Field(default=200.0, ge=1)
    """The mean number of auctions before the regime changes to another."""
    regimes: dict[Name, Regime] = Field(default={"steady": Regime()}, min_length=1, max_length=16)
    segments: dict[Name, Segment] = Field(min_length=1, max_length=256)
    rivals: Rivals

    @field_validator("auction", mode="before")
    @classmethod
    def _any_spelling(cls, name: object) -> str:
        return str(name).lower().replace(" ", "-").replace("_", "-")

    @model_validator(mode="after")
    def _slots_fit_the_auction(self) -> Self:
        if len(self.slots) > 1 and self.auction != "gsp":
            raise ValueError("several slots need `auction: gsp`.")
        if self.slots != sorted(self.slots, reverse=True):
            raise ValueError("list the slots from the best to the worst.")
        return self


def market_file(source: str | os.PathLike[str]) -> Path | None:
    """The user's file that `source` names, or None for a built-in market."""
    return None if source in BUILT_IN else Path(source)


def load_market(source: str | os.PathLike[str]) -> Market:
    path = market_file(source) or BUILT_IN[str(source)]
    if not path.exists():
        hint = "" if path.suffix else " " + suggestion(path.name, BUILT_IN)
        raise InputError(f"{path}: no such file or built-in market.{hint}")
    return validate(Market, read_mapping(path), str(source))
