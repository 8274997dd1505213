"""Our return minus stock SB3's after equal training, over seeds 0 to 9, with Welch's interval.

Usage: python benchmarks/same_returns.py [ALGO:ENV ...]
"""

import importlib
import sys
from typing import Any

import numpy as np
from harness import header, in_parallel, row
from scipy import stats

SEEDS = range(10)
ROLLOUTS = {"n_steps": 256, "batch_size": 256, "learning_rate": 1e-3}
Q_LEARNING = {
    "learning_rate": 1e-3,
    "batch_size": 64,
    "target_update_interval": 250,
    "exploration_fraction": 0.2,
}
CRITICS = {"gamma": 0.98, "batch_size": 128, "learning_starts": 1000}
# The copies of the env, the steps, and the hyperparameters.
CASES: dict[str, tuple[int, int, dict[str, Any]]] = {
    "PPO:CartPole-v1": (8, 30_000, ROLLOUTS),
    "PPO:Acrobot-v1": (8, 50_000, ROLLOUTS),
    "PPO:Pendulum-v1": (8, 100_000, ROLLOUTS | {"gamma": 0.9}),
    "A2C:CartPole-v1": (8, 60_000, {}),
    "A2C:Acrobot-v1": (8, 60_000, {}),
    "DQN:CartPole-v1": (2, 50_000, Q_LEARNING),
    "DQN:Acrobot-v1": (2, 40_000, Q_LEARNING),
    "DDPG:Pendulum-v1": (1, 9000, CRITICS),
    "TD3:Pendulum-v1": (1, 11_000, CRITICS),
}


def final_return(module: str, case: str, seed: int) -> float:
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    (algo, env), (copies, steps, settings) = case.split(":"), CASES[case]
    algorithm = getattr(importlib.import_module(module), algo)
    settings = settings | {"seed": 1000 * seed, "policy_kwargs": {"net_arch": [64, 64]}}
    model = algorithm("MlpPolicy", make_vec_env(env, copies), **settings).learn(steps)
    return float(evaluate_policy(model, make_vec_env(env, 20, seed=10**6 + 1000 * seed), 20)[0])


if __name__ == "__main__":
    header("Case", "Steps", "rlsuite", "SB3", "Difference, 95% interval")
    for case in sys.argv[1:] or CASES:
        modules = "rlsuite.agents", "stable_baselines3"
        jobs = [(module, case, seed) for module in modules for seed in SEEDS]
        ours, stock = np.reshape(list(in_parallel(final_return, jobs)), (2, -1))
        low, high = stats.ttest_ind(ours, stock, equal_var=False).confidence_interval()
        cells = f"{ours.mean():.0f}", f"{stock.mean():.0f}", f"{low:+.0f} to {high:+.0f}"
        row(case.replace(":", ", "), f"{CASES[case][1]:,}", *cells)
