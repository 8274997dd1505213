"""Env steps per second while training: rlsuite against SB3 and SBX, at equal hyperparameters.

Usage: python benchmarks/training_speed.py [WORKLOAD ...]
"""

import importlib
import math
import sys
import time
from contextlib import ExitStack
from operator import truediv
from statistics import median
from typing import Any, NamedTuple

from harness import header, new_process, row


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
ROUNDS = 3
CONTENDERS = [("sb3", 1), ("sb3", 2), ("rlsuite", 2), ("sbx", 1), ("sbx", 2)]
"""A library, and its cores."""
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


_ready: dict[str, Any] = {}
"""The model in a contender's process, and the steps of one timing."""


def prepare(library: str, workload: Workload, cores: int) -> float | None:
    """A first estimate of its speed, or None where the library lacks the algorithm."""
    import torch

    if algorithm_of(library, workload.algo) is None:
        return None
    torch.set_num_threads(cores)
    _ready["model"] = new_model(library, workload)
    _ready["model"].learn(max(workload.steps, 300))  # which compiles, and passes `learning_starts`
    _ready["steps"] = workload.steps
    speed = steps_per_second()
    _ready["steps"] *= math.ceil(LEAST_SECONDS * speed / workload.steps)
    return speed


def steps_per_second() -> float:
    began = time.perf_counter()
    _ready["model"].learn(_ready["steps"], reset_num_timesteps=False)
    return _ready["steps"] / (time.perf_counter() - began)


def contest(workload: Workload, processes: dict[tuple[str, int], Any]) -> list[str]:
    """The contenders take turns, so that a drift in the machine's speed reaches them all."""
    entered = {
        (library, cores): process
        for (library, cores), process in processes.items()
        if process.submit(prepare, library, workload, cores).result()
    }
    speeds: dict[tuple[str, int], list[float]] = {each: [] for each in entered}
    for _ in range(ROUNDS):
        for contender, process in entered.items():
            speeds[contender].append(process.submit(steps_per_second).result())
    ours = speeds["rlsuite", 2]
    cells = [f"{median(ours):,.0f}"]
    for peer in ("sb3", "sbx"):
        if (peer, 1) not in speeds:
            cells += ["", ""]
            continue
        theirs = max(speeds[peer, 1], speeds[peer, 2], key=median)
        cells += [f"{median(theirs):,.0f}", f"{median(map(truediv, ours, theirs)):.1f}×"]
    return cells


if __name__ == "__main__":
    header("Workload", "rlsuite", "SB3", "Gain", "SBX", "Gain")
    with ExitStack() as stack:
        processes = {each: stack.enter_context(new_process(each[1])) for each in CONTENDERS}
        for name in sys.argv[1:] or WORKLOADS:
            row(name, *contest(WORKLOADS[name], processes))
