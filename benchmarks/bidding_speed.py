"""Auctions per second, and the time and memory that a large log takes to load."""

import resource
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import header, isolated, median_seconds, row

ID = "rlsuite.envs:rlsuite/Bidding-v0"


def auctions_per_second(copies: int | None, arguments: dict[str, Any]) -> float:
    import gymnasium as gym

    env = gym.make_vec(ID, copies, **arguments) if copies else gym.make(ID, **arguments)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(1000)]

    def run() -> None:
        env.reset(seed=0)
        for action in actions:
            env.step(action)

    return 1000 * (copies or 1) / median_seconds(run, 5)


def write_log(path: Path, rows: int) -> None:
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    pctr = random.beta(2, 400, rows)
    clicks, prices = (random.random(rows) < pctr).astype(int), random.integers(4, 300, rows)
    frame = pl.DataFrame({"click": clicks, "price": prices, "pctr": pctr})
    if path.suffix == ".parquet":
        frame.write_parquet(path)
    else:
        frame.write_csv(path, separator=" ", include_header=False)


def load(path: Path) -> tuple[float, float]:
    import gymnasium as gym

    began = time.perf_counter()
    gym.make(ID, log=path).reset()
    return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    header("Env", "Auctions/s")
    for label, copies, arguments in [
        ("single", None, {}),
        ("1,024 copies", 1024, {}),
        ("10,240 copies", 10_240, {}),
        ("1,024 copies, GSP", 1024, {"market": "search"}),
        ("1,024 copies, beliefs", 1024, {"observation": "belief"}),
        ("1,024 copies, characters", 1024, {"observation": "characters"}),
    ]:
        row(label, f"{isolated(2, auctions_per_second, copies, arguments):,.0f}")
    header("Log", "Load", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in [("a.txt", 10**6), ("b.txt", 10**7), ("c.parquet", 10**7)]:
            isolated(2, write_log, path := Path(folder, name), rows)
            seconds, megabytes = isolated(2, load, path)
            row(f"{rows:,} rows, {path.suffix}", f"{seconds:.1f} s", f"{megabytes:.0f} MB")
