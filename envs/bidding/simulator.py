"""N independent episodes of auctions, run by the kernels in `auctions`."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rlsuite.core.kernels import Array, leaf_kernel, row_of
from rlsuite.core.random_streams import random_stream
from rlsuite.envs.bidding import auctions
from rlsuite.envs.bidding.account import ACCOUNT, Campaign
from rlsuite.envs.bidding.auction_source import AuctionSource
from rlsuite.envs.bidding.auctions import AuctionState, Traffic


class State(NamedTuple):
    """The dtypes of `AuctionState`, without the streams."""

    accounts: DTypeLike
    hidden: DTypeLike
    rivals: DTypeLike
    episode_totals: DTypeLike
    pending: DTypeLike


def state_dtypes(source: AuctionSource) -> State:
    longest_delay = min(8 * source.traffic.terms[0]["conversion_delay"], source.campaign.auctions)
    rivals = np.dtype((auctions.RIVAL, (source.rivals,)))
    pending = np.dtype((np.int32, (1 << int(longest_delay).bit_length(),)))
    return State(ACCOUNT, auctions.HIDDEN, rivals, auctions.TOTALS, pending)


@leaf_kernel
def _begin(traffic: Traffic, campaign: Campaign, books: AuctionState, copies: Array) -> None:
    for copy in copies:
        auctions.begin(traffic, campaign, row_of(books, copy), len(books.hidden))


@leaf_kernel
def _step(
    traffic: Traffic,
    campaign: Campaign,
    books: AuctionState,
    offers: Array,
    per_value: bool,
    hold: int,
) -> None:
    for copy, offer in enumerate(offers):
        auctions.hold_offer(traffic, campaign, row_of(books, copy), offer, per_value, hold)


class AuctionSimulator:
    """`books.accounts` is what the bidders know. The rest of `books` is hidden from them.

    Given an env's `books`, it is a view of that env's copies, and leaves their streams as they are.
    """

    def __init__(
        self,
        auction_source: AuctionSource,
        copies: int,
        seed: int,
        books: AuctionState | None = None,
    ) -> None:
        self.auction_source = auction_source
        if books is None:
            streams = np.array([[random_stream(seed + copy)] for copy in range(copies)])
            arrays = [np.zeros(copies, each) for each in state_dtypes(auction_source)]
            books = AuctionState._make([*arrays, streams])
        books.hidden["episode"] = np.arange(copies)
        self.books = books
        self.accounts: Array = books.accounts
        self.episode_totals: Array = books.episode_totals

    def begin(self, copies: Iterable[int]) -> None:
        source = self.auction_source
        _begin(source.traffic, source.campaign, self.books, np.fromiter(copies, np.int64))

    def shorten(self, shares: Array) -> None:
        """Keep only the last `shares` [N] of episodes just begun, and of everyone's budgets."""
        self.accounts["auctions_left"] = np.ceil(self.accounts["auctions_left"] * shares)
        self.accounts["budget_left"] *= shares
        rivals = self.books.rivals
        rivals["budget_left"] *= shares[:, None]
        if self.auction_source.market:
            rivals["bid"] = np.minimum(rivals["bid"], rivals["budget_left"])

    def step(self, offers: Array, per_value: bool = False, hold: int = 1) -> None:
        """`offers` [N] are bids, or multipliers on the value. A negative one stays out."""
        source = self.auction_source
        _step(source.traffic, source.campaign, self.books, offers, per_value, hold)

    @property
    def over(self) -> Array:
        return np.asarray(self.books.hidden["over"] > 0)

    def slot_prices(self) -> Array:
        """[N, slots], hidden: the bid that would just win each slot of the request on offer."""
        traffic = self.auction_source.traffic
        bids = np.pad(self.books.rivals["bid"], [(0, 0), (0, len(traffic.slots))])
        highest = -np.sort(-bids, axis=1)[:, : len(traffic.slots)]
        return np.asarray(np.maximum(highest, traffic.terms[0]["reserve"]))
