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
LUNAR = {"n_steps": 1024, "batch_size": 64, "n_epochs": 4}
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
    "sac-64x64": Workload("SAC", "Pendulum-v1", 1, 100, SMALL, {"batch_size": 100}),
    "sac-default": Workload("SAC", "Pendulum-v1", 1, 50, [256, 256], {}),
    "tqc-default": Workload("TQC", "Pendulum-v1", 1, 50, [256, 256], {}),
    "qrdqn-default": Workload("QRDQN", "CartPole-v1", 1, 500, SMALL, {}),
    "ppo-gsde": Workload("PPO", "Pendulum-v1", 1, 2048, SMALL, {"use_sde": True}),
    "ppo-multidiscrete": Workload("PPO", "two-part Pendulum", 1, 2048, SMALL, {}),
    "maskable-ppo": Workload("MaskablePPO", "masked CartPole", 1, 2048, SMALL, {}),
    "recurrent-ppo": Workload("RecurrentPPO", "CartPole-v1", 1, 128, SMALL, {}),
    "ppo-lunarlander": Workload("PPO", "LunarLander-v3", 16, 16384, SMALL, LUNAR),
    # Never profiled or tuned for.
    "ppo-pendulum": Workload("PPO", "Pendulum-v1", 1, 2048, SMALL, {}),
    "ppo-acrobot-deep": Workload("PPO", "Acrobot-v1", 4, 1024, [128, 96, 48], {"n_steps": 256}),
    "a2c-taxi": Workload("A2C", "Taxi-v4", 4, 1000, SMALL, {}),
    "dqn-mountaincar": Workload("DQN", "MountainCar-v0", 1, 500, [128, 128], {"batch_size": 128}),
}
LEAST_SECONDS = 1.0  # for one timing
MODULES = {
    "rlsuite": ["rlsuite.agents"],
    "sb3": ["stable_baselines3", "sb3_contrib"],
    "sbx": ["sbx"],
}


def algorithm_of(library: str, name: str) -> Any:
    """None where the library lacks it."""
    modules = map(importlib.import_module, MODULES[library])
    return next((getattr(each, name) for each in modules if hasattr(each, name)), None)


def two_part_pendulum() -> Any:
    """Its torque is the sum of a coarse choice among five and a fine one among three."""
    import gymnasium as gym

    def torque(action: Any) -> list[float]:
        return [0.75 * (action[0] - 2) + 0.25 * (action[1] - 1)]

    space = gym.spaces.MultiDiscrete([5, 3])
    return gym.wrappers.TransformAction(gym.make("Pendulum-v1"), torque, space)


def masked_cartpole() -> Any:
    """The cart may not be pushed further out once it is near an edge."""
    import gymnasium as gym
    from sb3_contrib.common.wrappers import ActionMasker

    def masks(env: Any) -> list[bool]:
        place = env.unwrapped.state[0]
        return [place > -2, place < 2]

    return ActionMasker(gym.make("CartPole-v1"), masks)


MAKERS = {"two-part Pendulum": two_part_pendulum, "masked CartPole": masked_cartpole}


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


def new_model(library: str, workload: Workload) -> Any:
    from stable_baselines3.common.env_util import make_vec_env

    if workload.env == "native CartPole":
        env = native_cartpole(workload.copies)
    else:
        env = make_vec_env(MAKERS.get(workload.env, workload.env), workload.copies)
    policy = "MlpLstmPolicy" if workload.algo == "RecurrentPPO" else "MlpPolicy"
    settings = workload.settings | {"policy_kwargs": {"net_arch": workload.net_arch}}
    return algorithm_of(library, workload.algo)(policy, env, seed=0, **settings)


def steps_per_second(library: str, workload: Workload) -> float:
    model = new_model(library, workload)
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
    names = [name for name in names if algorithm_of(library, WORKLOADS[name].algo)]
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
