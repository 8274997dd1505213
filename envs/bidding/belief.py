"""Bayesian filtering of the hidden regime from censored feedback.

Rivals pace and react, so the price has no closed form. The filter's model of it is fitted to
simulated days of the market: log price = regime's level + effects + drift + noise. The effects
are those of the request, the time, and our own recent wins, to which rivals react. The drift is
slow, and is filtered too, on a grid; ignoring it would make the filter overconfident.
"""

import math

import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array, kernel
from rlsuite.envs.bidding.account import LIMIT
from rlsuite.envs.bidding.auction_source import AuctionSource
from rlsuite.envs.bidding.auctions import MARKUP_KEPT
from rlsuite.envs.bidding.simulator import AuctionSimulator

_GRID = np.linspace(-2.5, 2.5, 7)  # in standard deviations of the drift
_FIT_AUCTIONS, _FIT_SEED = 200_000, 2**31
_LAG = 20
_SURPRISE = 0.002  # the chance of feedback that the model does not explain
_LOGISTIC = math.pi / math.sqrt(3)  # the slope of a logistic distribution of variance 1


@kernel
def _request_effects(
    accounts: Array, winning: Array, auctions: float, pctr: float, segments: int
) -> Array:
    """[N, F]: what the price is regressed on, beside the regime."""
    effects = np.zeros((len(accounts), 6 + segments))
    for copy in range(len(accounts)):
        account, left = accounts[copy], accounts[copy]["auctions_left"] / auctions
        effects[copy, 0] = math.log(account["pctr"] / pctr)
        effects[copy, 1], effects[copy, 2] = left, (1 - left) ** 8
        effects[copy, 3], effects[copy, 4] = math.sin(2 * np.pi * left), math.cos(2 * np.pi * left)
        effects[copy, 5] = winning[copy]
        effects[copy, 6 + int(account["segment"])] = 1
    return effects


@kernel
def _weigh(
    beliefs: Array, accounts: Array, expected: Array, pctr: Array, levels: Array,
    click_factors: Array, slope: float, reserve: float, reveals_price: bool,
) -> None:  # fmt: skip
    """Bayes's rule on `beliefs` [N, regimes, grid], up to a constant.

    A loss says that the price was above the bid. A win says that it was below, or, under second
    price, what it was. `expected` [N] + `levels` [regimes, grid] is the mean log price.
    """
    odds = np.exp(slope * levels)
    for copy in range(len(accounts)):
        account = accounts[copy]
        if not account["entered"] or account["bid"] < max(reserve, 1e-300):
            continue
        won = account["wins"] > 0
        told = max(account["paid"], 1e-300) if won and reveals_price else account["bid"]
        exact = won and reveals_price and told > reserve
        shift = math.exp(min(slope * (expected[copy] - math.log(told)), 50.0))
        for regime in range(levels.shape[0]):
            rate = min(pctr[copy] * click_factors[regime], 0.999)
            clicks = (rate if account["clicks"] else 1 - rate) if won else 1.0
            for point in range(levels.shape[1]):
                below = 1 / (1 + shift * odds[regime, point])
                chance = below * (1 - below) if exact else below if won else 1 - below
                beliefs[copy, regime, point] *= clicks * (chance + _SURPRISE)


