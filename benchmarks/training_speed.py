"""Env steps per second while training: rlsuite against SB3 and SBX, at equal hyperparameters.

Usage: python benchmarks/training_speed.py [WORKLOAD ...]
"""

import importlib
import sys
from typing import Any, NamedTuple

from harness import header, isolated, median_seconds, row


class Workload(NamedTuple):
    algo: str
    env: str
    copies: int
    steps: int
    net_arch: list[int]
    settings: dict[str, Any]


SMALL, LARGE = [64, 64], [400, 300]
ZOO = {"n_steps": 32, "batch_size": 256, "n_epochs": 20}
WIDE = {"n_steps": 32, "batch_size": 2048, "n_epochs": 4}
DQN_ZOO = {"batch_size": 64, "train_freq": 256, "gradient_steps": 128, "target_update_interval": 10}
WORKLOADS = {
    "ppo-default": Workload("PPO", "CartPole-v1", 1, 8192, SMALL, {}),
    "a2c-default": Workload("A2C", "CartPole-v1", 1, 8000, SMALL, {}),
    "dqn-default": Workload("DQN", "CartPole-v1", 1, 10000, SMALL, {}),
    "ppo-zoo": Workload("PPO", "CartPole-v1", 8, 20480, SMALL, ZOO),
    "ppo-wide": Workload("PPO", "native CartPole", 256, 163840, SMALL, WIDE),
    "dqn-zoo": Workload("DQN", "CartPole-v1", 1, 5120, [256, 256], DQN_ZOO),
    "ddpg-400x300": Workload("DDPG", "Pendulum-v1", 1, 500, LARGE, {}),
    "td3-400x300": Workload("TD3", "Pendulum-v1", 1, 500, LARGE, {}),
    "ddpg-64x64": Workload("DDPG", "Pendulum-v1", 1, 1500, SMALL, {}),
    "td3-64x64": Workload("TD3", "Pendulum-v1", 1, 1500, SMALL, {}),
    # Never profiled or tuned for.
    "ppo-pendulum": Workload("PPO", "Pendulum-v1", 1, 8192, SMALL, {}),
    "ppo-acrobot-deep": Workload("PPO", "Acrobot-v1", 4, 8192, [128, 96, 48], {"n_steps": 256}),
    "a2c-taxi": Workload("A2C", "Taxi-v4", 4, 16000, SMALL, {}),
    "dqn-mountaincar": Workload("DQN", "MountainCar-v0", 1, 8000, [128, 128], {"batch_size": 128}),
}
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


def steps_per_second(library: str, workload: Workload, cores: int) -> float:
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(cores)
    algorithm = getattr(importlib.import_module(MODULES[library]), workload.algo)
    native = workload.env.startswith("native")
    env = (
        native_cartpole(workload.copies) if native else make_vec_env(workload.env, workload.copies)
    )
    policy_kwargs = {"net_arch": workload.net_arch}
    model = algorithm("MlpPolicy", env, seed=0, policy_kwargs=policy_kwargs, **workload.settings)
    model.learn(max(workload.steps // 4, 300))
    return workload.steps / median_seconds(
        lambda: model.learn(workload.steps, reset_num_timesteps=False)
    )


def best_speed(library: str, workload: Workload) -> float:
    return max(isolated(cores, steps_per_second, library, workload, cores) for cores in (1, 2))


if __name__ == "__main__":
    header("Workload", "rlsuite", "SB3", "Gain", "SBX", "Gain")
    for name in sys.argv[1:] or WORKLOADS:
        workload = WORKLOADS[name]
        ours = isolated(2, steps_per_second, "rlsuite", workload, 2)
        cells = [f"{ours:,.0f}"]
        for peer in ("sb3", "sbx"):
            if peer == "sbx" and workload.algo == "A2C":
                cells += ["", ""]
            else:
                theirs = best_speed(peer, workload)
                cells += [f"{theirs:,.0f}", f"{ours / theirs:.1f}×"]
        row(name, *cells)
