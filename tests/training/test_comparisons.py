import csv
import itertools
import json
import shutil
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from learner_cases import crash_at, settings_of
from scipy import stats

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.compare import statistics
from rlsuite.training.compare.identity import env_defaults
from rlsuite.training.config import merge

pytestmark = pytest.mark.usefixtures("quick_runs")


def test_the_statistics_are_scipys():
    random = np.random.default_rng(0)
    for count in range(1, 14):
        one, other = random.integers(6, size=count), random.integers(6, size=7)
        assert statistics.interquartile_mean(one) == pytest.approx(stats.trim_mean(one, 0.25))
        wanted = stats.mannwhitneyu(one, other).statistic / (7 * count)
        assert statistics.probability_of_improvement(one, other) == pytest.approx(wanted)
    scores = random.normal(size=12)
    wanted = stats.bootstrap(
        (scores,), lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=1
    )
    found = statistics.bootstrap(statistics.interquartile_mean, scores)
    assert found == pytest.approx(wanted.confidence_interval, abs=0.03)


def test_the_bootstrap_of_two_samples_matches_all_their_resamples():
    one, other = np.array([1.0, 4, 6]), np.array([2.0, 3, 5, -np.inf])
    every = [
        np.mean([a > b for a in own for b in others])
        for own in itertools.product(one, repeat=3)
        for others in itertools.product(other, repeat=4)
    ]
    found = statistics.bootstrap(statistics.probability_of_improvement, one, other)
    assert found == pytest.approx(np.quantile(every, [0.025, 0.975]), abs=0.01)


def train(folder, case, *layers):
    return runs.train(settings_of(case, *layers), out=folder).result


def test_runs_are_grouped_by_their_settings_and_ranked_by_their_yardstick(tmp_path):
    kinds = {"good": {"steps": 9000}, "poor": {"steps": 9000, "hyperparameters": {"gamma": 0}}}
    values = {
        name: [
            train(tmp_path / f"all/=<b>{name}{seed}", "q-learning", own, {"seed": seed})[
                "policy_value"
            ]
            for seed in range(4)
        ]
        for name, own in kinds.items()
    }
    train(tmp_path / "one", "ppo", {"env_kwargs": {"slip": 0.2}})  # the map's own slip
    paths = [tmp_path / "all", tmp_path / "one", tmp_path / "all/=<b>good1"]
    result, summary, picture = runs.compare(paths, out=tmp_path / "out")
    rows = {each["method"]: each for each in result["methods"]}
    good, poor = rows["q-learning (gamma=0.9)"], rows["q-learning (gamma=0.0)"]
    assert result["methods"][0] is good
    assert (good["scores"], poor["scores"]) == (values["good"], values["poor"])
    assert good["iqm"] == pytest.approx(np.median(values["good"]))
    assert good["improvement_over"][poor["method"]] == {"probability": 1, "ci": [1, 1]}
    assert np.isnan(rows["ppo"]["iqm_ci"]).all()
    assert "From 1 seed" in summary["Caution"]
    assert "q-learning (gamma=0.9) over ppo" in picture
    with (tmp_path / "out/comparison.csv").open() as file:
        assert [float(row["iqm"]) for row in csv.DictReader(file)] == [
            r["iqm"] for r in rows.values()
        ]
    for file in (tmp_path / "out").glob("*.csv"):
        assert not any(
            c.startswith("=") for row in csv.reader(file.read_text().splitlines()) for c in row
        )
    assert "Learning curves" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("case", "change", "message"),
    [
        ("q-learning", {"env_kwargs": {"slip": 0}}, "slip is 0.2 in .*a, and 0 in .*b"),
        ("q-learning", {"env_kwargs": {"layout": "cliff"}}, "layout is russell-norvig"),
        ("q-learning", {"gamma": 0.5}, "gamma is 0.9"),
        ("q-learning", {"algo": "td-prediction"}, "the score is Value at the start"),
        ("pomdp", {"env": "CartPole-v1"}, "env is rlsuite/POMDP-v0"),
        ("bidding", {"env_kwargs": {"market": "calm"}}, "market is exchange"),
        ("go", {"env_kwargs": {"komi": 0.5}}, "komi is 7.5"),
        ("q-learning", {}, "same settings and seed"),
    ],
)
def test_what_cannot_be_ranked_is_refused(tmp_path, case, change, message):
    train(tmp_path / "a", case)
    train(tmp_path / "b", case, change)
    with pytest.raises(InputError, match=message):
        runs.compare([tmp_path], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "key", "default"),
    [
        ("Bidding", "hold", 1),
        ("Dialogue", "max_turns", 20),
        ("Go", "komi", 7.5),
        ("POMDP", "expected_rewards", False),
    ],
)
def test_the_defaults_of_our_envs_are_known(name, key, default):
    assert env_defaults(gym.spec(f"rlsuite/{name}-v0"))[key] == default


