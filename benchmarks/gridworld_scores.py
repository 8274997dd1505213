"""Exact scores of the shipped settings. They were tuned on seeds and maps numbered from 100.

Usage: python benchmarks/gridworld_scores.py [--algo NAME] [--arena PATH_TO_ARENA_MAP]
"""

import argparse
import math
import tempfile
from typing import Any

import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from harness import header, in_parallel, row

from rlsuite.envs.gridworld.readers import BUILT_IN

SEEDS = range(5)


def train(algo: str, env_kwargs: dict[str, Any], seed: int) -> dict[str, Any]:
    from rlsuite.scenarios import runs

    settings = {"env": "rlsuite/Gridworld-v0", "env_kwargs": env_kwargs, "algo": algo, "seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        return runs.train(settings, out=folder).result


def report(name: str, algo: str, maps: list[dict[str, Any]]) -> None:
    """Map i is trained with seed i."""
    results = list(in_parallel(train, [(algo, each, seed) for seed, each in enumerate(maps)]))
    scores = [result["score"] for result in results]
    optimal = sum(math.isclose(each["policy_value"], each["optimal_value"]) for each in results)
    seconds = max(result["seconds"] for result in results)
    cells = f"{min(scores):.3f}", f"{np.median(scores):.3f}", f"{optimal} of {len(maps)}"
    row(name, *cells, f"{seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algo", default="ppo")
    parser.add_argument("--arena", help="Moving AI's arena.map")
    options = parser.parse_args()
    header("Map", "Worst score", "Median score", "Exactly optimal", "Longest training")
    for name in BUILT_IN:
        report(name, options.algo, [{"layout": name}] * len(SEEDS))
    lakes = [generate_random_map(10, 0.75, seed) for seed in range(10)]
    report("unseen 10×10 lakes", options.algo, [{"layout": lake} for lake in lakes])
    report("the same, slip 0.2", options.algo, [{"layout": lake, "slip": 0.2} for lake in lakes])
    report("unseen 10×10 mazes", options.algo, [{"layout": f"maze-10x10-{n}"} for n in range(10)])
    if options.arena:
        route = {"layout": options.arena, "start": "1,7", "goal": "47,46"}
        report("arena, longest route", options.algo, [route] * len(SEEDS))
