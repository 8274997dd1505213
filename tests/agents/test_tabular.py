import csv

import numpy as np
import pytest
from toy_envs import TAXI

from rlsuite.agents import planning
from rlsuite.agents.learner import Setup
from rlsuite.agents.registry import make_learner
from rlsuite.agents.tabular import experience, updates
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.scenarios.gridworld.problem import Problem
from rlsuite.training.env.vector import make_env

PREDICTION = ["td-prediction", "mc-prediction"]
CONTROL = ["sarsa", "expected-sarsa", "q-learning", "double-q-learning", "dyna-q", "model-based"]


def table(algo, seed=0, env="rlsuite/Gridworld-v0", env_kwargs=None, scale=1.0, **settings):
    made = make_env(env, env_kwargs or {}, 1, scale)
    return make_learner(algo, made, Setup(hyperparameters=settings, seed=seed))


def trained(algo, steps, **options):
    learner = table(algo, **options)
    learner.learn(steps, lambda: None)
    return learner


@pytest.mark.parametrize(
    ("update", "extra", "target"),
    [
        (updates.q_learning, (), 1 + 0.5 * 8),
        (updates.sarsa, (0,), 1 + 0.5 * 4),
        (updates.expected_sarsa, (0.5,), 1 + 0.5 * (0.25 * 4 + 0.75 * 8)),
    ],
)
def test_one_update_worked_out_on_paper(update, extra, target):
    q = np.array([[2.0, 3.0], [4.0, 8.0]])
    update(q, 0, 0, 1.0, 1, *extra, 0.5, 0.1)
    np.testing.assert_allclose(q, [[2 + 0.1 * (target - 2), 3], [4, 8]])


def test_double_q_chooses_with_one_table_and_values_with_the_other():
    q, other = np.array([[0.0, 0.0], [4.0, 8.0]]), np.array([[0.0, 0.0], [6.0, 2.0]])
    updates.double_q_learning(q, other, 0, 0, 1.0, 1, 0.5, 1.0, np.zeros(1, np.uint64))
    assert q[0, 0] == 1 + 0.5 * 2


def test_monte_carlo_moves_toward_each_whole_return():
    v = np.zeros(3)
    updates.monte_carlo(v, np.array([0, 1]), np.array([1.0, 2.0]), 4.0, 0.5, np.full(2, 0.1))
    np.testing.assert_allclose(v, [0.3, 0.4, 0])


def test_the_model_counts_outcomes_and_imagines_them_as_often():
    seen = experience.with_room(experience.no_experience(4), 3)
    for reward, after in [(1.0, 1), (3.0, 1), (5.0, 1), (7.0, experience.ENDED)]:
        experience.record(seen, 1, reward, after)
    model = experience.estimated_model(seen, 2, 2, untried=9)
    np.testing.assert_allclose(model.rewards, [[9, 4], [9, 9]])
    np.testing.assert_allclose(model.transitions.toarray(), [[0, 0], [0, 0.75], [0, 0], [0, 0]])
    stream = np.zeros(1, np.uint64)
    imagined = [experience.imagine(seen, stream) for _ in range(4000)]
    assert set(imagined) == {(1, 3, 1), (1, 7, -1)}
    assert imagined.count((1, 3, 1)) == pytest.approx(3000, abs=100)


@pytest.mark.parametrize("algo", [*PREDICTION, *CONTROL])
def test_the_compiled_loop_equals_stepping_the_env(algo):
    options = {
        "env_kwargs": {"layout": "cliff", "slip": 0.1, "max_episode_steps": 30},
        "scale": 0.3,
    }
    stepped = table(algo, **options)
    stepped._grid = None
    stepped.learn(3000, lambda: None)
    compiled = trained(algo, 3000, **options)
    assert compiled.path == "compiled"
    assert compiled.state_values().any()
    np.testing.assert_equal(compiled._filled(), stepped._filled())


@pytest.mark.parametrize("algo", [*PREDICTION, *CONTROL])
def test_values_converge_to_the_planners(algo, tmp_path, quick_runs):
    settings = {"env": "rlsuite/Gridworld-v0", "env_kwargs": {"layout": "russell-norvig"}}
    result = runs.train(settings | {"algo": algo}, out=tmp_path).result
    assert result["states_visited"] == 9
    assert result["largest_value_error"] < (0.04 if "sarsa" in algo else 0.02)
    published = result["random_value"] if algo in PREDICTION else 0.7053
    assert result["estimated_value"] == pytest.approx(published, abs=0.04)
    assert result["policy_value"] == pytest.approx(published, abs=0.005)


