"""Learned bidders against the best baseline, with the shipped settings, on unseen auctions.

The settings were tuned with seed 100. docs/benchmarks.md says what the log's test file informed.

Usage: python benchmarks/bidding_results.py market | ladder | log FOLDER_OF_2997_FILES
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import header, in_parallel, row

from rlsuite.training.report.results import interval

# The settings, and how many seeds.
LEARNERS: dict[str, tuple[dict[str, Any], int]] = {
    "ppo on beliefs": ({}, 5),
    "ppo": ({"env_kwargs": {"observation": "numeric"}}, 5),
    **{algo: ({"algo": algo}, 2) for algo in ("dqn", "ddpg", "td3", "sac", "recurrent-ppo")},
}


def train(settings: dict[str, Any], seed: int) -> dict[str, Any]:
    from rlsuite.scenarios import runs

    with tempfile.TemporaryDirectory() as folder:
        return runs.train(
            {"env": "rlsuite/Bidding-v0", "seed": seed, **settings}, out=folder
        ).result


def spread(values: Any, form: str) -> str:
    """The mean over seeds, and its 95% interval; of two seeds, each."""
    if len(values) < 3:
        return ", ".join(format(value, form) for value in values)
    low, high = interval(np.array(values))
    return f"{np.mean(values):{form}} ({low:{form}} to {high:{form}})"


def objective(results: list[dict[str, Any]], bidder: str | None) -> Any:
    """Each run's total for `bidder`, or for its best baseline."""
    return np.array(
        [each["bidders"][bidder or each["best_baseline"]][each["objective"]] for each in results]
    )


def market_row(name: str, results: list[dict[str, Any]]) -> Any:
    agent, best = objective(results, "agent") / 1000, objective(results, None) / 1000
    seconds = max(each["seconds"] for each in results)
    cells = spread(agent, ",.0f"), spread(best, ",.0f"), spread(agent / best - 1, "+.1%")
    row(name, *cells, f"{seconds:.0f} s")
    return agent


def on_the_log(folder: Path) -> None:
    files = {"log": folder / "2997.test.txt", "train_log": folder / "2997.train.txt"}
    header("Budget", "Agent", "Best baseline", "Difference", "Bound", "Training")
    for budget, seeds in [(1969, 5), (7877, 2)]:
        settings = {"env_kwargs": files | {"auctions": 1000, "budget": budget}}
        results = list(in_parallel(train, [(settings, seed) for seed in range(seeds)]))
        agent, best, first = objective(results, "agent"), objective(results, None), results[0]
        paired = [
            each["bidders"]["agent"]["versus_best"]["expected_clicks"]["ci"] for each in results
        ]
        low, high = np.mean(paired, axis=0) * first["episodes"]
        difference = f"{spread(agent - best, '+.1f')}; paired by episode, {low:+.1f} to {high:+.1f}"
        cells = spread(agent, ".1f"), f"{first['best_baseline']} {best[0]:.1f}", difference
        row(budget, *cells, f"{first['hindsight_bound']:.1f}", f"{first['seconds']:.0f} s")


if __name__ == "__main__":
    if sys.argv[1] == "log":
        on_the_log(Path(sys.argv[2]))
        raise SystemExit
    header("Learner", "Expected profit a day", "Best baseline", "Gain", "Training")
    if sys.argv[1] == "ladder":  # alone, since its actors need the second core
        market_row("ladder", [train({"algo": "ladder"}, 0)])
        raise SystemExit
    jobs = [(settings, seed) for settings, seeds in LEARNERS.values() for seed in range(seeds)]
    finished = iter(in_parallel(train, jobs))
    profits = {
        name: market_row(name, [next(finished) for _ in range(seeds)])
        for name, (_, seeds) in LEARNERS.items()
    }
    print("\nBeliefs over none:", spread(profits["ppo on beliefs"] / profits["ppo"] - 1, "+.1%"))
