"""Env steps per second while training: rlsuite against SB3 and SBX, at equal hyperparameters.

Usage: python benchmarks/training_speed.py [WORKLOAD ...]
"""

import importlib
import math
import sys
import time
from statistics import median
from typing import Any, NamedTuple

from harness import header, isolated, row


class Workload(NamedTuple):
    algo: str
    env: str
    copies: int
    steps: int  # a whole number of rollouts; a timing takes a multiple of it
    net_arch: list[int]
    settings: dict[str, Any]


SMALL, LARGE = [64, 64], [400, 300]
ZOO = {"n_steps": 32, "batch_size": 256, "n_epochs": 20}
WIDE = {"n_steps": 32, "batch_size": 2048, "n_epochs": 4}
DQN_ZOO = {"batch_size": 64, "train_freq": 256, "gradient_steps": 128, "target_update_interval": 10}
WORKLOADS = {
    "ppo-default": Workload("PPO", "CartPole-v1", 1, 2048, SMALL, {}),
    "a2c-default": Workload("A2C", "CartPole-v1", 1, 500, SMALL, {}),
    "dqn-default": Workload("DQN", "CartPole-v1", 1, 500, SMALL, {}),
    "ppo-zoo": Workload("PPO", "CartPole-v1", 8, 1024, SMALL, ZOO),
    "ppo-wide": Workload("PPO", "native CartPole", 256, 16384, SMALL, WIDE),
    "dqn-zoo": Workload("DQN", "CartPole-v1", 1, 512, [256, 256], DQN_ZOO),
    "ddpg-400x300": Workload("DDPG", "Pendulum-v1", 1, 50, LARGE, {}),
    "td3-400x300": Workload("TD3", "Pendulum-v1", 1, 50, LARGE, {}),
    "ddpg-64x64": Workload("DDPG", "Pendulum-v1", 1, 100, SMALL, {}),
    "td3-64x64": Workload("TD3", "Pendulum-v1", 1, 100, SMALL, {}),
    # Never profiled or tuned for.
    "ppo-pendulum": Workload("PPO", "Pendulum-v1", 1, 2048, SMALL, {}),
    "ppo-acrobot-deep": Workload("PPO", "Acrobot-v1", 4, 1024, [128, 96, 48], {"n_steps": 256}),
    "a2c-taxi": Workload("A2C", "Taxi-v4", 4, 1000, SMALL, {}),
    "dqn-mountaincar": Workload("DQN", "MountainCar-v0", 1, 500, [128, 128], {"batch_size": 128}),
}
LEAST_SECONDS = 1.0  # for one timing
MODULES = {"rlsuite": "rlsuite.agents", "sb3": "stable_baselines3", "sbx": "sbx"}


def native_cartpole(copies: int) -> Any:
    """Gymnasium's NumPy CartPole, made to reset in the same step, for every contender."""
    from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
    from gymnasium.vector import AutoresetMode

    from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv

    class SameStep(CartPoleVectorEnv):
        def step(self, actions: Any) -> Any:
            final, rewards, terminated, truncated, _ = super().step(actions)
            ended = terminated | truncated
            self.state[:, ended] = self.np_random.uniform(self.low, self.high, (4, ended.sum()))
            self.steps[ended], self.prev_done[:] = 0, False
            infos = {"final_obs": final, "_final_obs": ended}
            return self.state.T.astype("float32"), rewards, terminated, truncated, infos

    env = SameStep(copies)
    env.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
    return EpisodeMonitor(GymnasiumVecEnv(env))


def steps_per_second(library: str, workload: Workload) -> float:
    from stable_baselines3.common.env_util import make_vec_env

    algorithm = getattr(importlib.import_module(MODULES[library]), workload.algo)
    native = workload.env.startswith("native")
    env = (
        native_cartpole(workload.copies) if native else make_vec_env(workload.env, workload.copies)
    )
    policy_kwargs = {"net_arch": workload.net_arch}
    model = algorithm("MlpPolicy", env, seed=0, policy_kwargs=policy_kwargs, **workload.settings)
    model.learn(max(workload.steps, 300))  # which compiles, and passes `learning_starts`

    def learn(steps: int) -> float:
        began = time.perf_counter()
        model.learn(steps, reset_num_timesteps=False)
        return time.perf_counter() - began

    seconds = learn(workload.steps)
    steps = workload.steps * math.ceil(LEAST_SECONDS / seconds)
    return steps / median(learn(steps) for _ in range(3))


def speeds(library: str, names: list[str], cores: int) -> dict[str, float]:
    """The speed of each of the workloads that the library has an algorithm for."""
    import torch

    torch.set_num_threads(cores)
    module = importlib.import_module(MODULES[library])
    names = [name for name in names if hasattr(module, WORKLOADS[name].algo)]
    return {name: steps_per_second(library, WORKLOADS[name]) for name in names}


def best_speeds(library: str, names: list[str]) -> dict[str, float]:
    on_one, on_two = (isolated(cores, speeds, library, names, cores) for cores in (1, 2))
    return {name: max(on_one[name], on_two[name]) for name in on_one}


if __name__ == "__main__":
    names = sys.argv[1:] or list(WORKLOADS)
    ours = isolated(2, speeds, "rlsuite", names, 2)
    peers = [best_speeds("sb3", names), best_speeds("sbx", names)]
    header("Workload", "rlsuite", "SB3", "Gain", "SBX", "Gain")
    for name in names:
        cells = [f"{ours[name]:,.0f}"]
        for theirs in peers:
            if name in theirs:
                cells += [f"{theirs[name]:,.0f}", f"{ours[name] / theirs[name]:.1f}×"]
            else:
                cells += ["", ""]
        row(name, *cells)
