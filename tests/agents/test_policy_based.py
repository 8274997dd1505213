import itertools
import multiprocessing
import os
import signal

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv

from rlsuite.agents.classical.base import discounted_returns
from rlsuite.agents.learner import Setup
from rlsuite.agents.registry import make_learner
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.scenarios.gridworld.problem import Problem

METHODS = [("reinforce", {"baseline": False}), ("reinforce", {}), ("actor-critic", {}), ("a3c", {})]


def learner_on(make, algo, copies=8, **settings):
    env = EpisodeMonitor(DummyVecEnv([make] * copies))
    return make_learner(algo, env, Setup(hyperparameters=settings, seed=0))


def test_returns_stop_at_episode_ends_and_take_the_tail_there():
    dones = np.array([[False], [True], [False], [False]])
    tails = np.array([[100], [8], [100], [4]], np.float32)
    returns = discounted_returns(np.ones_like(tails), dones, tails, 0.5)
    np.testing.assert_allclose(returns[:, 0], [3.5, 5, 2.5, 3])


class Echo(gym.Env):
    """Pays for repeating the bit that it shows, in each part of the action."""

    def __init__(self, action_space):
        self.observation_space = spaces.Dict(bit=spaces.Discrete(2), noise=spaces.Box(0, 1, (2,)))
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._seen = {
            "bit": self.np_random.integers(2),
            "noise": self.np_random.random(2, np.float32),
        }
        return self._seen, {}

    def step(self, action):
        assert np.asarray(action, self.action_space.dtype) in self.action_space
        return self._seen, -float(np.mean((action - self._seen["bit"]) ** 2)), True, False, {}


@pytest.mark.parametrize("space", [spaces.Box(-2, 2, (2,)), spaces.MultiDiscrete([2, 3])])
@pytest.mark.parametrize(("algo", "settings"), METHODS)
def test_each_learns_in_other_spaces(algo, settings, space):
    own = settings | ({"n_steps": 1} if algo == "a3c" else {})
    learner = learner_on(lambda: Echo(space), algo, learning_rate={"start": 2e-3, "end": 0}, **own)
    learner.learn(8000, lambda: None)
    seen = {"bit": np.array([0, 1]), "noise": np.full((2, 2), 0.5, np.float32)}
    np.testing.assert_allclose(learner.predict(seen, greedy=True)[0], [[0, 0], [1, 1]], atol=0.3)


class Patience(gym.Env):
    """Four steps. Action 0 pays 0.2 and ends it early. Only four of action 1 pay 1, at the end."""

    observation_space, action_space = spaces.Box(0, 1, (4,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return np.eye(4, dtype=np.float32)[0], {}

    def step(self, action):
        self.place += 1
        reward = float(self.place == 4) if action else 0.2
        seen = np.eye(4, dtype=np.float32)[self.place % 4]
        return seen, reward, not action or self.place == 4, False, {}


@pytest.mark.parametrize(
    ("gamma", "first_action"), [(0.99, 1), (0.3, 0)], ids=["far-sighted", "myopic"]
)
@pytest.mark.parametrize(("algo", "settings"), METHODS)
def test_each_credits_a_late_reward_as_its_discount_says(algo, settings, gamma, first_action):
    own = settings | ({"n_steps": 2} if algo == "a3c" else {})
    learner = learner_on(Patience, algo, gamma=gamma, learning_rate=1e-3, **own)
    learner.learn(4000, lambda: None)
    [chances] = learner.action_probabilities(np.eye(4)[:1], greedy=False)
    assert chances[first_action] > 0.9


def test_a_run_with_the_default_settings_balances_the_pole(tmp_path, quick_runs):
    own = {"env": "CartPole-v1", "algo": "reinforce", "steps": 60_000}
    own["evaluation"] = {"times": 2, "episodes": 3, "final_episodes": 10, "mode": "greedy"}
    assert runs.train(own, out=tmp_path).result["mean_return"] > 200


def test_on_the_aliased_map_a_coin_toss_beats_every_fixed_policy(tmp_path, quick_runs):
    settings = {
        "env": "rlsuite/Gridworld-v0",
        "env_kwargs": {"layout": "aliased"},
        "steps": 150_000,
    }
    result = runs.train(settings | {"algo": "reinforce"}, out=tmp_path).result
    problem = Problem(layout="aliased")
    views = problem.env.observe(np.arange(5))
    kinds = np.unique(views, axis=0, return_inverse=True)[1].ravel()
    fixed = (
        np.pad(np.array(each)[kinds], (0, 5)) for each in itertools.product(range(4), repeat=4)
    )
    assert result["policy_value"] > max(problem.evaluate(each).start_value for each in fixed) + 0.3
    with runs.load(tmp_path) as run:
        left, _, right, _ = run.learner.action_probabilities(views[1:2], greedy=False)[0]
    assert (left, right) == pytest.approx((0.5, 0.5), abs=0.1)


class Failing(toy_envs.Noise):
    """Only the first worker to come fails. The other would go on for ever."""

    def __init__(self, marker, fail):
        super().__init__()
        self._marker, self._fail = marker, fail

    def step(self, action):
        if not self._marker.exists():
            self._marker.touch()
            self._fail()
        return super().step(action)


@pytest.mark.parametrize(
    ("fail", "error", "message"),
    [
        (lambda: {}["lever"], KeyError, "lever"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), InputError, "exit status -9"),
    ],
)
def test_a_failing_a3c_worker_stops_the_run_and_leaves_no_process(tmp_path, fail, error, message):
    learner = learner_on(lambda: Failing(tmp_path / "failed", fail), "a3c", copies=1)
    with pytest.raises(error, match=message):
        learner.learn(10**12, lambda: None)
    assert not multiprocessing.active_children()


def test_a3cs_workers_do_not_wait_for_each_other(tmp_path):
    class Stuck(toy_envs.Noise):
        def step(self, action):
            try:
                (tmp_path / "first").touch(exist_ok=False)
            except FileExistsError:
                return super().step(action)
            return signal.pause()

    learner = learner_on(Stuck, "a3c", copies=1)
    learner.learn(640, lambda: None)
    assert learner.policy.arrays()[2][0] == learner.steps / 32 == 20
    assert not multiprocessing.active_children()


def test_a3c_goes_on_from_its_checkpoint(tmp_path, quick_runs):
    def crash(steps, *_):
        if steps > 1000:
            raise SystemExit

    settings = {
        "env": "CartPole-v1",
        "algo": "a3c",
        "steps": 6400,
        "evaluation": {"times": 20, "episodes": 1, "final_episodes": 2},
    }
    with pytest.raises(SystemExit):
        runs.train(settings, out=tmp_path, progress=crash)
    assert not multiprocessing.active_children()
    with runs.load(tmp_path, checkpoint="latest") as run:
        assert 0 < run.learner.steps < 6400
    assert runs.resume(tmp_path).result["steps"] == pytest.approx(6400, abs=64)
    with runs.load(tmp_path, checkpoint="latest") as run:
        assert run.learner.policy.arrays()[2][0] == pytest.approx(6400 / 32, rel=0.02)
