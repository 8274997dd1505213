import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rlsuite.agents.planning import beliefs
from rlsuite.envs.errors import InputError
from rlsuite.envs.pomdp.reader import load_pomdp
from rlsuite.envs.pomdp.vector import PomdpVectorEnv
from rlsuite.scenarios.pomdp.comparison import compare_memories
from rlsuite.scenarios.pomdp.solving import discounted_returns, solve


@pytest.mark.parametrize(("gamma", "value"), [("0.95", 19.3714), ("0.75", 1.9334)])
def test_the_command_gives_tigers_published_values(gamma, value):
    command = [sys.executable, "-m", "rlsuite.apps.pomdp", "solve", "--gamma", gamma, "--json"]
    result = json.loads(subprocess.check_output(command))
    assert result["start_value"] == pytest.approx(value, abs=5e-5)
    assert result["qmdp_bound"] == pytest.approx(-1 + 10 * float(gamma) / (1 - float(gamma)))
    assert (result["first_action"], result["converged"]) == ("listen", True)


@pytest.mark.parametrize(("name", "least"), [("cheese.95", 3.486), ("4x3.95", 1.889)])
def test_published_lower_bounds_are_reached_and_really_earned(shared_data, name, least):
    model = load_pomdp(shared_data / "pomdp" / f"{name}.POMDP")
    policy = beliefs.point_based_value_iteration(model, 0.95).policy
    assert least <= policy.values(model.start) < beliefs.qmdp(model, 0.95).values(model.start)
    played = discounted_returns(
        PomdpVectorEnv(4000, model=model, observation="belief"), policy.act, 0.95, 0
    )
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
    monkeypatch.setitem(MEMORIES["none"], "steps", 300_000)
    result = compare_memories(
        {"evaluation": {"times": 4, "final_episodes": 1000}}, out=tmp_path
    ).result
    values = {name: each["policy_value"] for name, each in result["agents"].items()}
    assert values["belief"] == pytest.approx(19.3714, rel=0.05)
    assert values["none"] == pytest.approx(-20, abs=0.1), "without memory, it is best to listen"
    assert result["random_value"] == pytest.approx((-1 - 45 - 45) / 3 / 0.05)
    assert result["agents"]["lstm"]["algo"] == "recurrent-ppo"
    assert "<td>recurrent-ppo</td>" in Path(tmp_path, "comparison.html").read_text()
