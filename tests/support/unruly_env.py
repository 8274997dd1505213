"""An env that prints, fails or signals its own process on request. Tests copy it as a user's."""

import builtins
import errno
import os
import signal
from pathlib import Path

import gymnasium as gym
import numpy as np


class Unruly(gym.Env):
    """At its fifth step it raises `error`, or sends the `signals` once in each working folder."""

    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, error="", signals=(), chatty=False, data=""):
        self._error, self._signals, self._chatty, self._steps = error, signals, chatty, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.int64(0), {}

    def step(self, action):
        self._steps += 1
        if self._chatty:
            print("stepping", flush=True)
        if self._steps == 5 and self._error:
            number = errno.EPIPE if self._error == "BrokenPipeError" else errno.EIO
            raise getattr(builtins, self._error)(number, "simulator dropped")
        if self._steps == 5 and self._signals and not Path("signalled").exists():
            Path("signalled").touch()
            for name in self._signals:
                os.kill(os.getpid(), getattr(signal, name))
        return np.int64(1), float(action), True, False, {}


class Passing(gym.Wrapper):
    pass


gym.register("Unruly-v0", Unruly)

UNRULY = {
    "env": "unruly_env:Unruly-v0",
    "algo": "q-learning",
    "steps": 200,
    "evaluation": {"times": 1, "episodes": 1, "final_episodes": 2},
}