def test_methods_that_differ_in_much_are_numbered_and_explained(tmp_path):
    for name, rate in [("a", 0.1), ("b", 0.2)]:
        own = {"learning_rate": rate, "epsilon": rate, "initial_value": rate}
        train(tmp_path / name, "sarsa", {"hyperparameters": own})
    summary = runs.compare([tmp_path], out=tmp_path / "out").summary
    assert "learning_rate=0.1" in summary["sarsa #1"]
    assert "epsilon=0.2" in summary["sarsa #2"]


def test_a_map_is_known_by_its_content(tmp_path):
    for seed, (name, text) in enumerate([("a", "S..G"), ("b", "S..G"), ("a", "S.G.")]):
        (file := tmp_path / f"{name}.txt").write_text(text)
        train(tmp_path / str(seed), "sarsa", {"seed": seed, "env_kwargs": {"layout": file}})
    (row,) = runs.compare([tmp_path / "0", tmp_path / "1"], out=tmp_path / "out").result["methods"]
    assert row["seeds"] == [0, 1]
    with pytest.raises(InputError, match="layout is a file with hash"):
        runs.compare([tmp_path / "0", tmp_path / "2"])


def test_bidders_rank_together_however_they_see_and_bid(tmp_path):
    for seed, algo in enumerate(["ppo", "ppo", "maskable-ppo"]):
        last = train(tmp_path / str(seed), "bidding", {"seed": seed, "algo": algo})
    rows = {
        r["method"]: r for r in runs.compare([tmp_path], out=tmp_path / "out").result["methods"]
    }
    assert rows["ppo"]["seeds"] == [0, 1]
    assert rows["maskable-ppo"]["iqm"] == last["bidders"]["agent"][last["objective"]] / 4


def test_an_unfinished_run_is_refused_and_an_endless_policy_ranks_last(tmp_path):
    endless = {"gamma": 1, "steps": 1, "env_kwargs": {"slip": 0}}
    assert train(tmp_path / "a", "q-learning", endless)["policy_value"] == -np.inf
    train(tmp_path / "b", "q-learning", endless, {"steps": 5000})
    result = runs.compare([tmp_path], out=tmp_path / "out").result
    assert [each["iqm"] > -np.inf for each in result["methods"]] == [True, False]
    with pytest.raises(SystemExit):
        runs.resume(tmp_path / "b", steps=9000, progress=crash_at(7000))
    with pytest.raises(InputError, match="b: this run is not finished"):
        runs.compare([tmp_path])
    shutil.rmtree(tmp_path / "b")
    (tmp_path / "a/evaluation.json").write_text(json.dumps(merge({"steps": 1})))
    with pytest.raises(InputError, match="results are damaged"):
        runs.compare([tmp_path])


def test_an_edit_to_a_users_env_makes_another_problem(tmp_path, monkeypatch):
    source = "import toy_envs\nclass Mine(toy_envs.Match):\n    prize = 1"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(gym.registry, "Mine-v0", EnvSpec("Mine-v0", "edited_env:Mine"))
    (folder := tmp_path / "runs").mkdir()
    for seed, ending in enumerate(["", "  # a comment", "00"]):
        (tmp_path / "edited_env.py").write_text(source + ending)
        monkeypatch.delitem(sys.modules, "edited_env", raising=False)
        settings = {"env": "Mine-v0", "steps": 1, "seed": seed, "algo": "a2c"}
        runs.train(settings, out=folder / str(seed))
    (row,) = runs.compare([folder / "0", folder / "1"], out=tmp_path / "a").result["methods"]
    assert row["steps"] == 5  # a whole rollout
    with pytest.raises(InputError, match=r"hash of the env's code .* add --same-env"):
        runs.compare([folder])
    (row,) = runs.compare([folder], out=tmp_path / "b", same_env=True).result["methods"]
    assert row["seeds"] == [0, 1, 2]
