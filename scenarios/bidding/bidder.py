"""A trained bidder, asked for bids from plain Python."""

import math
import os
from pathlib import Path

from rlsuite.agents.learner import Acting
from rlsuite.core.errors import InputError, suggestion
from rlsuite.envs.bidding import account
from rlsuite.envs.bidding.env import BiddingEnv
from rlsuite.training.experiment import Experiment
from rlsuite.training.scenario import Scenario
from rlsuite.training.store import checkpoints
from rlsuite.training.store.run_folder import RunFolder

_NO_LOG = {"click": [1], "price": [1], "pctr": [0.5]}


class Bidder:
    """A run's best checkpoint. Call `bid` for each request, and then `record` with its outcome.

    It needs only the run folder, not the logs that it was trained on.
    """

    def __init__(self, run: str | os.PathLike[str]) -> None:
        folder = RunFolder(Path(run))
        if folder.config.env_id != "rlsuite/Bidding-v0" or not folder.config.wrapping.is_bare:
            raise InputError(f"{run}: not a bidding run, or one with wrappers or stacked frames.")
        arguments: dict[str, object] = dict(folder.config.env_kwargs)
        if arguments.get("log"):
            arguments |= dict.fromkeys(["train_log", "train_stats", "columns"])
            arguments |= {"log": _NO_LOG, "part": "all"}
        changes = {"env_kwargs": arguments, "train_env_kwargs": {}, "device": "cpu"}
        experiment = Experiment(folder.config.model_copy(update=changes), Scenario, stored=True)
        self._learner = experiment.learner
        with checkpoints.opened(folder.checkpoint("best"), experiment) as state:
            acting = checkpoints.for_acting(experiment, state)
            self._learner.set_state(acting["learner"], env_restored=False)
        env = BiddingEnv(**arguments)  # for its interface; its auctions are never held
        self._auction_source = env.auction_source
        self._interface = env.interface
        self._hold = env.options.hold
        self._account = env.simulator.accounts[0]
        self._greedy = folder.config.evaluation.mode != "sampled"
        self._pctr_sum = self._requests = 0.0
        self.start()

    @property
    def budget_left(self) -> float:
        return float(self._account["budget_left"])

    @property
    def auctions_left(self) -> int:
        return int(self._account["auctions_left"])

    def start(self, budget: float | None = None) -> None:
        """Begin an episode of as many auctions as in training, with that budget or `budget`."""
        campaign = self._auction_source.campaign
        if budget is not None and not 0 < budget < math.inf:
            raise InputError(f"budget: expected a positive number, not {budget}.")
        earlier = self._pctr_sum, self._requests
        if self._auction_source.market:
            earlier = campaign.pctr * campaign.auctions, campaign.auctions
        account.open_account(self._account, campaign, float(budget or campaign.budget), *earlier)
        self._pctr_sum = self._requests = 0.0
        self._act = Acting(self._learner, greedy=self._greedy)
        self._open_bid: float | None = None

    def bid(self, pctr: float, segment: str | None = None) -> float:
        """The bid for a request, within the budget left. 0 means to stay out."""
        names = self._auction_source.segment_names
        done = self._auction_source.campaign.auctions - self.auctions_left
        if self._open_bid is not None or not self.auctions_left:
            raise InputError("Call record() after each bid, and start() after the last auction.")
        if not 0 <= pctr <= 1:
            raise InputError(f"pctr: expected a probability, not {pctr}.")
        if segment not in names and (segment or len(names) > 1):
            raise InputError(f"segment: unknown {segment!r}. {suggestion(segment, names)}")
        index = names.index(segment) if segment else 0
        click_value = self._auction_source.traffic.segments["click_value"][index]
        self._pctr_sum += pctr
        self._requests += 1
        account.show_request(self._account, index, float(pctr), click_value)
        if done:
            self._interface.advance()
        else:
            self._interface.begin()
        if done % self._hold == 0:
            action = self._act(self._interface.observe(), self._interface.masks)
            self._offer = self._interface.offer(action)
            account.clear_feedback(self._account)
        bid = account.bid_for(self._account, self._offer, self._interface.per_value)
        self._open_bid = max(bid, 0.0)
        return self._open_bid

    def record(self, won: bool, paid: float = 0.0, clicks: int = 0, conversions: int = 0) -> None:
        """The outcome of the last bid, with any conversions that have newly arrived."""
        if self._open_bid is None:
            raise InputError("Call bid() before record().")
        if not 0 <= paid <= (self._open_bid * (1 + account.TIE) if won else 0):
            raise InputError(f"paid: a winner pays up to its bid and a loser nothing, not {paid}.")
        paid = min(paid, self.budget_left)
        account.enter_outcome(
            self._account, self._open_bid, bool(won), float(paid), int(clicks), int(conversions)
        )
        self._open_bid = None
