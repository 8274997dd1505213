"""What a release has stored opens in every later one. Never rewrite the folders under `stored`."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest
import safetensors.numpy
import torch
from pinned_runs import CASES

from rlsuite.scenarios import runs
from rlsuite.tuning.studies import tune

STORED = Path(__file__).with_name("stored")
RELEASE = STORED / "release-0.3.0"


def answers_of(name, spoil=None):
    """Today's answers about a stored run, after `spoil` has changed each of its moments."""
    with contextlib.chdir(RELEASE), runs.load(name, checkpoint="latest") as experiment:
        probe = CASES[name][0](experiment)
        for key, moment in probe.moments().items():
            if spoil and not key.endswith("/step"):
                torch.as_tensor(moment).copy_(spoil(torch.as_tensor(moment)))
        return probe.answers()


def sections_that_differ(answers, name):
    """What was only read must be exact. What was computed may round as another CPU does."""
    recorded = safetensors.numpy.load_file(RELEASE / name / "answers.safetensors")
    assert answers.keys() == recorded.keys()
    differing = {}
    for key, expected in recorded.items():
        section, found = key.partition("/")[0], answers[key]
        assert found.shape == expected.shape, key
        if section == "update":
            # The second term is for the rounding of the weights that the update is added to.
            allowed = 0.01 * np.linalg.norm(expected) + 1e-6
            agrees = np.linalg.norm(found - expected) <= allowed
        elif section in ("outputs", "env"):
            agrees = np.allclose(found, expected, rtol=1e-4, atol=1e-4)
        else:
            agrees = np.array_equal(found, expected, equal_nan=True)
        if not agrees:
            differing.setdefault(section, []).append(key)
    return differing


@pytest.mark.parametrize("name", CASES)
def test_a_stored_run_holds_outputs_and_learns_what_it_did_in_its_release(name):
    assert sections_that_differ(answers_of(name), name) == {}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "spoil",
    [torch.zeros_like, lambda moment: moment.flatten().roll(1).reshape(moment.shape)],
    ids=["zeroed", "scrambled"],
)
def test_spoilt_moments_are_found_and_so_is_the_update_that_they_make(name, spoil):
    assert sections_that_differ(answers_of(name, spoil), name).keys() == {"moments", "update"}


@pytest.mark.parametrize(
    ("name", "mean_return"),
    [
        ("format-1/gridworld-ppo", 0.814),
        ("format-1/bidding-dqn", -66.4505),
        ("format-1/gridworld-dyna-q", 0.78),
        ("format-1/pomdp-actor-critic", -100),
        ("format-1/dialogue", 2.9098),
    ],
)
def test_a_stored_run_acts_as_it_did_and_can_be_finished(tmp_path, monkeypatch, name, mean_return):
    monkeypatch.setattr("rlsuite.agents.bidding.baselines.TUNING_AUCTIONS", 500)
    run = shutil.copytree(STORED / name, tmp_path / "run")
    monkeypatch.chdir((STORED / name).parent)  # where the dialogue's pretrained model is
    halfway = runs.evaluate(run, checkpoint="latest").result
    assert (halfway["steps"], halfway["mean_return"]) == (200, pytest.approx(mean_return, abs=1e-3))
    assert runs.resume(run).result["steps"] == 400
    assert runs.compare([run], out=tmp_path / "out").result["methods"][0]["steps"] == 400


@pytest.mark.parametrize(
    ("name", "steps", "mean_return"),
    [
        ("go-alphazero", 200, -1),
        ("gridworld-a3c", 216, -0.8),
        ("pomdp-lstm", 200, -100),
        ("pendulum-sac-wrapped", 200, -131.4995),
        ("pendulum-td3", 200, -110.6834),
    ],
)
def test_so_does_a_run_in_format_2(tmp_path, quick_runs, name, steps, mean_return):
    run = shutil.copytree(STORED / "format-2" / name, tmp_path / "run")
    halfway = runs.evaluate(run, checkpoint="latest").result
    assert (halfway["steps"], halfway["mean_return"]) == (
        steps,
        pytest.approx(mean_return, abs=0.01),
    )
    assert runs.resume(run).result["steps"] >= 400
    assert runs.compare([run], out=tmp_path / "out").result["methods"][0]["seeds"] == [0]


def test_a_stored_study_keeps_its_trials_and_can_be_finished(tmp_path, warm_workers):
    folder = shutil.copytree(STORED / "format-1/study", tmp_path / "moved")
    study = optuna.load_study(study_name="study", storage=f"sqlite:///{folder}/study.db")
    before = study.trials
    settings = {"env": "FrozenLake-v1", "algo": "q-learning", "steps": 500}
    assert tune(None, settings, out=folder, trials=5, workers=1).result["trials"] == 5
    assert study.trials[:3] == before
