"""Many copies of the bidding env."""

from collections.abc import Sequence

import numpy as np

from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.auction_source import AuctionSource
from rlsuite.envs.bidding.env import BiddingEnv
from rlsuite.envs.bidding.interface import BidderInterface, Options
from rlsuite.envs.bidding.simulator import AuctionSimulator
from rlsuite.envs.driver import BatchedVectorEnv, Info, Member


class BiddingVectorEnv(BatchedVectorEnv[BiddingEnv]):
    """Copy i of a log plays its episodes i, i + num_envs, and so on."""

    env_class = BiddingEnv

    @property
    def options(self) -> Options:
        return self.batch.options

    @property
    def auction_source(self) -> AuctionSource:
        return self.batch.auction_source

    @property
    def simulator(self) -> AuctionSimulator:
        return self.batch.simulator

    @property
    def interface(self) -> BidderInterface:
        return self.batch.interface

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Member, Info]:
        observations, infos = super().reset(seed=seed, options=options)
        if not self.options.stagger:
            return observations, infos
        chosen = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        self.simulator.shorten(np.where(chosen, np.linspace(1, 0, self.num_envs, False), 1))
        self.interface.begin(np.flatnonzero(chosen))
        return self.interface.observe(), infos

    def advance(self, actions: Member) -> Array:
        """Hold the auctions of one step, and reset nothing. Returns the rewards."""
        return self.batch.step_copies(actions)
