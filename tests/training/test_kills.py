"""Runs that are signalled at random moments, and resumed, end as unbroken ones do."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from learner_cases import end_of

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
KILLED_CASES = ["ppo", "dqn", "td3", "dyna-q", "alphazero"]


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A folder of runs for each case, and the signals that ended their attempts."""
    folder = tmp_path_factory.mktemp("killed")
    killer = Path(__file__).parents[1] / "support/killer.py"
    command = [sys.executable, killer, folder, "10", *KILLED_CASES]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # OpenMP does not survive a fork
    done = subprocess.run(command, env=one_thread, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert "was damaged" not in done.stderr
    return folder, json.loads(done.stdout)


@pytest.mark.parametrize("case", KILLED_CASES)
def test_ten_kills_at_random_moments_change_nothing(killed, case):
    folder, landed = killed
    assert landed[case]["SIGKILL"] >= 10
    for broken in folder.glob(f"{case}/broken-*"):
        np.testing.assert_equal(end_of(broken), end_of(folder / case / "unbroken"))
        assert sorted(each.stem for each in (broken / "checkpoints").iterdir()) == [
            "best",
            "latest",
        ]
        modes = {
            each.stat().st_mode for each in (broken / "run.json", *broken.glob("checkpoints/*"))
        }
        assert len(modes) == 1
