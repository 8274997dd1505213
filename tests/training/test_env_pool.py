"""Training on EnvPool. It is 750 MB, so unless it is installed a stand-in takes its place."""

import importlib.machinery
import importlib.util
import sys
from types import ModuleType

import gymnasium as gym
import numpy as np
import pytest

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.parallel import EnvPoolVecEnv

pytestmark = pytest.mark.usefixtures("quick_runs")

BRIEF = {
    "env": "Acrobot-v1",
    "n_envs": 4,
    "steps": 64,
    "hyperparameters": {"n_steps": 8, "batch_size": 32, "n_epochs": 1},
    "evaluation": {"times": 1, "episodes": 1, "final_episodes": 2, "mode": "greedy"},
}


class StandIn:
    """Like EnvPool, it resets only the copies that it is told to, and returns only their rows."""

    def __init__(self, env_id, env_type, num_envs, num_threads, seed):
        self.envs = [gym.make(env_id) for _ in range(num_envs)]
        self.observation_space = self.envs[0].observation_space
        self.action_space = self.envs[0].action_space
        for index, env in enumerate(self.envs):
            env.reset(seed=seed + index)

    def reset(self, chosen=None):
        chosen = range(len(self.envs)) if chosen is None else chosen
        return np.array([self.envs[each].reset()[0] for each in chosen]), {}

    def send(self, actions):
        self.steps = [env.step(action) for env, action in zip(self.envs, actions, strict=True)]

    def recv(self):
        return map(np.array, zip(*self.steps, strict=True))


@pytest.fixture
def pools(monkeypatch):
    """The seeds of the pools that have been made."""
    if importlib.util.find_spec("envpool"):
        module = importlib.import_module("envpool")
    else:
        module = ModuleType("envpool")
        module.__spec__, module.make = importlib.machinery.ModuleSpec("envpool", None), StandIn
        monkeypatch.setitem(sys.modules, "envpool", module)
    seeds, make = [], module.make
    monkeypatch.setattr(module, "make", lambda *a, **k: seeds.append(k["seed"]) or make(*a, **k))
    return seeds


def test_each_step_is_one_that_gymnasiums_env_makes_and_ended_copies_begin_at_once(pools):
    env, own = EnvPoolVecEnv("CartPole-v1", 3), gym.make("CartPole-v1").unwrapped
    env.seed(1)
    seen, ends = env.reset(), 0
    first = seen.copy()
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        following, rewards, dones, infos = env.step(actions)
        for copy, info in enumerate(infos):
            own.reset()
            own.state = seen[copy]
            expected, reward, terminated, _, _ = own.step(actions[copy])
            reached = info.get("terminal_observation", following[copy])
            np.testing.assert_allclose(reached, expected, atol=1e-5)
            assert (rewards[copy], dones[copy]) == (reward, terminated)
            if terminated:
                ends += 1
                assert not info["TimeLimit.truncated"]
                assert np.abs(following[copy]).max() <= 0.05
        seen = following
    assert ends > 5
    env.seed(1)
    assert np.array_equal(env.reset(), first)
    assert not np.array_equal(env.reset(), first)


def test_a_time_limit_is_told_from_an_end(pools):
    env = EnvPoolVecEnv("MountainCar-v0", 1)
    env.reset()
    steps = [env.step(np.ones(1, int)) for _ in range(200)]
    assert [step[2].item() for step in steps] == [False] * 199 + [True]
    assert steps[-1][3][0]["TimeLimit.truncated"]


def test_a_run_trains_on_it_and_is_measured_and_resumed_without_it(pools, tmp_path, monkeypatch):
    result = runs.train(BRIEF, out=tmp_path).result
    assert len(pools) == 1
    assert "envpool: true" in (tmp_path / "config.yaml").read_text()
    assert runs.evaluate(tmp_path).result["mean_return"] == result["mean_return"]
    assert len(pools) == 1
    runs.resume(tmp_path, steps=96)
    assert len(set(pools)) == 2
    monkeypatch.setitem(sys.modules, "envpool", None)
    assert runs.resume(tmp_path, steps=128).result["steps"] == 128


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"env": "Taxi-v4", "n_envs": 4}, "not known to have the same task"),
        ({"env_kwargs": {"max_episode_steps": 9}}, "takes no env_kwargs"),
        ({"wrappers": ["TimeAwareObservation"]}, "takes no env_kwargs"),
        ({"algo": "a3c", "hyperparameters": {}}, "makes envs of its own"),
    ],
)
def test_where_it_would_be_another_task_it_is_refused_if_asked_for(pools, tmp_path, change, reason):
    with pytest.raises(InputError, match=f"envpool: .*{reason}"):
        runs.train(BRIEF | change | {"envpool": True}, out=tmp_path)


@pytest.mark.parametrize("change", [{"envpool": False}, {"env_kwargs": {"max_episode_steps": 9}}])
def test_otherwise_gymnasiums_copies_are_trained_on(pools, tmp_path, change):
    runs.train(BRIEF | change, out=tmp_path)
    assert not pools


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "envpool", None)
    with pytest.raises(InputError, match=r"pip install 'rlsuite\[envpool\]'"):
        runs.train(BRIEF | {"envpool": True}, out=tmp_path)
