"""Our return minus stock SB3's after equal training, over seeds 0 to 9, with Welch's interval.

Usage: python benchmarks/same_returns.py [ALGO:ENV ...]
"""

import sys
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from harness import header, in_parallel, row
from scipy import stats
from training_speed import MAKERS, algorithm_of

SEEDS = range(10)
ROLLOUTS = {"n_steps": 256, "batch_size": 256, "learning_rate": 1e-3}
Q_LEARNING = {
    "learning_rate": 1e-3,
    "batch_size": 64,
    "target_update_interval": 250,
    "exploration_fraction": 0.2,
}
CRITICS = {"gamma": 0.98, "batch_size": 128, "learning_starts": 1000}
SOFT = {"learning_rate": 3e-3, "tau": 0.02, "learning_starts": 500}
MEMORY = ROLLOUTS | {"n_steps": 32, "n_epochs": 4, "gamma": 0.98, "gae_lambda": 0.8}
MEMORY |= {"policy_kwargs": {"lstm_hidden_size": 32}}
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
    "SAC:Pendulum-v1": (1, 5000, CRITICS | SOFT),
    "TQC:Pendulum-v1": (1, 5000, CRITICS | SOFT),
    "QRDQN:CartPole-v1": (2, 40_000, Q_LEARNING | {"policy_kwargs": {"n_quantiles": 10}}),
    "MaskablePPO:masked CartPole": (8, 30_000, ROLLOUTS),
    "RecurrentPPO:CartPoleNoVel-v1": (8, 60_000, MEMORY),
}


def final_return(library: str, case: str, seed: int) -> float:
    from sb3_contrib.common.maskable import evaluation as maskable
    from stable_baselines3.common import evaluation
    from stable_baselines3.common.env_util import make_vec_env

    from rlsuite.envs import no_velocity

    (algo, name), (copies, steps, settings) = case.split(":"), CASES[case]
    algorithm, env = algorithm_of(library, algo), MAKERS.get(name, name)
    if name in no_velocity.VELOCITIES:
        env = partial(gymnasium.make, no_velocity.spec(name))
    network = {"net_arch": [64, 64]} | settings.get("policy_kwargs", {})
    settings = settings | {"seed": 1000 * seed, "policy_kwargs": network}
    policy = next(iter(algorithm.policy_aliases))
    model = algorithm(policy, make_vec_env(env, copies), **settings).learn(steps)
    evaluate = (maskable if algo == "MaskablePPO" else evaluation).evaluate_policy
    return float(evaluate(model, make_vec_env(env, 20, seed=10**6 + 1000 * seed), 20)[0])


if __name__ == "__main__":
    header("Case", "Steps", "rlsuite", "SB3", "Difference, 95% interval")
    for case in sys.argv[1:] or CASES:
        jobs = [(library, case, seed) for library in ("rlsuite", "sb3") for seed in SEEDS]
        ours, stock = np.reshape(list(in_parallel(final_return, jobs)), (2, -1))
        low, high = stats.ttest_ind(ours, stock, equal_var=False).confidence_interval()
        cells = f"{ours.mean():.0f}", f"{stock.mean():.0f}", f"{low:+.0f} to {high:+.0f}"
        row(case.replace(":", ", "), f"{CASES[case][1]:,}", *cells)
