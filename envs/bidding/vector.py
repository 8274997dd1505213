"""Many copies of the bidding env, stepped by one kernel call."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from rlsuite.core.documents import validate
from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.auction_source import open_auction_source
from rlsuite.envs.bidding.interface import BidderInterface, Options
from rlsuite.envs.bidding.simulator import AuctionSimulator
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
        self.auction_source = open_auction_source(options)
        self.simulator = AuctionSimulator(self.auction_source, num_envs, self.np_random_seed or 0)
        self.interface = interface = BidderInterface(
            options, self.auction_source, self.simulator.accounts
        )
        spaces = interface.observation_space, interface.action_space
        super().__init__(num_envs, autoreset_mode, *spaces, options.render_mode)
        limited = max_episode_steps is not None and max_episode_steps > 0
        self._most_auctions = (max_episode_steps or 0) * options.hold if limited else np.inf
        self.simulator.books.hidden["over"] = 1  # nothing happens before the first reset

    def _open(self, chosen: Array, stagger: bool = False) -> None:
        self.simulator.begin(np.flatnonzero(chosen).tolist())
        if stagger:
            self.simulator.shorten(np.where(chosen, np.linspace(1, 0, self.num_envs, False), 1))
        self.interface.begin(chosen)

    def _seed(self, copy: int, seed: int) -> None:
        self.simulator.seed(copy, seed)

    def _begin(self, chosen: Array) -> None:
        self._open(chosen, self.options.stagger)

    def _observe(self) -> Any:
        return self.interface.observe()

    def advance(self, actions: Any) -> Array:
        """Hold the auctions of one step, and reset nothing. Returns the rewards."""
        before = self._score()
        self.simulator.step(
            self.interface.offers(actions), self.interface.per_value, self.options.hold
        )
        self.interface.advance()
        return np.asarray(self._score() - before)

    def _score(self) -> Array:
        """The reward so far, plus any shaping: a guess at what the rest will earn."""
        earned: Array = self.simulator.episode_totals[self.auction_source.reward].copy()
        if self.options.shaping:
            (total, elasticity), campaign = self.options.shaping, self.auction_source.campaign
            time = self.simulator.accounts["auctions_left"] / campaign.auctions
            money = self.simulator.accounts["budget_left"] / campaign.budget
            hidden = self.simulator.books.hidden
            total, money = total * hidden["richness"], money / hidden["dearness"]
            earned += total * time ** (1 - elasticity) * money**elasticity * ~self.simulator.over
        return earned

    def _ends(self) -> tuple[Array, Array]:
        return self.simulator.over, self.simulator.episode_totals["auctions"] >= self._most_auctions

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        if (
            self._mode is AutoresetMode.NEXT_STEP
            and (finished := np.logical_or(*self._ends())).any()
        ):
            self.simulator.books.hidden["over"][finished] = 1  # they sit this step out
            rewards = self.advance(actions)
            self._open(finished)
        else:
            rewards = self.advance(actions)
        infos: dict[str, Any] = {}
        terminated, truncated = self._ends()
        ended = terminated | truncated
        if self._mode is AutoresetMode.SAME_STEP and np.count_nonzero(ended):
            final_info = {"action_mask": self.interface.masks()} if self.has_masks else {}
            infos = {"final_obs": self.interface.observe(), "final_info": final_info}
            infos |= {"_final_obs": ended, "_final_info": ended}
            self._open(ended)
        return self.interface.observe(), rewards, terminated, truncated, infos

    @property
    def has_masks(self) -> bool:
        return self.options.action == "levels"

    @property
    def action_masks(self) -> Any:
        """A method that gives [num_envs, levels]: the bids that the budget still covers."""
        if not self.has_masks:
            raise AttributeError("Only discrete levels have action masks.")
        return self.interface.masks

    def get_state(self) -> dict[str, Any]:
        """Everything that `set_state` needs to continue exactly from here."""
        arrays = self.interface.filter.arrays() if self.interface.filter else {}
        beliefs = {name: array.copy() for name, array in arrays.items()}
        return {"simulator": self.simulator.get_state(), "filter": beliefs}

    def set_state(self, saved: dict[str, Any]) -> None:
        self.simulator.set_state(saved["simulator"])
        if self.interface.filter:
            for name, array in self.interface.filter.arrays().items():
                array[:] = saved["filter"][name]

    def render(self) -> tuple[Any, ...] | None:
        return self.interface.describer.lines(self.simulator.accounts) if self.render_mode else None