def test_a_given_policy_is_evaluated():
    problem = Problem(layout="sutton-barto")
    options = {
        "env_kwargs": {"layout": "sutton-barto", "exploring_starts": True, "max_episode_steps": 9}
    }
    learner = trained(
        "td-prediction", 300_000, policy=problem.optimal.policy.tolist(), gamma=0.9, **options
    )
    np.testing.assert_allclose(learner.state_values()[:3], [21.977, 24.419, 21.977], atol=0.01)


def test_on_the_cliff_q_learning_takes_the_edge_and_sarsa_earns_more():
    problem, found = Problem(layout="cliff"), {}
    options = {"env_kwargs": {"layout": "cliff"}, "gamma": 1, "epsilon": 0.1}
    for algo in ("q-learning", "sarsa"):
        learner = trained(algo, 200_000, learning_rate={"start": 0.3, "end": 0}, **options)
        value = problem.evaluate(learner.action_values().argmax(axis=1)).start_value
        found[algo] = value, learner.metrics()["rollout/return_while_learning"]
    assert found["q-learning"][0] == pytest.approx(-13)
    assert round(found["sarsa"][0]) in (-15, -17)
    assert found["sarsa"][1] > found["q-learning"][1] + 10


def test_planning_shortens_dynas_episodes_on_the_maze():
    def second_to_fourth(planning_steps, seed):
        options = {"gamma": 0.95, "epsilon": 0.1, "learning_rate": 0.1}
        options["env_kwargs"] = {"max_episode_steps": 10**6}
        dyna, episodes = table("dyna-q", seed, planning_steps=planning_steps, **options), []
        dyna.learn(8000, lambda: episodes.append(dyna.episodes))
        return np.isin(episodes, [1, 2, 3]).sum()

    none, some, many = (sum(second_to_fourth(n, seed) for seed in range(8)) for n in (0, 5, 50))
    assert none / 3 > some > many


@pytest.mark.parametrize(
    ("env", "algo"),
    [(TAXI, "dyna-q"), ("FrozenLake-v1", "model-based"), ("FrozenLake-v1", "td-prediction")],
)
def test_gymnasiums_toy_texts_are_set_against_their_own_tables(env, algo, tmp_path, quick_runs):
    settings = {
        "env": env,
        "algo": algo,
        "steps": 60_000 if "Taxi" in env else 30_000,
        "evaluation": {"times": 1},
    }
    result = runs.train(settings, out=tmp_path).result
    assert result["value_error"] < (0.05 if "Lake" in env else 5)
    assert algo in PREDICTION or result["return_ci"][0] > max(result["random_return_ci"][1], 0)


def test_vectors_of_whole_numbers_get_rows_as_they_are_met(tmp_path):
    learner = trained("q-learning", 20_000, env="Blackjack-v1", gamma=1)
    learner.export(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open() as file:
        rows = [*csv.DictReader(file)]
    has_twenty = [row for row in rows if row["observation"].split()[20] == "1"]
    assert np.mean([float(row["action 0"]) > float(row["action 1"]) for row in has_twenty]) > 0.8
    copy = table("q-learning", env="Blackjack-v1")
    copy.set_state(learner.get_state(), env_restored=False)
    seen = np.array([*learner.rows.known])
    np.testing.assert_equal(copy.action_probabilities(seen), learner.action_probabilities(seen))


@pytest.mark.parametrize(
    "name",
    ["counters", "pairs/first", "pairs/visits", "pairs/tried", "outcomes/pair", "pairs_tried"],
)
def test_a_checkpoint_with_a_wild_index_is_refused(name):
    state = trained("dyna-q", 500).get_state()
    table("dyna-q").set_state(state, env_restored=True)
    if name == "pairs_tried":
        state[name] = 10**9
    else:
        state[name]["chosen_action" if name == "counters" else 1] = 10**9
    with pytest.raises(ValueError, match="not in the table"):
        table("dyna-q").set_state(state, env_restored=True)


def test_the_solved_model_is_the_planners_on_a_deterministic_map():
    learner = trained("model-based", 20_000, gamma=0.95, initial_value=1.0, epsilon=0)
    problem = Problem()
    exact = planning.action_values(problem.model, problem.optimal.values, 0.95)
    cells = problem.world.occupiable & problem.world.reachable
    np.testing.assert_allclose(learner.action_values()[cells], exact[cells], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "CartPole-v1"}, "needs discrete observations"),
        ({"env": "Pendulum-v1"}, "does not fit this env"),
        ({"learning_rate": 2}, "from 0 to 1"),
        ({"policy": [0, 1]}, "expected 54 actions"),
    ],
)
def test_what_a_table_cannot_do_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        table("td-prediction", **options)
