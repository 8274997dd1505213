"""A one-step env whose best settings are known. It is one file, so a cluster can be sent it."""

import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Dial(gym.Env):
    """Whatever the action, it pays −(setting − 0.3)², and noise that depends on the seed."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, setting=0.9, noise=0.0, fault="", marker="", pause=0.0):
        self._pay, self._noise, self._pause = -((setting - 0.3) ** 2), noise, pause
        self._fault, self._marker = fault if setting != 0.9 else "", marker

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        time.sleep(self._pause)
        if self._fault == "bug":
            raise ZeroDivisionError("the dial fell off")
        if self._fault == "crash" and not (self._marker and Path(self._marker).exists()):
            if self._marker:
                Path(self._marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        print("an env may print")
        reward = self._pay + self._noise * self.np_random.normal()
        return np.ones(1, np.float32), reward, True, False, {}


gym.register("Dial-v0", entry_point="tuned_env:Dial")

STUDY = {
    "env": "tuned_env:Dial-v0",
    "algo": "a2c",
    "steps": 20,
    "env_kwargs": {"setting": 0.9},
    "evaluation": {"times": 4, "episodes": 1, "final_episodes": 2},
    "search": {"env_kwargs.setting": {"low": 0, "high": 1}},
    "study": {"finalists": 2, "retest_seeds": 3},
}
SHORT_RETEST = {"study": {"finalists": 1, "retest_seeds": 2}}
