"""The contract that every learner joins: stopped and resumed, it ends as an unbroken run does."""

import csv
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import toy_envs
import yaml

from rlsuite.agents.registry import ALGORITHMS
from rlsuite.envs.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training import trainer
from rlsuite.training.config import merge
from rlsuite.training.run_folder import RunFolder
from rlsuite.training.storage import load_tree

QUICK = {"steps": 480, "n_envs": 4, "evaluation": {"times": 4, "episodes": 2, "final_episodes": 4}}
GRID = {
    "env": "rlsuite/Gridworld-v0",
    "env_kwargs": {"layout": "russell-norvig", "max_episode_steps": 20},
    "gamma": 0.9,
}
BIDDING = {"env": "rlsuite/Bidding-v0", "env_kwargs": {"auctions": 25}}
DRIFT = {"env": "Drift-v0", "normalize": {"observations": True, "rewards": True}}
FALLING = {"learning_rate": {"start": 0.01, "end": 0}}
ROLLOUTS = {"hyperparameters": FALLING | {"n_steps": 8, "batch_size": 16}}
REPLAY = FALLING | {"learning_starts": 40, "batch_size": 16, "buffer_size": 200}
Q_LEARNING = {"hyperparameters": REPLAY | {"target_update_interval": 28, "n_steps": 2}}
CRITICS = {"hyperparameters": REPLAY | {"policy_kwargs": {"net_arch": [16]}}}
WANDERING = {"hyperparameters": {"action_noise": {"kind": "ornstein-uhlenbeck", "sigma": 0.3}}}
SWITCHES = dict.fromkeys(["double_q", "dueling", "prioritized_replay", "use_masks"], True)
SELF_PLAY = dict.fromkeys(["channels", "simulations", "play_simulations", "batch_size"], 8)
TABLES = [name for name, place in ALGORITHMS.items() if ".tabular." in place]

CASES = {
    "ppo": [GRID, ROLLOUTS, {"hyperparameters": {"use_masks": True}}],
    "a2c": [DRIFT],
    "dqn": [GRID, Q_LEARNING, {"hyperparameters": SWITCHES}],
    "ddpg": [DRIFT, CRITICS, WANDERING],
    "td3": [DRIFT, CRITICS, WANDERING, {"n_envs": 1}],
    "sb3-ppo": [DRIFT, ROLLOUTS, {"hyperparameters": {"use_sde": True}}],
    "sb3-a2c": [GRID],
    "sb3-dqn": [GRID, Q_LEARNING],
    "sb3-ddpg": [DRIFT, CRITICS],
    "sb3-td3": [DRIFT, CRITICS, WANDERING],
    "sac": [DRIFT, CRITICS],
    "ars": [DRIFT, {"n_envs": 1, "hyperparameters": FALLING | {"n_delta": 2}}],
    "crossq": [DRIFT, CRITICS],
    "maskable-ppo": [GRID, ROLLOUTS],
    "qrdqn": [GRID, Q_LEARNING],
    "recurrent-ppo": [GRID, ROLLOUTS, {"hyperparameters": {"n_epochs": 1}}],
    "tqc": [DRIFT, CRITICS],
    "trpo": [GRID, ROLLOUTS],
    "bidding": [BIDDING, ROLLOUTS, {"algo": "ppo"}],
    "dialogue": [toy_envs.TINY_DIALOGUE],
    **dict.fromkeys(TABLES, (GRID, {"n_envs": 1})),
    "alphazero": [{"env": "rlsuite/Go-v0", "hyperparameters": SELF_PLAY}],
    "go": [{"env": "rlsuite/Go-v0", "algo": "ppo"}, ROLLOUTS],
    "reinforce": [GRID],
    "actor-critic": [DRIFT, {"normalize": {"rewards": False}}],
    "pomdp": [{"env": "rlsuite/POMDP-v0", "algo": "ppo", "gamma": 0.5}, ROLLOUTS],
    "ladder": [BIDDING, Q_LEARNING],
}
RACING = ["ladder", "a3c"]
"""Asynchronous learners, of which no two runs are alike. A3C is tested with its kin."""


def end_of(run):
    """Everything in both checkpoints and the metrics, but the clock."""
    states = [load_tree(RunFolder(run).checkpoint(which)) for which in ("latest", "best")]
    with (run / "metrics.csv").open() as file:
        rows = [(row["steps"], row["metric"], row["value"]) for row in csv.DictReader(file)]
    rows = [row for row in rows if row[1].startswith(("eval/", "rollout/ep_"))]
    return [{key: state[key] for key in ("learner", "env", "curve")} for state in states], rows


