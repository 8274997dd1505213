import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from rlsuite.agents.planning import (
    NoFiniteValueError,
    evaluate_policy,
    policy_iteration,
    random_policy,
    value_iteration,
)
from rlsuite.envs.finite import FiniteModel
from rlsuite.envs.gridworld.env import GridworldEnv

planners = pytest.mark.parametrize("plan", [value_iteration, policy_iteration])


def model_of(chances, rewards):
    """From dense [S, A, S] and [S, A], starting in state 0."""
    rewards = np.array(rewards, float)
    matrix = csr_array(np.reshape(chances, (-1, len(rewards))).astype(float))
    return FiniteModel(matrix, rewards, np.eye(len(rewards))[0])


def random_model(seed, states=4, actions=2):
    """Sparse, with loops, dead ends and many rewards of exactly zero."""
    random = np.random.default_rng(seed)
    chances = np.zeros((states, actions, states + 1))
    for row in chances.reshape(-1, states + 1):
        np.add.at(row, random.integers(states + 1, size=2)[[0, random.integers(2)]], 0.5)
    return chances[..., :-1], random.choice([0, 0, 0, -1, -2, 1.37], (states, actions))


def by_brute_force(chances, rewards, gamma):
    """Each state's best value over every deterministic policy."""
    rows = np.arange(len(rewards))
    policies = map(list, itertools.product(range(rewards.shape[1]), repeat=len(rows)))
    systems = ((np.eye(len(rows)) - gamma * chances[rows, p], rewards[rows, p]) for p in policies)
    return np.max([np.linalg.solve(*system) for system in systems], axis=0)


@planners
def test_russell_and_norvig(plan):
    values = plan(GridworldEnv("russell-norvig").model(), 1).values
    published = [0.8116, 0.8678, 0.9178, 0, 0.7616, 0, 0.6603, 0, 0.7053, 0.6553, 0.6114, 0.3879]
    np.testing.assert_allclose(values, published, atol=5e-5)


@planners
def test_sutton_and_barto(plan):
    model = GridworldEnv("sutton-barto").model()
    by_chance = evaluate_policy(model, random_policy(model), 0.9).values
    np.testing.assert_allclose(by_chance[:5], [3.3, 8.8, 4.4, 5.3, 1.5], atol=0.05)
    published = [21.977, 24.419, 21.977, 19.419, 17.477]
    np.testing.assert_allclose(plan(model, 0.9).values[:5], published, atol=5e-4)


@planners
@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [("cliff", 1, -13), ("windy", 1, -15), ("windy-king", 1, -7), ("dyna-maze", 0.95, 0.95**13)],
)
def test_published_route_lengths(plan, name, gamma, value):
    assert plan(GridworldEnv(name).model(), gamma).start_value == pytest.approx(value)


@planners
@pytest.mark.parametrize("gamma", [0.9, 0.99, 1])
@pytest.mark.parametrize("rows", ["4x4", "8x8", generate_random_map(7, seed=5)])
def test_frozenlake_against_naive_iteration_on_gymnasiums_table(plan, gamma, rows):
    built_in = isinstance(rows, str)
    table = gym.make("FrozenLake-v1", **{"map_name" if built_in else "desc": rows}).unwrapped.P
    chances, rewards = np.zeros((len(table), 4, len(table))), np.zeros((len(table), 4))
    for state, action in np.ndindex(rewards.shape):
        for chance, successor, reward, _ in table[state][action]:
            chances[state, action, successor] += chance
            rewards[state, action] += chance * reward
    values = np.zeros(len(table))
    for _ in range(6000):
        values = (rewards + gamma * chances @ values).max(axis=1)
    env = (
        GridworldEnv(f"frozenlake-{rows}")
        if built_in
        else GridworldEnv(rows, slip=2 / 3, step_reward=0)
    )
    solution = plan(env.model(), gamma)
    np.testing.assert_allclose(solution.values, values, atol=1e-6)
    achieved = evaluate_policy(env.model(), solution.policy, gamma).values
    np.testing.assert_allclose(achieved, values, atol=1e-6)


def test_all_arena_lengths(shared_data):
    arena = shared_data / "maps/arena.map"
    scenarios = [
        line.split() for line in arena.with_suffix(".map.scen").read_text().splitlines()[1:]
    ]
    assert len(scenarios) == 160
    for *_, x0, y0, x1, y1, length in scenarios:
        model = GridworldEnv(arena, start=f"{x0},{y0}", goal=f"{x1},{y1}").model()
        assert -value_iteration(model, 1).start_value == pytest.approx(float(length), abs=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 0.95, 0.9999]), st.sampled_from([1, 1e-6]))
def test_the_error_bound_holds(seed, gamma, tolerance):
    chances, rewards = random_model(seed)
    exact, model = by_brute_force(chances, rewards, gamma), model_of(chances, rewards)
    for solution in (value_iteration(model, gamma, tolerance), policy_iteration(model, gamma)):
        assert np.abs(solution.values - exact).max() <= solution.error_bound <= tolerance


@planners
@settings(max_examples=300)
@given(st.integers(0, 10**6))
def test_no_discount_is_the_limit_of_small_discounts(plan, seed):
    chances, rewards = random_model(seed)
    nearly = by_brute_force(chances, rewards, 1 - 1e-8)
    if nearly.max() > 1e4 or nearly[0] < -1e4:
        with pytest.raises(NoFiniteValueError):
            plan(model_of(chances, rewards), 1)
    else:
        values = plan(model_of(chances, rewards), 1).values
        np.testing.assert_allclose(values, np.where(nearly < -1e4, -np.inf, nearly), atol=1e-4)


@planners
def test_problems_without_a_finite_value_say_why(plan):
    for env in (GridworldEnv("sutton-barto"), GridworldEnv(["S.G"], step_reward=0.1)):
        with pytest.raises(NoFiniteValueError, match="earns reward for ever"):
            plan(env.model(), 1)
    with pytest.raises(NoFiniteValueError, match="sure to end"):
        plan(model_of([[[1]]], [[-1]]), 1)


@planners
def test_a_sealed_room_does_not_spoil_the_rest(plan):
    values = plan(GridworldEnv(["S.G#."], step_reward=-1).model(), 1).values
    assert values.tolist() == [-1, 0, 0, 0, -np.inf]


@pytest.mark.parametrize(
    ("loop", "value"), [([0, 0], 5), ([-2, 1], -np.inf), ([2, -1], np.inf), ([1, -1], np.nan)]
)
def test_the_value_of_a_policy_that_loops(loop, value):
    model = model_of([[[0, 1, 0]], [[0, 0, 1]], [[0, 1, 0]]], np.reshape([5, *loop], (3, 1)))
    np.testing.assert_equal(evaluate_policy(model, np.zeros(3, int), 1).start_value, value)


def test_a_policy_that_almost_never_ends_has_a_vast_cost():
    policy = np.tile([1 - 1e-9, 0, 1e-9, 0], (6, 1))
    assert evaluate_policy(GridworldEnv(["S....G"]).model(), policy, 1).start_value < -1e8
