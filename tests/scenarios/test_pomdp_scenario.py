import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from forked_workers import warm
from typer.testing import CliRunner

from rlsuite.agents.planning import beliefs
from rlsuite.apps.pomdp import app
from rlsuite.core.errors import InputError
from rlsuite.envs.pomdp.reader import load_pomdp, parse_pomdp
from rlsuite.envs.pomdp.vector import PomdpVectorEnv
from rlsuite.scenarios import runs
from rlsuite.scenarios.pomdp import simulation
from rlsuite.scenarios.pomdp.comparison import compare_memories
from rlsuite.scenarios.pomdp.solving import solve
from rlsuite.training.resolution import resolve_config


@pytest.mark.parametrize(("gamma", "value"), [("0.95", 19.3714), ("0.75", 1.9334)])
def test_the_command_gives_tigers_published_values(gamma, value):
    command = [warm("python"), "-m", "rlsuite.apps.pomdp", "solve", "--gamma", gamma, "--json"]
    result = json.loads(subprocess.check_output(command))
    assert result["start_value"] == pytest.approx(value, abs=5e-5)
    assert result["qmdp_bound"] == pytest.approx(-1 + 10 * float(gamma) / (1 - float(gamma)))
    assert (result["first_action"], result["converged"]) == ("listen", True)


@pytest.mark.parametrize(("name", "least"), [("cheese.95", 3.486), ("4x3.95", 1.889)])
def test_published_lower_bounds_are_reached_and_really_earned(shared_data, name, least):
    model = load_pomdp(shared_data / "pomdp" / f"{name}.POMDP")
    policy = beliefs.point_based_value_iteration(model, 0.95).policy
    assert least <= policy.values(model.start) < beliefs.qmdp(model, 0.95).values(model.start)
    env = PomdpVectorEnv(4000, model=model, observation="belief")
    played = simulation.Simulator(model, 0.95).play(env, policy.act, 0, 200).estimated
    assert played.mean() == pytest.approx(
        policy.values(model.start), abs=4 * played.std() / 4000**0.5
    )


def test_a_backup_is_the_bellman_equation_over_beliefs():
    model, random = load_pomdp("tiger"), np.random.default_rng(0)
    old = beliefs.AlphaVectors(random.normal(size=(5, 2)) * 30, np.zeros(5, int))
    points = random.dirichlet([1, 1], 20)
    ahead = np.einsum("bs,ast,atz->bazt", points, model.transitions, model.sightings)
    expected = (points @ model.expected_rewards + 0.9 * old.values(ahead).sum(axis=2)).max(axis=1)
    np.testing.assert_allclose(beliefs.backup(model, 0.9, old, points).values(points), expected)


def test_limits_give_a_lower_bound_and_say_so():
    result = solve(load_pomdp("tiger"), 0.95, points=512, seconds=0)
    assert (result["start_value"], result["converged"]) == (pytest.approx(-20), False)
    with pytest.raises(InputError, match="must be below 1"):
        solve(load_pomdp("tiger"), 1.0, 8, 1)


def test_on_tiger_beliefs_reach_the_optimum_and_no_memory_does_not(tmp_path, monkeypatch):
    from rlsuite.scenarios.pomdp.comparison import MEMORIES

    monkeypatch.setitem(MEMORIES["lstm"], "steps", 2560)
    monkeypatch.setitem(MEMORIES["none"], "steps", 200_000)
    monkeypatch.setitem(MEMORIES["belief"], "steps", 500_000)
    result = compare_memories(
        {"evaluation": {"times": 4, "episodes": 200, "final_episodes": 1000}}, out=tmp_path
    ).result
    values = {name: each["policy_value"] for name, each in result["agents"].items()}
    assert values["belief"] == pytest.approx(19.3714, rel=0.05)
    assert values["none"] == pytest.approx(-20, abs=0.1), "without memory, it is best to listen"
    assert result["random_value"] == pytest.approx((-1 - 45 - 45) / 3 / 0.05)
    assert result["agents"]["lstm"]["algo"] == "recurrent-ppo"
    assert "<td>recurrent-ppo</td>" in Path(tmp_path, "comparison.html").read_text()


