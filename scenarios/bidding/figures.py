"""The report's pictures of bidding: spend over time, and belief against the true regime."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rlsuite.agents.learner import Acting, Learner
from rlsuite.envs.bidding.account import Campaign
from rlsuite.envs.bidding.belief import RegimeFilter
from rlsuite.envs.bidding.vector import BiddingVectorEnv
from rlsuite.scenarios.bidding.comparison import Entry
from rlsuite.training.report.results import Section

_MOST_AUCTIONS_DRAWN = 2000


def spend_over_time(entries: dict[str, Entry], best: str, campaign: Campaign) -> Section:
    figure = Figure(figsize=(8.4, 3.4))
    axes = figure.add_axes((0.09, 0.14, 0.74, 0.82))
    others = iter(colormaps["Set2"](np.arange(8)))
    for name, entry in entries.items():
        colour = {"agent": "#0072b2", best: "#111111"}.get(name) or next(others)
        auctions, spend = entry.spend.T
        width = 2.4 if name in ("agent", best) else 1.2
        axes.plot(auctions, spend / campaign.budget, color=colour, lw=width, label=name)
    axes.set(xlabel="Auctions into the episode", ylabel="Budget spent", ylim=(0, 1.03))
    axes.margins(x=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return Section("Spend over time", "The mean over the test episodes.", figure)


def belief_and_regime(learner: Learner, env: BiddingVectorEnv, greedy: bool, seed: int) -> Section:
    """The first test episode, with a filter fed the agent's own feedback."""
    assert env.auction_source.market is not None
    names, accounts = list(env.auction_source.market.regimes), env.simulator.accounts
    env.reset(seed=seed)
    watcher, act, beliefs = RegimeFilter(env.auction_source, 1), Acting(learner, greedy), []
    truth: list[float] = []
    watcher.begin(accounts)
    while not env.simulator.over[0] and len(truth) < _MOST_AUCTIONS_DRAWN:
        beliefs.append(watcher.regimes()[0])
        truth.append(env.simulator.books.hidden["regime"][0])
        env.advance(act(env.interface.observe(), lambda: env.action_masks()))
        watcher.update(accounts)

    figure = Figure(figsize=(8.4, 0.7 + 0.85 * len(names)), layout="constrained")
    rows, steps = figure.subplots(len(names), sharex=True), np.arange(len(truth))
    for index, (axes, name) in enumerate(zip(rows, names, strict=True)):
        axes.fill_between(
            steps, np.equal(truth, index), step="mid", color="#e69f00", alpha=0.3, lw=0
        )
        axes.plot(steps, np.array(beliefs)[:, index], color="#0072b2", lw=1.1)
        axes.set(ylabel=name, ylim=(0, 1.03), yticks=[0, 1], xlim=(0, len(truth)))
    rows[-1].set_xlabel("Auction")
    seen = "sees this belief" if env.interface.filter else "does not see this belief"
    caption = (
        "The first test episode. Shading is the hidden regime. The line is a Bayesian filter's "
        f"chance of it, from the agent's wins, losses and clicks alone. The agent {seen}."
    )
    return Section("Belief against the true regime", caption, figure)
