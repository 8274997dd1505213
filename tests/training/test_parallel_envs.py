"""Copies that move to other processes give what they would have given in this one."""

import importlib
import os
import random
import time
from functools import partial

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium import spaces
from numpy.testing import assert_equal
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from rlsuite.scenarios import runs
from rlsuite.training.parallel import ParallelVecEnv, handover

pytestmark = pytest.mark.usefixtures("warm_workers")


def walk_class():
    """Made in a function, so that it reaches a worker by value, as a script's class would."""

    class Walk(gym.Env):
        observation_space = spaces.Dict(
            {"place": spaces.Box(-np.inf, np.inf, (2,)), "episode": spaces.Discrete(50)}
        )
        action_space = spaces.Discrete(3)

        def __init__(self, each_step=lambda: 0):
            self.each_step, self.episode, self.stride, self.fault = each_step, 0, 1.0, None

        def observe(self):
            return {"place": self.place.astype(np.float32), "episode": self.episode % 50}

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.episode += 1
            self.place = self.np_random.normal(size=2) + (options or {}).get("shift", 0)
            return self.observe(), {"first": self.place[0]}

        def step(self, action):
            if self.fault:
                raise self.fault
            self.place += self.stride * (action - 1) + self.each_step()
            ends = self.np_random.random(2) < 0.1
            return self.observe(), self.place[0], ends[0], ends[1], {"action": action}

        def action_masks(self):
            return np.array([True, *(self.place > 0)])

        def set(self, name, value):
            setattr(self, name, value)

        def process(self):
            return os.getpid()

    return Walk


@pytest.fixture
def eager(monkeypatch):
    """The copies move as soon as they can, whatever the clock says."""
    monkeypatch.setattr(handover, "_SECONDS_BEFORE_STARTING", 0)
    monkeypatch.setattr(handover, "_LEAST_GAIN", 0)
    monkeypatch.setattr(handover.Handover, "_processes_that_pay", lambda self: self._most_processes)


class Pair:
    """A parallel env and a plain one, which are told the same and must answer the same."""

    def __init__(self, make, copies, processes):
        self.env, self.plain = (
            ParallelVecEnv([make] * copies, processes),
            DummyVecEnv([make] * copies),
        )
        self.random = np.random.default_rng(0)

    def both(self, method, *args, **kwargs):
        answers = [getattr(each, method)(*args, **kwargs) for each in (self.env, self.plain)]
        assert_equal(*answers)
        assert_equal(self.env.reset_infos, self.plain.reset_infos)

    def step(self, count):
        for _ in range(count):
            self.both("env_method", "action_masks")
            self.both("step", self.random.integers(3, size=self.env.num_envs))


def decide(env, step):
    deadline = time.monotonic() + 120
    while "so far" in env.status and time.monotonic() < deadline:
        step()
        time.sleep(0.002)
    return env.status


def decide_alone(make):
    env = ParallelVecEnv([make] * 2, 2)
    env.seed(0)
    env.reset()
    status = decide(env, lambda: env.step(np.ones(2, int)))
    assert env.step(np.ones(2, int))[1].shape == (2,)
    env.close()
    return status


@pytest.mark.usefixtures("eager")
def test_every_call_gives_what_one_process_gives_before_and_after_the_move():
    pair = Pair(walk_class(), copies=5, processes=3)

    def use_every_method(seed):
        pair.both("seed", seed)
        pair.both("set_options", [{"shift": each} for each in range(5)])
        pair.both("reset")
        pair.step(20)
        pair.both("set_attr", "stride", 0.1 * seed, indices=[4, 0])
        pair.both("env_method", "set", "stride", value=0.2 * seed, indices=2)
        pair.step(20)
        pair.both("reset")
        pair.both("get_attr", "stride", indices=[3, -1, 0, 2])
        pair.both("env_is_wrapped", Monitor)
        pair.both("has_attr", "no_such_thing")

    use_every_method(1)
    assert decide(pair.env, partial(pair.step, 1)) == "3 processes"
    use_every_method(2)
    processes = pair.env.env_method("process")
    assert processes[0] == os.getpid()
    assert len(set(processes)) == 3

    pair.env.env_method("set", "fault", KeyError("in the first"), indices=0)
    with pytest.raises(KeyError, match="in the first"):
        pair.env.step(np.zeros(5, int))
    pair.env.env_method("set", "fault", None, indices=0)
    pair.env.env_method("set", "fault", KeyError("in the third"), indices=2)
    with pytest.raises(KeyError, match="in the third"):
        pair.env.step(np.zeros(5, int))
    assert pair.env.env_method("process") == processes, "no answer is left over from those"

    psutil.Process(processes[-1]).kill()
    with pytest.raises(RuntimeError, match="has died"):
        pair.env.get_attr("stride")
    survivor = psutil.Process(processes[1])
    pair.env.close()
    assert not psutil.wait_procs([survivor], timeout=10)[1]


