"""RL Zoo's own hyperparameter files, as the installed `rl_zoo3` package has them.

python benchmarks/zoo_configs.py every     # each classic-control entry trains, briefly
python benchmarks/zoo_configs.py returns   # five entries in full, on seeds 1 to 5
"""

import importlib.util
import re
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml
from harness import header, in_parallel, row

FILES = Path(importlib.util.find_spec("rl_zoo3").origin).with_name("hyperparams")
PUBLISHED = {
    ("ppo", "CartPole-v1"): 500,
    ("dqn", "CartPole-v1"): 500,
    ("ppo", "Acrobot-v1"): -74,
    ("dqn", "Acrobot-v1"): -77,
    ("ddpg", "Pendulum-v1"): -152,
}
SEEDS = range(1, 6)


def train(algo, env, settings):
    from rlsuite.scenarios import runs

    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        result = runs.train(
            {"env": env, **settings}, config=FILES / f"{algo}.yml", out=folder
        ).result
        seconds = time.perf_counter() - began
        return result, runs.evaluate(folder, checkpoint="latest").result, seconds


def every():
    jobs = []
    for file in sorted(FILES.glob("*.yml")):
        for env, entry in yaml.safe_load(file.read_text()).items():
            if re.match("CartPole|Acrobot|Pendulum|MountainCar", env):
                steps = entry.get("learning_starts", 100) + 100
                checks = {"times": 1, "episodes": 1, "final_episodes": 2, "mode": "greedy"}
                jobs.append((file.stem, env, {"steps": steps, "evaluation": checks}))
    header("File", "Entry", "Path", "Steps")
    for job, (result, *_) in zip(jobs, in_parallel(train, jobs), strict=True):
        row(*job[:2], result["path"], result["steps"])


def returns():
    from rlsuite.training.report.results import interval

    header("Entry", "Published", "Reported checkpoint", "Each seed", "Last checkpoint", "Seconds")
    checks = {"evaluation": {"final_episodes": 200}}
    for (algo, env), published in PUBLISHED.items():
        jobs = [(algo, env, checks | {"seed": seed}) for seed in SEEDS]
        best, last, seconds = zip(*in_parallel(train, jobs), strict=True)
        best, last = ([each["mean_return"] for each in side] for side in (best, last))
        mean = "{:.1f} ({:.1f} to {:.1f})".format(np.mean(best), *interval(best))
        each = ", ".join(f"{value:.0f}" for value in best)
        row(
            f"{algo}, {env}",
            published,
            mean,
            each,
            f"{np.mean(last):.1f}",
            f"{np.mean(seconds):.0f}",
        )


if __name__ == "__main__":
    {"every": every, "returns": returns}[sys.argv[1]]()
