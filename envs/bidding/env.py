"""The single bidding environment, and its belief wrapper."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.account import LIMIT
from rlsuite.envs.bidding.belief import RegimeFilter
from rlsuite.envs.bidding.vector import BiddingVectorEnv


class BiddingEnv(gym.Env[Any, Any]):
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

    metadata = BiddingVectorEnv.metadata

    def __init__(self, **arguments: Any) -> None:
        self._batch = batch = BiddingVectorEnv(1, **arguments)
        self.options, self.auction_source, self.simulator = (
            batch.options,
            batch.auction_source,
            batch.simulator,
        )
        self.observation_space = batch.single_observation_space
        self.action_space, self.render_mode = batch.single_action_space, batch.render_mode
        self.get_state, self.set_state = batch.get_state, batch.set_state

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._batch.reset(seed=seed)[0][0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, over = self._batch.advance(action).item(), self.simulator.over.item()
        episode_totals = self.simulator.episode_totals
        names = ("impressions", "cost", "clicks", "conversions", "profit") if over else ()
        totals = {name: episode_totals[name].item() for name in names}
        return self._batch.interface.observe()[0], reward, over, False, totals

    @property
    def action_masks(self) -> Any:
        """A method that gives [levels]: the bids that the budget still covers."""
        masks = self._batch.action_masks
        return lambda: masks()[0]

    def render(self) -> Any:
        return (self._batch.render() or [None])[0]


class BeliefWrapper(gym.Wrapper[Array, Any, Array, Any]):
    """Appends a filter's beliefs to a numeric observation, as `observation="belief"` does."""

    def __init__(self, env: gym.Env[Array, Any]) -> None:
        super().__init__(env)
        inner, space = env.unwrapped, env.observation_space
        if not (
            isinstance(inner, BiddingEnv) and space.dtype == np.float32 and inner.options.hold == 1
        ):
            raise InputError(
                "BeliefWrapper needs a BiddingEnv with numeric observations and hold=1."
            )
        assert isinstance(space, gym.spaces.Box)
        self._filter, self._accounts = (
            RegimeFilter(inner.auction_source, 1),
            inner.simulator.accounts,
        )
        width = len(space.low) + self._filter.features().shape[1]
        self.observation_space = gym.spaces.Box(-LIMIT, LIMIT, (width,))

    def _extended(self, observation: Array) -> Array:
        return np.append(observation, self._filter.features()[0])

    def reset(self, **arguments: Any) -> tuple[Array, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        self._filter.begin(self._accounts)
        return self._extended(observation), info

    def step(self, action: Any) -> Any:
        observation, *outcome = self.env.step(action)
        self._filter.update(self._accounts)
        return self._extended(observation), *outcome
