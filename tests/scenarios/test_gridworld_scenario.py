import re
from pathlib import Path

import numpy as np
import pytest

from rlsuite.core.documents import read_mapping
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.scenarios.stock import scenario as stock
from rlsuite.training import resolution
from rlsuite.training.experiment import Experiment

ENV = "rlsuite/Gridworld-v0"


def train(out, env_kwargs, **settings):
    return runs.train({"env": ENV, "env_kwargs": env_kwargs, **settings}, out=out)


@pytest.mark.parametrize(
    "settings", [{"algo": "ppo", "steps": 700_000}, {"algo": "dqn", "steps": 250_000}], ids=str
)
def test_shipped_settings_find_the_cliffs_shortest_route(tmp_path, settings, no_reports):
    result = train(tmp_path, {"layout": "cliff"}, **settings).result
    assert (result["policy_value"], result["optimal_value"], result["mean_return"]) == (-13,) * 3
    assert result["route"].splitlines()[2] == "→ " * 11 + "↓"


def test_the_exact_value_agrees_with_sampled_episodes(tmp_path, no_reports):
    settings = {"steps": 400_000, "evaluation": {"times": 4, "final_episodes": 20_000}}
    result = train(tmp_path, {"layout": "russell-norvig"}, **settings).result
    assert result["mean_return"] == pytest.approx(result["policy_value"], abs=0.01)  # γ = 1
    assert result["mean_length"] == pytest.approx(result["route_steps"], abs=0.1)
    value, best, chance = (result[f"{name}_value"] for name in ("policy", "optimal", "random"))
    assert result["score"] == (value - chance) / (best - chance) > 0.95


def test_a_policy_that_must_be_stochastic_is_not_made_greedy(tmp_path):
    def trained(mode, steps):
        evaluation = {"mode": mode, "times": 4, "final_episodes": 10}
        return train(tmp_path / mode, {"layout": "aliased"}, steps=steps, evaluation=evaluation)

    auto, greedy = trained("auto", 200_000).result, trained("greedy", 20_000).result
    assert (auto["mode"], greedy["mode"]) == ("sampled", "greedy")
    assert auto["policy_value"] > 0.85
    assert greedy["policy_value"] < 0  # from one of the two starts it walks to and fro for ever


def test_a_policy_with_memory_gets_a_labelled_estimate(tmp_path):
    arguments = {"layout": "aliased", "max_episode_steps": 30}
    result, summary, _ = train(tmp_path, arguments, algo="recurrent-ppo", steps=1, n_envs=2)
    assert result["policy_value_method"] == "monte_carlo"
    assert result["policy_value_ci"][0] <= result["policy_value"] <= result["policy_value_ci"][1]
    assert "Monte Carlo" in summary["Policy value"]


def test_a_policy_that_never_ends_is_reported_as_such(tmp_path):
    settings = {"steps": 1, "hyperparameters": {"learning_rate": 0}}
    result, summary, _ = train(tmp_path, {"layout": "cliff"}, **settings)
    assert result["policy_value"] == -np.inf
    assert "never ends" in summary["Policy value"]
    assert '"policy_value": null' in (tmp_path / "evaluation.json").read_text()


def test_a_problem_without_a_finite_value_is_refused_before_training(tmp_path):
    with pytest.raises(InputError, match="No finite value"):
        train(tmp_path / "run", {"layout": "sutton-barto"}, gamma=1)
    assert not (tmp_path / "run").exists()


def test_the_report_is_self_contained_and_keeps_users_text_as_text(tmp_path):
    layout = tmp_path / "<img src=x>$\\frac$.txt"
    layout.write_text("S.H\n..G")
    page = Path(
        train(tmp_path / "run", {"layout": str(layout)}, steps=1).result["report"]
    ).read_text()
    assert "<img" not in page
    assert "&lt;img src=x&gt;" in page
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="(.*?)"', page, re.S)
    )
    assert page.count("<svg") == 2
    assert all(word in page for word in ("Optimal: 0.9504", "Learned", "n_envs"))


def shipped():
    for env, by_algo in read_mapping(Path(stock.__file__).with_name("settings.yaml")).items():
        yield from ({"env": env, "algo": algo} for algo in by_algo)
    for algo in ("ppo", "a2c", "dqn", "sb3-ppo", "sb3-a2c", "sb3-dqn", "qrdqn", "trpo", "ars"):
        yield {"env": ENV, "algo": algo}
    for observation in ("coordinates", "window", "walls", "image"):
        for algo in ("ppo", "dqn", "maskable-ppo", "recurrent-ppo"):
            yield {"env": ENV, "algo": algo, "env_kwargs": {"observation": observation}}


@pytest.mark.parametrize("settings", list(shipped()), ids=str)
def test_shipped_settings_fit_their_algorithm(settings):
    config = resolution.resolve_config(settings)
    with Experiment(config) as experiment:
        assert (
            experiment.learner.hyperparameters.items()
            >= {
                key: value for key, value in config.hyperparameters.items() if np.isscalar(value)
            }.items()
        )
