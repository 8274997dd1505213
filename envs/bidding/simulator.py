"""N independent episodes of auctions, run by the kernels in `auctions`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.core.random_streams import random_stream
from rlsuite.envs.bidding import auctions
from rlsuite.envs.bidding.account import ACCOUNT
from rlsuite.envs.bidding.auction_source import AuctionSource


class AuctionSimulator:
    """`books.accounts` is what the bidders know. The rest of `books` is hidden from them."""

    def __init__(self, auction_source: AuctionSource, copies: int, seed: int) -> None:
        self.auction_source = auction_source
        longest_delay = min(
            8 * auction_source.traffic.terms[0]["conversion_delay"],
            auction_source.campaign.auctions,
        )
        self.books = auctions.Books(
            np.zeros(copies, ACCOUNT),
            np.zeros(copies, auctions.HIDDEN),
            np.zeros((copies, auction_source.rivals), auctions.RIVAL),
            np.zeros(copies, auctions.TOTALS),
            np.zeros((copies, 1 << int(longest_delay).bit_length()), np.int32),
            np.zeros(copies, np.uint64),
        )
        self.accounts, self.episode_totals = self.books.accounts, self.books.episode_totals
        for copy in range(copies):
            self.seed(copy, seed + copy)

    def seed(self, copy: int, seed: int) -> None:
        """Also rewinds the copy to its first episode of a log."""
        self.books.streams[copy], self.books.hidden["episode"][copy] = random_stream(seed), copy

    def begin(self, copies: Iterable[int]) -> None:
        for copy in copies:
            self.episode_totals[copy] = 0
            auctions.begin(
                self.auction_source.traffic, self.auction_source.campaign, self.books, copy
            )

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
        auction_source = self.auction_source
        auctions.step_all(
            auction_source.traffic, auction_source.campaign, self.books, offers, per_value, hold
        )

    @property
    def over(self) -> Array:
        return np.asarray(self.books.hidden["over"] > 0)

    def slot_prices(self) -> Array:
        """[N, slots], hidden: the bid that would just win each slot of the request on offer."""
        traffic = self.auction_source.traffic
        bids = np.pad(self.books.rivals["bid"], [(0, 0), (0, len(traffic.slots))])
        highest = -np.sort(-bids, axis=1)[:, : len(traffic.slots)]
        return np.asarray(np.maximum(highest, traffic.terms[0]["reserve"]))

    def _columns(self) -> dict[str, Array]:
        """Views of all the state, by name, so that what is saved does not depend on its layout."""
        return {
            f"{name}/{field}".removesuffix("/"): part[field] if field else part
            for name, part in self.books._asdict().items()
            for field in part.dtype.names or [""]
        }

    def get_state(self) -> dict[str, Any]:
        return {name: column.copy() for name, column in self._columns().items()}

    def set_state(self, saved: dict[str, Any]) -> None:
        for name, column in self._columns().items():
            column[...] = saved[name]
        traffic, hidden = self.auction_source.traffic, self.books.hidden
        limits = [
            (hidden["regime"], len(traffic.regimes)),
            (hidden["row"], max(len(traffic.log_price), 1)),
            (self.accounts["segment"], len(traffic.segments)),
        ]
        if not all(((values >= 0) & (values < limit)).all() for values, limit in limits):
            raise InputError("The saved state belongs to another market or log.")