@pytest.mark.usefixtures("eager")
def test_copies_whose_twins_step_otherwise_stay():
    status = decide_alone(partial(walk_class(), lambda: os.getpid() / 1000))
    assert "gave other steps" in status


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("shared", ["generator", "closure", "class", "module"])
def test_copies_that_share_what_has_not_shown_yet_stay(shared, tmp_path, monkeypatch):
    (tmp_path / "curriculum.py").write_text(
        "steps = 0\ndef count():\n    global steps\n    steps += 1\n    return 0\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    walk, seen = walk_class(), []
    each_step = {
        "generator": lambda: 0 * random.random(),
        "closure": lambda: seen.append(1) or 0,
        "class": lambda: setattr(walk, "steps", getattr(walk, "steps", 0) + 1) or 0,
        "module": importlib.import_module("curriculum").count,
    }[shared]
    assert "its copies share" in decide_alone(partial(walk, each_step))


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("swallows_errors", [False, True])
def test_copies_that_write_a_file_stay_and_no_line_is_written_twice(tmp_path, swallows_errors):
    log, written = tmp_path / "steps.txt", []

    def write():
        try:
            with log.open("a") as file:
                written.append(file.write("step\n"))
        except Exception:
            if not swallows_errors:
                raise
        return 0

    assert decide_alone(partial(walk_class(), write)) == "one process (the env changes files)"
    assert log.read_text() == "step\n" * len(written)


@pytest.mark.usefixtures("eager")
def test_a_monitors_file_is_not_opened_again(tmp_path):
    walk = walk_class()
    status = decide_alone(lambda: Monitor(walk(), str(tmp_path / "episodes")))
    assert status == "one process (the env changes files)"


@pytest.mark.usefixtures("eager")
def test_helpers_that_never_get_close_are_waited_for(monkeypatch):
    monkeypatch.setattr(handover, "_LONGEST_WAIT", 0)
    assert decide_alone(walk_class()) == "2 processes"


@pytest.mark.usefixtures("eager")
def test_copies_that_cannot_be_made_elsewhere_stay():
    numbers = (each for each in range(10**6))
    status = decide_alone(partial(walk_class(), lambda: next(numbers) * 0))
    assert "cannot be made in another process" in status


@pytest.mark.parametrize(
    ("inside", "between", "expected"),
    [(290e-6, 20e-6, "is quick"), (5e-3, 6e-3, "learner takes longer"), (460e-6, 0, 3), (1, 0, 4)],
)
def test_processes_are_counted_by_the_time_in_the_env(inside, between, expected):
    judge = handover.Handover(None, [], None, processes=4)
    judge._inside, judge._between = [inside, inside, 9], [9, between, between]
    if isinstance(expected, int):
        assert judge._processes_that_pay() == expected
    else:
        with pytest.raises(handover.Declined, match=expected):
            judge._processes_that_pay()


@pytest.mark.usefixtures("eager")
def test_a_run_learns_the_same_weights_in_one_process_and_in_two(train_on, monkeypatch):
    statuses = []
    is_ready = handover.Handover.is_ready

    def without_a_race(self):
        while self.helpers and not all(each.has_answered for each in self.helpers):
            time.sleep(0.01)
        statuses.append(is_ready(self))
        return statuses[-1]

    monkeypatch.setattr(handover.Handover, "is_ready", without_a_race)
    settings = {"n_envs": 3, "steps": 300, "wrappers": ["FlattenObservation"]}
    weights = []
    for processes in (1, 2):
        for module in ("env.vector", "parallel.vec_env"):
            monkeypatch.setattr(f"rlsuite.training.{module}.usual_processes", lambda n=processes: n)
        train_on(walk_class(), settings, max_episode_steps=20)
        assert any(statuses) == (processes == 2)
        with runs.load(train_on.run, checkpoint="latest") as experiment:
            parameters = experiment.learner.model.policy.parameters()
            weights.append([each.detach().numpy() for each in parameters])
    assert_equal(*weights)
