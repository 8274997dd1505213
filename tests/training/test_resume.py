"""The contract that every learner joins: stopped and resumed, it ends as an unbroken run does."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml
from forked_workers import warm
from learner_cases import CASES, Q_LEARNING, QUICK, RACING, crash_at, end_of, settings_of

from rlsuite.agents.registry import algorithms
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.checks import check_learner
from rlsuite.training.config import merge
from rlsuite.training.store.run_folder import RunFolder

pytestmark = pytest.mark.usefixtures("quick_runs", "one_layer")
FAMILIES = ["ppo", "td3", "dyna-q", "reinforce"]


@pytest.mark.parametrize("algo", algorithms())
def test_every_learner_passes_the_checks(monkeypatch, algo):
    if algo == "dialogue":  # its tiny model scores its replies, so no pretrained one is loaded
        monkeypatch.delattr("rlsuite.networks.language.chat_model.frozen_model")
    shorter = {"steps": 120} if algo == "dialogue" else {}
    check_learner(algo, settings_of(algo, shorter), repeatable=algo not in RACING)


@pytest.mark.parametrize("case", [*FAMILIES, "bidding", "go", "pomdp", "stacked"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, case):
    settings = settings_of(case)
    unbroken = runs.train(settings, out=tmp_path / "unbroken").result
    with pytest.raises(SystemExit):
        runs.train(settings, out=tmp_path / "broken", progress=crash_at(170))
    with pytest.raises(SystemExit):
        runs.resume(tmp_path / "broken", progress=crash_at(400))
    resumed = runs.resume(tmp_path / "broken").result
    np.testing.assert_equal(end_of(tmp_path / "broken"), end_of(tmp_path / "unbroken"))
    assert resumed["mean_return"] == unbroken["mean_return"]


@pytest.mark.parametrize("case", FAMILIES)
def test_a_finished_run_can_be_extended(tmp_path, case):
    done = runs.train(settings_of(case, {"steps": 160}), out=tmp_path).result["steps"]
    before = end_of(tmp_path)[0][0]
    assert runs.resume(tmp_path, steps=done + 200).result["steps"] >= done + 200
    after = end_of(tmp_path)[0][0]
    np.testing.assert_equal(after["curve"][: len(before["curve"])], before["curve"])
    assert len(after["curve"]) > len(before["curve"])
    assert RunFolder(tmp_path).config.steps == done + 200


def test_an_extended_run_equals_a_longer_one_where_no_schedule_depends_on_its_length(tmp_path):
    settings = settings_of("a2c")
    runs.train(settings | {"steps": 200}, out=tmp_path / "extended")
    with pytest.raises(InputError, match="100 in all is less than the 200 already"):
        runs.resume(tmp_path / "extended", steps=100)
    runs.resume(tmp_path / "extended", steps=480)
    runs.train(settings, out=tmp_path / "longer")
    ends = (end_of(tmp_path / each)[0][0]["learner"] for each in ("extended", "longer"))
    np.testing.assert_equal(*ends)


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
        *(each["replay"]["arrays"]["rewards"][:rows] for each in (before, after))
    )
    assert 0 < before["updates"] < after["updates"] == 28 * 4
    assert after["share_remaining"] == 0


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
    np.testing.assert_equal(after["observations"][:rows], before["arrays"]["observations"][:rows])
    assert after["timeouts"].any(axis=1).nonzero()[0].tolist() == [rows - 1]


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
    """The run is too long to end before a signal comes, so both are stopped at one later step."""
    settings = settings_of(
        "dqn", {"steps": 120_000, "checkpoint_seconds": 0.02, "evaluation": {"times": 400}}
    )
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    run, latest = tmp_path / "broken", tmp_path / "broken/checkpoints/latest.safetensors"
    arguments = ["train", "--config", tmp_path / "config.yaml", "--out", run]
    for sent, status in [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)]:
        # A stand-in that is killed would end a moment before its fork had let go of the run.
        python = sys.executable if sent == signal.SIGKILL else warm("python")
        began, command = time.time(), [python, "-m", "rlsuite.apps.main", *arguments]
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
    last_step = end_of(run)[0][0]["learner"]["steps"] + 1500

    def stop(steps, *_):
        if steps >= last_step:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        runs.resume(run, progress=stop)
    with pytest.raises(KeyboardInterrupt):
        runs.train(settings, out=tmp_path / "unbroken", progress=stop)
    assert end_of(run)[0][0]["learner"]["steps"] >= last_step
    np.testing.assert_equal(end_of(run), end_of(tmp_path / "unbroken"))