STEADY = """discount: 0.9999 states: 1 actions: {} observations: 1
T: * identity O: * uniform R: 0 : * : * : * 1"""
QUICK = {
    "env": "rlsuite/POMDP-v0",
    "steps": 64,
    "n_envs": 2,
    "hyperparameters": {"batch_size": 64},
    "evaluation": {"times": 1, "episodes": 2},
}


def first_action(observations):
    return np.zeros(len(observations), int)


def simulated(text, episodes=30):
    model = parse_pomdp(text)
    env = PomdpVectorEnv(episodes, model=model, expected_rewards=True)
    return simulation.Simulator(model, model.discount).value(env, first_action, 0, greedy=True)


def test_a_discount_near_one_is_solved_and_trained_to_its_whole_value(tmp_path):
    (file := tmp_path / "steady.POMDP").write_text(STEADY.format(1))
    solved = solve(load_pomdp(file), 0.9999, 8, 1)
    assert solved["qmdp_policy_value_ci"] == pytest.approx([10_000, 10_000])
    outcome = runs.train(QUICK | {"env_kwargs": {"model": file}}, out=tmp_path / "run")
    assert outcome.result["policy_value"] == pytest.approx(10_000)
    assert outcome.result["episodes"] < 4000, "the shipped count shrinks as episodes grow"
    assert str(tmp_path) not in (tmp_path / "run/report.html").read_text()


def test_play_goes_on_for_as_long_as_the_discount_needs():
    """The reward stops for good with a chance of 1/2,000 on each step."""
    value, (low, high) = simulated("""discount: 0.9995 states: 2 actions: 2 observations: 1
        start: 0 T: * 0.9995 0.0005 0 1 O: * uniform R: 0 : 0 : * : * 1""")
    exact = 1 / (1 - 0.9995**2)
    assert value == pytest.approx(exact, rel=1e-4)
    assert low < exact < high < 1.2 * exact


def test_what_is_left_unplayed_is_estimated_and_widens_the_interval(monkeypatch):
    monkeypatch.setattr(simulation, "MOST_STEPS", 1000)
    value, bounds = simulated(STEADY.format(2))
    assert value == pytest.approx(10_000)
    assert bounds == pytest.approx([(1 - 0.9999**1000) * 10_000, 10_000])


def test_equal_returns_do_not_rule_out_a_rare_event():
    value, (low, high) = simulated("""discount: 0.5 states: 2 actions: 2 observations: 2
        start: 0 T: * 0.99999 0.00001 0 1 O: * identity R: 0 : 1 : * : * -1000""")
    exact = -2000 * 0.5e-5 / (1 - 0.5 * 0.99999)
    assert value == pytest.approx(0, abs=1e-6), "no episode met it"
    assert low < exact < high


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--memory lstm --algo dqn", "dqn has none"),
        ("--memory none --algo ppo,recurrent-ppo", "has a memory"),
        ("--algo recurrent-ppo", "has a memory"),
        ("--memory all --seeds 2", "name one memory"),
        ("--memory belief --set env_kwargs.observation=last", "observes `belief`"),
        ("--set env_kwargs.observation=last", "observes `belief`"),
        ("--set frame_stack=2", "stacked frames are a memory"),
        ("--set wrappers=[FlattenObservation]", "no known value"),
        ("--memory belief --set train_env_kwargs.observation=last", "Set env_kwargs.observation"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(tmp_path, arguments, message):
    done = CliRunner().invoke(app, ["train", "--out", str(tmp_path / "run"), *arguments.split()])
    assert isinstance(done.exception, InputError)
    assert message in str(done.exception)
    assert not (tmp_path / "run").exists()


def test_the_shipped_expected_rewards_give_way_to_the_users_choice():
    given = {"env": "rlsuite/POMDP-v0", "env_kwargs": {"expected_rewards": False}}
    assert not resolve_config(given).train_env_kwargs
