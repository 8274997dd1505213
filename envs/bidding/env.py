"""`rlsuite/Bidding-v0`, and its belief wrapper."""

from collections.abc import Mapping
from typing import NamedTuple, SupportsFloat

import gymnasium as gym
import numpy as np

from rlsuite.core.documents import validate
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.envs.bidding import auctions
from rlsuite.envs.bidding.account import LIMIT, Campaign, write_features
from rlsuite.envs.bidding.auction_source import open_auction_source
from rlsuite.envs.bidding.auctions import AuctionState, Traffic
from rlsuite.envs.bidding.belief import RegimeFilter
from rlsuite.envs.bidding.interface import BidderInterface, Offers, Options, clipped, scaled_offer
from rlsuite.envs.bidding.simulator import AuctionSimulator, state_dtypes
from rlsuite.envs.driver import Info, Member
from rlsuite.envs.kernel_env import KernelEnv, States

_REWARDS = ("profit", "clicks", "conversions")
_LAST_INFO = ("impressions", "cost", "clicks", "conversions", "profit")


class Constants(NamedTuple):
    traffic: Traffic
    campaign: Campaign
    offers: Offers
    per_value: bool
    hold: int
    reward: int
    """Its place in `_REWARDS`."""
    is_expected: bool
    shaping: tuple[float, float]
    copies: int = 1


@leaf_kernel
def _score(bidding: Constants, books: AuctionState) -> float:
    """The reward so far, plus any shaping: a guess at what the rest will earn."""
    totals, hidden = books.episode_totals, books.hidden
    earned = totals["profit"], totals["clicks"], totals["conversions"]
    if bidding.is_expected:
        earned = (
            totals["expected_profit"],
            totals["expected_clicks"],
            totals["expected_conversions"],
        )
    total, elasticity = bidding.shaping
    guess = 0.0
    if total and not hidden["over"]:
        time = books.accounts["auctions_left"] / bidding.campaign.auctions
        money = books.accounts["budget_left"] / bidding.campaign.budget / hidden["price_level"]
        guess = total * hidden["click_level"] * time ** (1 - elasticity) * money**elasticity
    return float(earned[bidding.reward] + guess)


@leaf_kernel
def _reset(bidding: Constants, state: States, stream: Array) -> None:
    parts = (*state[:], stream)
    auctions.begin(bidding.traffic, bidding.campaign, AuctionState(*parts), bidding.copies)


@leaf_kernel
def _offer(bidding: Constants, state: States, offer: float, stream: Array) -> tuple[float, bool]:
    parts = (*state[:], stream)
    books = AuctionState(*parts)
    before = _score(bidding, books)
    auctions.hold_offer(
        bidding.traffic, bidding.campaign, books, offer, bidding.per_value, bidding.hold
    )
    return _score(bidding, books) - before, books.hidden["over"] > 0


@leaf_kernel
def _step_level(
    bidding: Constants, state: States, action: int, stream: Array
) -> tuple[float, bool]:
    return _offer(bidding, state, bidding.offers.levels[action], stream)


@leaf_kernel
def _step_box(
    bidding: Constants, state: States, action: Array, stream: Array
) -> tuple[float, bool]:
    return _offer(bidding, state, scaled_offer(bidding.offers, action), stream)


@leaf_kernel
def _observe(bidding: Constants, state: States, out: Array) -> None:
    write_features(state.accounts, bidding.campaign, out)


