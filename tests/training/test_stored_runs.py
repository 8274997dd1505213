"""Runs stored by a release open in every later one. Never rewrite the folders under `stored`."""

import shutil
from pathlib import Path

import pytest

from rlsuite.scenarios import runs

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    ("name", "mean_return"), [("format-1/gridworld-ppo", 0.814), ("format-1/bidding-dqn", -66.4505)]
)
def test_a_stored_run_acts_as_it_did_and_can_be_finished(tmp_path, name, mean_return):
    run = shutil.copytree(STORED / name, tmp_path / "run")
    halfway = runs.evaluate(run, checkpoint="latest").result
    assert (halfway["steps"], halfway["mean_return"]) == (200, pytest.approx(mean_return, abs=1e-3))
    assert runs.resume(run).result["steps"] == 400
