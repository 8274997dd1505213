"""Compare bidders on a market or on your auction log. The same as `rlsuite bidding`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from rlsuite.apps import console, options
from rlsuite.apps.shared import Training, given, trains
from rlsuite.core.documents import Document

app = console.application("Compare bidders on a simulated market, or on your auction log.")


class Objective(StrEnum):
    profit = "profit"
    clicks = "clicks"
    conversions = "conversions"


Market = Annotated[
    str | None, Option(help="exchange (the default), calm, volatile, search, or a YAML file.")
]
Log = Annotated[Path | None, Option(help="An auction log to replay, in place of a market.")]
TrainLog = Annotated[Path | None, Option(help="Train on this log, and test on all of --log.")]
TrainStats = Annotated[
    Path | None, Option(help="Training totals and prices, as in iPinYou's info.json.")
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="ROLE=NAME", help="The log's name for click, price, pctr or features."
    ),
]
Auctions = Annotated[int | None, Option(help="Auctions in an episode. Default: 1,000.")]
Budget = Annotated[
    float | None, Option(help="For an episode. Default: the market's, or 1/32 of the log's cost.")
]
ClickValue = Annotated[
    float | None, Option(help="What a log's click is worth. Default: the training cost per click.")
]
Goal = Annotated[Objective | None, Option(help="Default: profit, or expected clicks on a log.")]


def _env_kwargs(columns: list[str] | None, objective: Objective | None, **rest: object) -> Document:
    mapping: Document = {}
    for assignment in columns or ():
        role, equals, name = assignment.partition("=")
        if not equals:
            raise BadParameter(f"--column {assignment!r}: expected ROLE=NAME, as in price=paid.")
        mapping[role] = name.split(",") if role == "features" else name
    reward = objective and ("expected_" if rest["log"] else "") + objective.value
    return given(columns=mapping or None, reward=reward, **rest)


@app.command()
def baselines(
    market: Market = None,
    log: Log = None,
    train_log: TrainLog = None,
    train_stats: TrainStats = None,
    columns: Columns = None,
    auctions: Auctions = None,
    budget: Budget = None,
    click_value: ClickValue = None,
    objective: Goal = None,
    b0: Annotated[float | None, Option(min=0, help="Fix the linear bidder's mean bid.")] = None,
    episodes: Annotated[
        int | None,
        Option(min=1, max=100_000, help="Default: 1,000 days of a market, or a log's whole test."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="The one seed that all others come from.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Tune the standard bidders, and compare them with the hindsight bound."""
    from rlsuite.scenarios.bidding import comparison
    from rlsuite.training.config import Config
    from rlsuite.training.report.results import as_text

    files = {"market": market, "log": log, "train_log": train_log, "train_stats": train_stats}
    terms = {"auctions": auctions, "budget": budget, "click_value": click_value}
    seeds = Config(env="rlsuite/Bidding-v0", seed=seed)
    with console.working():
        arguments = _env_kwargs(columns, objective, **files, **terms)
        game = comparison.BidderComparison(arguments, seeds.seed_for("training"), b0)
        of_log = episodes if log else None
        result = game.hold(episodes or 1000, seeds.seed_for("test"), test_episodes=of_log)[0]
    console.show(
        result, comparison.describe(result), as_json, as_text(comparison.totals_table(result))
    )


@app.command()
@trains(algo="ppo, recurrent-ppo, dqn, ladder, ddpg, td3, sac, …")
def train(
    training: Training,
    market: Market = None,
    log: Log = None,
    train_log: TrainLog = None,
    train_stats: TrainStats = None,
    columns: Columns = None,
    auctions: Auctions = None,
    budget: Budget = None,
    click_value: ClickValue = None,
    objective: Goal = None,
    observation: Annotated[
        str | None, Option(help="numeric or belief. Default: belief for PPO on a market.")
    ] = None,
) -> None:
    """Train a bidder, and compare it with the standard ones on auctions that it has not seen."""
    files = {"market": market, "log": log, "train_log": train_log, "train_stats": train_stats}
    terms = {"auctions": auctions, "budget": budget, "click_value": click_value}
    arguments = _env_kwargs(columns, objective, observation=observation, **files, **terms)
    training.run({"env": "rlsuite/Bidding-v0", "env_kwargs": arguments})


if __name__ == "__main__":
    console.run(app)