class BiddingEnv(KernelEnv):
    """Bid in a day's ad auctions, one a step, without passing a budget.

    Seen: the request's segment and predicted click rate, the time and budget left, and the last
    step's feedback, in which a loser does not learn the price. Hidden: the market's regime and
    drift, the rivals' bids and budgets, and the true click and conversion rates.

    An episode terminates after `auctions` auctions, when all its conversions are settled. A bid
    above the budget left is lowered to it. The last step's `info` holds the episode's totals.

    Args:
        market: A built-in name (`exchange`, `calm`, `volatile`, `search`) or a YAML file.
        log: In place of a market, a file or a mapping of columns to replay, in order.
        budget, auctions: For an episode. Default: the market's, or for a log 1,000 auctions and
            1/32 of what winning them all would cost.
        reward: `profit`, `clicks` or `conversions`, or one of those after `expected_`, which pays
            the mean at once. Default: `profit`, or for a log `expected_clicks`.
        action: `levels` (0 stays out; the rest are bids), `bid`, or `multiplier` on the request's
            value. The last two are a number from −1 to 1.
        action_range: The lowest and highest bid or multiplier. Actions are spaced geometrically.
        levels: How many levels there are.
        hold: The auctions that one action lasts for.
        observation: `numeric`; `pacing` (only the time, the budget and the recent mean pctr);
            `belief` (numeric, the expected price, and the chance of each regime); `text`; or
            `characters` (the text's ASCII codes).
        shaping: For training: (R, α) adds to each reward the change of R·time^(1−α)·budget^α, in
            shares left; on a log both follow the episode's click rates and prices. It sums to a
            constant, and charges for budget when it is spent.
        stagger: For training in a vector env: `reset` starts each copy at another time of day, so
            that every rollout sees all of it.
        render_mode: `ansi`.

    docs/bidding.md describes the arguments that only a log takes: `train_log`, `train_stats`,
    `columns`, `part`, `auction`, `click_value`, `scale`, `jitter` and `test_episodes`.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 6}  # noqa: RUF012

    def __init__(self, **arguments: object) -> None:
        self.options = options = validate(Options, arguments, "Bidding")
        self.auction_source = source = open_auction_source(options)
        self.interface = interface = BidderInterface(options, source)
        self.has_masks = interface.has_levels
        constants = Constants(
            source.traffic, source.campaign, interface.offers, interface.per_value, options.hold,
            reward=_REWARDS.index(source.reward.removeprefix("expected_")),
            is_expected=source.reward == source.objective,
            shaping=options.shaping or (0.0, 0.0),
        )  # fmt: skip
        super().__init__(
            constants=constants,
            state=state_dtypes(source),
            observation_space=interface.observation_space,
            action_space=interface.action_space,
            reset=_reset,
            step=_step_level if interface.has_levels else _step_box,
            observe=_observe if options.observation == "numeric" else None,
            render_mode=options.render_mode,
        )

    def allocate(self, count: int) -> None:
        super().allocate(count)
        self.constants = self.constants._replace(copies=count)
        books = AuctionState._make([*self.states, self.streams])
        books.hidden["over"] = 1  # nothing happens before the first reset
        self.simulator = AuctionSimulator(self.auction_source, count, 0, books)
        self.interface.watch(books.accounts)

    def seed_copy(self, copy: int, seed: int) -> None:
        """Also rewinds the copy to its first episode of a log."""
        super().seed_copy(copy, seed)
        self.states.hidden["episode"][copy] = copy

    def reset_copies(self, copies: Array) -> None:
        super().reset_copies(copies)
        self.interface.begin(copies)

    def step_copies(self, actions: Member) -> Array:
        rewards = super().step_copies(actions if self.has_masks else clipped(actions))
        self.interface.advance()
        return rewards

    def observe_copies(self, copies: Array) -> Member:
        if self.options.observation == "numeric":
            return super().observe_copies(copies)
        return self.interface.observe()

    def mask_copies(self, copies: Array) -> Array:
        return self.interface.masks()

    def render_copy(self, copy: int) -> str:
        return self.interface.formatter.lines(self.states.accounts[copy : copy + 1])[0]

    def step(self, action: Member) -> tuple[Member, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = super().step(action)
        if terminated:
            info = {name: self.states.episode_totals[name].item() for name in _LAST_INFO}
        return observation, reward, terminated, truncated, info

    def named_arrays(self) -> dict[str, Array]:
        beliefs = self.interface.filter.arrays() if self.interface.filter else {}
        return super().named_arrays() | {f"filter/{name}": each for name, each in beliefs.items()}

    def check_state(self, saved: Mapping[str, Array]) -> None:
        traffic = self.auction_source.traffic
        limits = {
            "state/hidden/regime": len(traffic.regimes),
            "state/hidden/row": max(len(traffic.log_price), 1),
            "state/accounts/segment": len(traffic.segments),
        }
        for name, limit in limits.items():
            if not np.all((saved[name] >= 0) & (saved[name] < limit)):
                raise InputError("The saved state belongs to another market or log.")


class BeliefWrapper(gym.Wrapper[Array, Member, Array, Member]):
    """Appends a filter's beliefs to a numeric observation, as `observation="belief"` does."""

    def __init__(self, env: gym.Env[Array, Member]) -> None:
        super().__init__(env)
        inner, space = env.unwrapped, env.observation_space
        if not isinstance(inner, BiddingEnv) or space.dtype != np.float32 or inner.options.hold > 1:
            raise InputError("BeliefWrapper needs a BiddingEnv of numeric observations and hold=1.")
        self._filter = RegimeFilter(inner.auction_source, 1)
        self._accounts = inner.simulator.accounts
        width = gym.spaces.flatdim(space) + self._filter.features().shape[1]
        self.observation_space = gym.spaces.Box(-LIMIT, LIMIT, (width,))

    def _extended(self, observation: Array) -> Array:
        return np.append(observation, self._filter.features()[0])

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._filter.begin(self._accounts)
        return self._extended(observation), info

    def step(self, action: Member) -> tuple[Array, SupportsFloat, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._filter.update(self._accounts)
        return self._extended(observation), reward, terminated, truncated, info
