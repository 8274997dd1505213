import functools
import threading

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from rlsuite.agents.bidding.hindsight import knapsack_bound
from rlsuite.agents.bidding.rules import value_table
from rlsuite.agents.deep.ladder import Ladder


@given(st.integers(0, 10**6), st.integers(1, 3), st.floats(0.1, 20))
def test_the_bound_equals_the_linear_programme(seed, slots, budget):
    random = np.random.default_rng(seed)
    gains, costs = (
        random.normal(1, 1, (12, slots)),
        random.integers(0, 5, (12, slots)).astype(float),
    )
    limits = np.vstack([costs.ravel(), np.kron(np.eye(12), np.ones(slots))])
    exact = -linprog(-gains.ravel(), limits, [budget] + [1] * 12).fun
    assert knapsack_bound(gains, costs, budget) == pytest.approx(exact, rel=1e-8)


@pytest.mark.parametrize("cost", [0, 0.3])
def test_the_value_table_equals_trying_every_bid(cost):
    chances = np.random.default_rng(0).dirichlet(np.ones(6))

    @functools.cache
    def value(left, money):
        def bidding(bid):
            won = [1 - cost * price + value(left - 1, money - price) for price in range(bid + 1)]
            return chances[: bid + 1] @ won + chances[bid + 1 :].sum() * value(left - 1, money)

        return max(map(bidding, range(min(money, 5) + 1))) if left and money else 0

    expected = [[value(left, money) for money in range(11)] for left in range(7)]
    np.testing.assert_allclose(value_table(chances, 1.0, cost, 7, 10), expected)


class Reading(gym.Env):
    """The line names the action that pays."""

    observation_space, action_space = (
        gym.spaces.Box(0, 127, (10,), np.uint8),
        gym.spaces.Discrete(3),
    )
    threads = set()  # noqa: RUF012

    def __init__(self, fails=False):
        self.fails = fails

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.answer = self.np_random.integers(3)
        return np.frombuffer(f"take {self.answer} now".encode(), np.uint8), {}

    def step(self, action):
        self.threads.add(threading.current_thread())
        if self.fails:
            raise RuntimeError("the env broke")
        return np.zeros(10, np.uint8), float(action == self.answer), True, False, {}


def test_ladder_learns_to_read_from_its_actors_and_stops_them():
    Reading.threads.clear()
    model = Ladder("MlpPolicy", Reading(), actors=3, learning_rate=3e-3, seed=0).learn(1500)
    lines = np.array([list(f"take {answer} now".encode()) for answer in range(3)], np.uint8)
    assert model.predict(lines, deterministic=True)[0].tolist() == [0, 1, 2]
    assert len(Reading.threads - {threading.main_thread()}) == 3
    assert not any(thread.is_alive() for thread in Reading.threads)


def test_no_episode_in_ladders_buffer_runs_from_one_actor_into_another():
    class Endless(Reading):
        def step(self, action):
            return *super().step(action)[:2], False, False, {}

    model = Ladder("MlpPolicy", Endless(), train_freq=4, learning_starts=100, seed=0).learn(24)
    cuts = [0, 0, 0, 1] * 5
    assert model.replay_buffer.dones[:20, 0].tolist() == cuts
    assert model.replay_buffer.timeouts[:20, 0].tolist() == cuts


def test_an_actors_error_stops_ladder():
    with pytest.raises(RuntimeError, match="the env broke"):
        Ladder("MlpPolicy", Reading(fails=True)).learn(100)