class RegimeFilter:
    """Beliefs for N copies. Call `begin` on a new episode's first account, `update` on the rest."""

    def __init__(self, auction_source: AuctionSource, copies: int) -> None:
        if (market := auction_source.market) is None:
            raise InputError("Beliefs need a simulated market: a log has no regimes.")
        self._auction_source = auction_source
        self._market = market
        count = len(market.regimes)
        self._weights, levels, noise, drift, kept = self._fit()
        self._levels = levels[:, None] + drift * _GRID
        self._slope = _LOGISTIC / noise
        leave = 1 / market.regime_length if count > 1 else 0
        switches = np.where(np.eye(count), 1 - leave, leave / max(count - 1, 1))
        wander, settled = _birth_and_death(kept)
        self._transitions = np.kron(switches, wander)
        self._prior = np.tile(settled / count, (count, 1))
        self.allocate(copies)

    def allocate(self, copies: int) -> None:
        self.beliefs = np.tile(self._prior, (copies, 1, 1))
        self._expected, self._pctr, self._winning = np.zeros((3, copies))

    def _effects(self, accounts: Array, winning: Array) -> Array:
        campaign, segments = self._auction_source.campaign, len(self._auction_source.segment_names)
        return _request_effects(accounts, winning, campaign.auctions, campaign.pctr, segments)

    def _fit(self) -> tuple[Array, Array, float, float, float]:
        """The weights of the effects, the regimes' levels, the noise, the drift and its memory."""
        campaign, count = self._auction_source.campaign, len(self._market.regimes)
        steps = int(min(campaign.auctions, _FIT_AUCTIONS // 10))
        copies = min(_FIT_AUCTIONS // steps, 2000)
        simulator = AuctionSimulator(self._auction_source, copies, _FIT_SEED)
        rows, prices = [], []
        simulator.begin(range(copies))
        hold, winning = int(campaign.auctions // steps), np.zeros(copies)
        multipliers = np.geomspace(0.1, 1.2, copies)
        for _ in range(steps):
            regimes = np.eye(count)[simulator.books.hidden["regime"].astype(int)]
            rows.append(np.hstack([regimes, self._effects(simulator.accounts, winning)]))
            prices.append(np.log(np.maximum(simulator.slot_prices()[:, -1], campaign.price / 10)))
            simulator.step(multipliers, per_value=True, hold=hold)
            winning += (1 - MARKUP_KEPT**hold) * (simulator.accounts["wins"] / hold - winning)
        design, targets = np.concatenate(rows), np.concatenate(prices)
        weights = np.linalg.lstsq(design.T @ design, design.T @ targets, rcond=1e-9)[0]
        errors = (targets - design @ weights).reshape(steps, copies)

        def covariance(lag: int) -> float:
            return max(float((errors[lag:] * errors[:-lag]).mean()), 1e-6) if lag < steps else 1e-6

        near, far = covariance(1), covariance(1 + _LAG)
        kept = min(far / near, 0.99) ** (1 / (_LAG * hold))
        noise = math.sqrt(max(errors.var() - near, 1e-2))
        return weights[count:], weights[:count], noise, math.sqrt(near), kept

    def _note_request(self, accounts: Array, copies: Array | slice) -> None:
        effects = self._effects(accounts[copies], self._winning[copies])
        self._expected[copies] = effects @ self._weights
        self._pctr[copies] = accounts["pctr"][copies]

    def begin(self, accounts: Array, copies: Array | slice = slice(None)) -> None:
        self.beliefs[copies], self._winning[copies] = self._prior, 0
        self._note_request(accounts, copies)

    def update(self, accounts: Array) -> None:
        """Take in one auction's feedback, and move on to the request now on offer."""
        market, clicks = self._market, self._auction_source.traffic.regimes["clicks"].copy()
        evidence = accounts, self._expected, self._pctr, self._levels, clicks, self._slope
        _weigh(self.beliefs, *evidence, market.reserve, market.auction == "second-price")
        moved = self.beliefs.reshape(len(accounts), -1) @ self._transitions
        self.beliefs = (moved / moved.sum(axis=1, keepdims=True)).reshape(self.beliefs.shape)
        self._winning += (1 - MARKUP_KEPT) * (accounts["wins"] - self._winning)
        self._note_request(accounts, slice(None))

    def regimes(self) -> Array:
        """[N, regimes]: the chance of each."""
        return np.asarray(self.beliefs @ np.ones(len(_GRID)))

    def features(self) -> Array:
        """[N, 1 + regimes]: the expected log price of the request, relative to the typical one,
        and then `regimes`."""
        level = self.beliefs.reshape(len(self.beliefs), -1) @ self._levels.ravel()
        price = self._expected + level - math.log(self._auction_source.campaign.price)
        return np.column_stack([price.clip(-LIMIT, LIMIT), self.regimes()]).astype(np.float32)

    def arrays(self) -> dict[str, Array]:
        """All of its state."""
        request = {"expected": self._expected, "pctr": self._pctr}
        return {"beliefs": self.beliefs, "winning": self._winning, **request}


def _birth_and_death(kept: float) -> tuple[Array, Array]:
    """A walk on the grid with the moves of x′ = kept·x + noise, and the normal it settles to."""
    settled = np.exp(-(_GRID**2) / 2)
    rate = min((1 - kept) / (_GRID[1] - _GRID[0]) ** 2, 0.15)
    neighbours = np.eye(len(_GRID), k=1) + np.eye(len(_GRID), k=-1)
    moves = rate * neighbours * np.sqrt(settled / settled[:, None])
    return moves + np.diag(1 - moves.sum(axis=1)), settled / settled.sum()
