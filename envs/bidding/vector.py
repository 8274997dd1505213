"""Many copies of the bidding env, stepped by one kernel call."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from rlsuite.core.documents import validate
from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.desk import Desk, Options
from rlsuite.envs.bidding.exchange import Exchange
from rlsuite.envs.bidding.venue import open_venue
from rlsuite.envs.native_vector import NativeVectorEnv


class BiddingVectorEnv(NativeVectorEnv):
    """`num_envs` copies of `BiddingEnv`, whose other arguments it takes.

    After `reset(seed=s)`, copy i of a market behaves exactly as a single env reset with seed s + i.
    Copy i of a log plays its episodes i, i + num_envs, and so on. All three autoreset modes work,
    and so does the `reset_mask` option.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 6}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> None:
        self.options = options = validate(Options, arguments, "Bidding")
        self.venue = open_venue(options)
        self.exchange = Exchange(self.venue, num_envs, self.np_random_seed or 0)
        self.desk = desk = Desk(options, self.venue, self.exchange.accounts)
        spaces = desk.observation_space, desk.action_space
        super().__init__(num_envs, autoreset_mode, *spaces, options.render_mode)
        limited = max_episode_steps is not None and max_episode_steps > 0
        self._most_auctions = (max_episode_steps or 0) * options.hold if limited else np.inf
        self.exchange.books.hidden["over"] = 1  # nothing happens before the first reset

    def _open(self, chosen: Array, stagger: bool = False) -> None:
        self.exchange.begin(np.flatnonzero(chosen).tolist())
        if stagger:
            self.exchange.shorten(np.where(chosen, np.linspace(1, 0, self.num_envs, False), 1))
        self.desk.begin(chosen)

    def _seed(self, copy: int, seed: int) -> None:
        self.exchange.seed(copy, seed)

    def _begin(self, chosen: Array) -> None:
        self._open(chosen, self.options.stagger)

    def _observe(self) -> Any:
        return self.desk.observe()

    def advance(self, actions: Any) -> Array:
        """Hold the auctions of one step, and reset nothing. Returns the rewards."""
        before = self._score()
        self.exchange.step(self.desk.offers(actions), self.desk.per_value, self.options.hold)
        self.desk.advance()
        return np.asarray(self._score() - before)

    def _score(self) -> Array:
        """The reward so far, plus any shaping: a guess at what the rest will earn."""
        earned: Array = self.exchange.ledgers[self.venue.reward].copy()
        if self.options.shaping:
            (total, elasticity), campaign = self.options.shaping, self.venue.campaign
            time = self.exchange.accounts["auctions_left"] / campaign.auctions
            money = self.exchange.accounts["budget_left"] / campaign.budget
            hidden = self.exchange.books.hidden
            total, money = total * hidden["richness"], money / hidden["dearness"]
            earned += total * time ** (1 - elasticity) * money**elasticity * ~self.exchange.over
        return earned

    def _ends(self) -> tuple[Array, Array]:
        return self.exchange.over, self.exchange.ledgers["auctions"] >= self._most_auctions

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        if (
            self._mode is AutoresetMode.NEXT_STEP
            and (finished := np.logical_or(*self._ends())).any()
        ):
            self.exchange.books.hidden["over"][finished] = 1  # they sit this step out
            rewards = self.advance(actions)
            self._open(finished)
        else:
            rewards = self.advance(actions)
        infos: dict[str, Any] = {}
        terminated, truncated = self._ends()
        ended = terminated | truncated
        if self._mode is AutoresetMode.SAME_STEP and np.count_nonzero(ended):
            final_info = {"action_mask": self.desk.masks()} if self.has_masks else {}
            infos = {"final_obs": self.desk.observe(), "final_info": final_info}
            infos |= {"_final_obs": ended, "_final_info": ended}
            self._open(ended)
        return self.desk.observe(), rewards, terminated, truncated, infos

    @property
    def has_masks(self) -> bool:
        return self.options.action == "levels"

    @property
    def action_masks(self) -> Any:
        """A method that gives [num_envs, levels]: the bids that the budget still covers."""
        if not self.has_masks:
            raise AttributeError("Only discrete levels have action masks.")
        return self.desk.masks

    def get_state(self) -> dict[str, Any]:
        """Everything that `set_state` needs to continue exactly from here."""
        arrays = self.desk.filter.arrays() if self.desk.filter else {}
        beliefs = {name: array.copy() for name, array in arrays.items()}
        return {"exchange": self.exchange.get_state(), "filter": beliefs}

    def set_state(self, saved: dict[str, Any]) -> None:
        self.exchange.set_state(saved["exchange"])
        if self.desk.filter:
            for name, array in self.desk.filter.arrays().items():
                array[:] = saved["filter"][name]

    def render(self) -> tuple[Any, ...] | None:
        return self.desk.describer.lines(self.exchange.accounts) if self.render_mode else None
