"""A3C where it cannot fork, as on macOS and Windows."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

LEVER = """
import os
from pathlib import Path
import gymnasium as gym
import numpy as np

class Lever(gym.Env):
    '''Pays for naming which of two large numbers it shows.'''
    observation_space = gym.spaces.Box(0, 2000, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, parent=None, fault=None):
        self.fault = fault if os.getpid() != parent else None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.np_random.integers(2)
        return np.array([1000 + self.side], np.float32), {}

    def step(self, action):
        if self.fault == "raise":
            raise KeyError("no such lever")
        if self.fault == "exit":
            os._exit(0)
        if self.fault == "hang":
            Path("working").touch()
            __import__("time").sleep(600)
        return np.zeros(1, np.float32), float(action == self.side), True, False, {}

class Double(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward
"""
SCRIPT = """
import multiprocessing, json, sys
from rlsuite.scenarios import runs
multiprocessing.set_start_method(sys.argv[1])
if sys.argv[1] == "spawn":
    del os.fork
gym.register("Lever-v0", "__main__:Lever", kwargs={"parent": os.getpid()})
print("The script runs.")
result = runs.train(json.loads(sys.argv[2]), out="run").result
print(result["mean_return"])
"""
SETTINGS = {
    "env": "Lever-v0",
    "algo": "a3c",
    "hyperparameters": {"workers": 1, "n_steps": 8},
    "evaluation": {"times": 1, "episodes": 5, "final_episodes": 20, "mode": "greedy"},
}


def start_script(folder, method, **settings):
    """It has no guard for `__main__`. Its output closes only when its workers have ended too."""
    (folder / "script.py").write_text(LEVER + SCRIPT)
    (folder / "temporary").mkdir()
    return subprocess.Popen(
        [sys.executable, "script.py", method, json.dumps(SETTINGS | settings)],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder / "temporary")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def test_it_learns_a_scripts_env_in_the_scripts_wrapper(tmp_path):
    own = {"wrappers": ["__main__.Double"], "normalize": {"observations": True}, "steps": 800}
    printed, errors = start_script(tmp_path, "spawn", **own).communicate(timeout=300)
    assert printed.splitlines() == ["The script runs.", "2.0"], errors
    assert not list(tmp_path.glob("temporary/rlsuite-*"))


@posix_only
@pytest.mark.parametrize(
    ("method", "sent"), [("spawn", "SIGINT"), ("spawn", "SIGKILL"), ("fork", "SIGKILL")]
)
def test_even_a_stuck_worker_ends_with_its_parent(tmp_path, method, sent):
    script = start_script(tmp_path, method, env_kwargs={"fault": "hang"})
    while not (tmp_path / "working").exists():
        assert script.poll() is None, script.communicate()
        time.sleep(0.05)
    if sent == "SIGINT":
        os.killpg(script.pid, signal.SIGINT)  # as a terminal does
    else:
        script.kill()
    errors = script.communicate(timeout=120)[1]
    assert ("Stopped and saved" in errors) == (sent == "SIGINT")
    assert not list(tmp_path.glob("temporary/rlsuite-*"))


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [("raise", KeyError, r'(?s)no such lever.*lever_env.py", line'), ("exit", InputError, "died")],
)
def test_a_failure_in_a_modules_env_stops_the_run(tmp_path, monkeypatch, fault, error, message):
    (tmp_path / "lever_env.py").write_text(LEVER + "gym.register('Lever-v0', Lever)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("multiprocessing.get_all_start_methods", lambda: ["spawn"])
    monkeypatch.delattr(os, "fork", raising=False)
    own = {"env": "lever_env:Lever-v0", "env_kwargs": {"parent": os.getpid(), "fault": fault}}
    try:
        with pytest.raises(error, match=message):
            runs.train(SETTINGS | own | {"wrappers": ["lever_env.Double"]}, out=tmp_path / "run")
    finally:
        sys.modules.pop("lever_env").gym.registry.pop("Lever-v0")
