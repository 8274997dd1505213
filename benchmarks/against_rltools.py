"""SAC and PPO on Pendulum beside RLtools, and how near the arithmetic limit the training runs.

python benchmarks/against_rltools.py [peer|limit]

Every network is 64×64 with ReLU unless it is said to be wider. RLtools is C++, and compiles on its
first run. It needs a C++ compiler and `pip install 'rltools[mkl]'`.
"""

import sys
import time
from itertools import pairwise

from harness import header, isolated, median_seconds, row

SAC_STEPS, ROLLOUT_STEPS, COPIES, EPOCHS, PPO_BATCH = 1500, 1024, 4, 2, 256
PPO_STEPS = 8 * ROLLOUT_STEPS * COPIES


def pendulum():
    import gymnasium as gym

    return gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), -1, 1)


def our_model(name):
    import gymnasium as gym
    import pendulum_kernels  # noqa: F401
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    from rlsuite import agents
    from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv

    small = {"policy_kwargs": {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU}}
    if name == "SAC":
        return agents.SAC("MlpPolicy", pendulum(), batch_size=100, **small), SAC_STEPS
    if name.endswith("defaults"):
        return getattr(agents, name.split()[0])("MlpPolicy", pendulum()), 200
    if name == "PPO":
        env = make_vec_env(pendulum, COPIES)
    else:
        env = EpisodeMonitor(GymnasiumVecEnv(gym.make_vec("KernelPendulum-v0", COPIES)))
    settings = {"n_steps": ROLLOUT_STEPS, "batch_size": PPO_BATCH, "n_epochs": EPOCHS}
    return agents.PPO("MlpPolicy", env, **settings, **small), PPO_STEPS


def ours(name, began):
    """Steps a second once warm, and the whole process's seconds for its first steps."""
    model, steps = our_model(name)
    model.learn(steps)
    whole = time.time() - began
    return steps / median_seconds(lambda: model.learn(steps, reset_num_timesteps=False)), whole


def rltools(name, began):
    import rltools

    common = {"enable_evaluation": False, "EPISODE_STEP_LIMIT": 200}
    if name == "SAC":
        steps = calls = SAC_STEPS
        algorithm = rltools.SAC(pendulum, STEP_LIMIT=5 * steps, **common)
    else:
        steps, calls = PPO_STEPS, PPO_STEPS // (ROLLOUT_STEPS * COPIES)
        algorithm = rltools.PPO(
            pendulum,
            TOTAL_STEP_LIMIT=5 * steps,
            N_ENVIRONMENTS=COPIES,
            ON_POLICY_RUNNER_STEPS_PER_ENV=ROLLOUT_STEPS,
            BATCH_SIZE=PPO_BATCH,
            N_EPOCHS=EPOCHS,
            **common,
        )
    state = algorithm.State(0)

    def learn():
        for _ in range(calls):
            state.step()

    learn()
    whole = time.time() - began
    return steps / median_seconds(learn), whole


def blas_speed():
    """Multiplications a second on one core, in a large product."""
    import numpy as np
    from scipy.linalg.blas import sgemm

    matrix = np.ones((1024, 1024), np.float32, order="F")
    return 1024**3 / median_seconds(lambda: sgemm(1, matrix, matrix), 15)


def products(*widths):
    """The multiplications for one row: forward, and backward to all layers but the first."""
    sizes = [fan_in * fan_out for fan_in, fan_out in pairwise(widths)]
    return sum(sizes), sum(sizes[1:])


def soft_actor_critic_work(outputs):
    """For one step. The actor runs twice, and learns. Two critics run thrice, and go back twice."""
    actor, through_actor = products(3, 256, 256, 2)
    critic, through_critic = products(4, 256, 256, outputs)
    return 256 * (3 * actor + through_actor + 2 * (5 * critic + through_critic))


def ppo_work():
    forward, through = products(3, 64, 64, 1)
    return 2 * (forward + EPOCHS * (2 * forward + through))


def peer():
    header("Pendulum", "rlsuite", "RLtools", "Gain", "Whole process", "RLtools's")
    for name in ("SAC", "PPO"):
        own, own_seconds = isolated(2, ours, name, time.time())
        on_two, seconds = isolated(2, rltools, name, time.time())
        theirs = max(on_two, isolated(1, rltools, name, time.time())[0])
        speeds = f"{own:,.0f}", f"{theirs:,.0f}", f"{own / theirs:.2f}×"
        row(name, *speeds, f"{own_seconds:.0f} s", f"{seconds:.0f} s")


def limit():
    header("Work", "Steps/s", "Limit", "Share")
    both_cores = 2 * isolated(1, blas_speed)
    for name, work in [
        ("SAC at its defaults", soft_actor_critic_work(1)),
        ("TQC at its defaults", soft_actor_critic_work(25)),
        ("PPO on kernels", ppo_work()),
    ]:
        speed, most = isolated(2, ours, name, 0)[0], both_cores / work
        row(name, f"{speed:,.0f}", f"{most:,.0f}", f"{speed / most:.0%}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("peer", "limit"):
        {"peer": peer, "limit": limit}[part]()