def crash_at(step):
    def progress(steps, *_):
        if steps >= step:
            raise SystemExit

    return progress


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(trainer, "_REFRESH_SECONDS", 0)
    monkeypatch.setattr("rlsuite.agents.bidders.baselines.TUNING_AUCTIONS", 500)
    monkeypatch.setattr("rlsuite.scenarios.go.scenario.OPPONENTS", {"random": 0})
    monkeypatch.setattr("rlsuite.scenarios.go.players.find_gnu_go", lambda: None)
    monkeypatch.setattr("rlsuite.training.report.write_report", lambda *_: None)


@pytest.mark.parametrize(
    "case", [*(each for each in ALGORITHMS if each not in RACING), "bidding", "go", "pomdp"]
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, case):
    settings = merge(QUICK, {"algo": case}, *CASES[case])
    unbroken = runs.train(settings, out=tmp_path / "unbroken").result
    with pytest.raises(SystemExit):
        runs.train(settings, out=tmp_path / "broken", progress=crash_at(170))
    with pytest.raises(SystemExit):
        runs.resume(tmp_path / "broken", progress=crash_at(400))
    resumed = runs.resume(tmp_path / "broken").result
    np.testing.assert_equal(end_of(tmp_path / "broken"), end_of(tmp_path / "unbroken"))
    assert resumed["mean_return"] == unbroken["mean_return"]


def test_an_asynchronous_learner_goes_on_with_its_buffer_and_schedules(tmp_path):
    settings = merge(
        QUICK, {"algo": "ladder"}, *CASES["ladder"], {"hyperparameters": {"buffer_size": 999}}
    )
    with pytest.raises(SystemExit):
        runs.train(settings, out=tmp_path, progress=crash_at(250))
    before = end_of(tmp_path)[0][0]["learner"]
    assert runs.resume(tmp_path).result["steps"] == 480
    after, rows = end_of(tmp_path)[0][0]["learner"], before["replay"]["pos"]
    np.testing.assert_equal(
        *(each["replay"]["arrays"]["rewards/"][:rows] for each in (before, after))
    )
    assert 0 < before["attributes"]["_n_updates"] < after["attributes"]["_n_updates"] == 28 * 4
    assert after["attributes"]["_current_progress_remaining"] == 0


def test_another_seed_gives_another_run(tmp_path):
    for seed in (0, 1):
        runs.train(merge(QUICK, *CASES["ppo"], {"seed": seed}), out=tmp_path / str(seed))
    weights = [end_of(tmp_path / seed)[0][0]["learner"]["modules"]["policy"] for seed in "01"]
    assert (weights[0]["value_net.weight"] != weights[1]["value_net.weight"]).all()


def test_an_env_that_cannot_be_saved_goes_on_with_its_buffer(tmp_path):
    settings = merge(QUICK, Q_LEARNING, {"env": "MountainCar-v0", "algo": "dqn"})
    settings["hyperparameters"]["buffer_size"] = 1000
    with pytest.raises(SystemExit):
        runs.train(settings, out=tmp_path, progress=crash_at(250))
    before = end_of(tmp_path)[0][0]["learner"]["replay"]
    assert runs.resume(tmp_path).result["steps"] == 480
    after, rows = end_of(tmp_path)[0][0]["learner"]["replay"]["arrays"], before["pos"]
    np.testing.assert_equal(after["observations/"][:rows], before["arrays"]["observations/"][:rows])
    assert after["timeouts/"].any(axis=1).nonzero()[0].tolist() == [rows - 1]


def test_resuming_a_finished_run_changes_nothing(tmp_path):
    runs.train(merge(QUICK, *CASES["ppo"]), out=tmp_path)
    before = end_of(tmp_path)
    runs.resume(tmp_path)
    np.testing.assert_equal(end_of(tmp_path), before)


def test_a_run_that_is_training_cannot_be_resumed(tmp_path):
    with pytest.raises(InputError, match="another process"):
        runs.train(
            merge(QUICK, *CASES["ppo"]), out=tmp_path, progress=lambda *_: runs.resume(tmp_path)
        )


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_signals_to_a_real_process_lose_nothing(tmp_path):
    settings = merge(
        QUICK, *CASES["dqn"], {"algo": "dqn", "steps": 120_000, "checkpoint_seconds": 0.02}
    )
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    run, latest = tmp_path / "broken", tmp_path / "broken/checkpoints/latest.safetensors"
    arguments = ["train", "--config", tmp_path / "config.yaml", "--out", run]
    for sent, status in [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)]:
        began, command = time.time(), [sys.executable, "-m", "rlsuite.apps.main", *arguments]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not (
                latest.exists() and latest.stat().st_mtime > began
            ):
                time.sleep(0.005)
            time.sleep(0.05)
            process.send_signal(sent)
            errors = process.communicate(timeout=120)[1]
        assert process.returncode == status, errors
        assert status < 0 or f"rlsuite resume {run}" in errors
        arguments = ["resume", run]
    runs.resume(run)
    runs.train(settings, out=tmp_path / "unbroken")
    np.testing.assert_equal(end_of(run), end_of(tmp_path / "unbroken"))
