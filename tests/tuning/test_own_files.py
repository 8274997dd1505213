"""A study of a user's env that reads data, writes a log, and is edited."""

import sys
from pathlib import Path

import gymnasium as gym
import pytest
from tuned_env import SHORT_RETEST, STUDY

from rlsuite.core.errors import InputError
from rlsuite.training.config import merge
from rlsuite.tuning.studies import tune

pytestmark = pytest.mark.usefixtures("warm_workers", "no_study_report")

ENV = """
from pathlib import Path
import gymnasium as gym
from tuned_env import Dial

class Fares(Dial):
    def __init__(self, fares, log):
        super().__init__(noise=0.01)
        self._pay, self._log = float(Path(fares).read_text()), log

    def step(self, action):
        with open(self._log, "a") as log:
            log.write("step ")
        return super().step(action)

gym.register("Fares-v0", entry_point="fares_env:Fares")
"""


def test_paths_are_relative_to_the_config_and_changes_are_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("conf").mkdir()
    files = {"fares_env.py": ENV, "conf/low.csv": "1", "conf/high.csv": "5", "log.txt": "old "}
    files["conf/study.yaml"] = (
        "env_kwargs: {fares: low.csv, log: log.txt}\n"
        "search: {env_kwargs.fares: [low.csv, high.csv]}"
    )
    for name, text in files.items():
        Path(name).write_text(text)
    shared = {key: STUDY[key] for key in ("algo", "steps", "evaluation")}
    settings = merge(shared, SHORT_RETEST, {"env": "fares_env:Fares-v0"})

    def run():
        return tune("conf/study.yaml", settings, out="study", trials=2, workers=1)

    try:
        first = run()
        assert first.result["gain"] == pytest.approx(4, abs=0.1)
        assert "reads low.csv. The search read the same data" in first.summary["Episodes"]
        Path("conf/low.csv").write_text("100")
        with pytest.raises(InputError, match=r"^low\.csv: changed since this study began"):
            run()
        Path("conf/low.csv").write_text("1")
        assert "Changed code" not in run().summary
        Path("fares_env.py").write_text(ENV.replace("float(", "2 * float("))
        del sys.modules["fares_env"], gym.registry["Fares-v0"]  # as in a new command
        assert "trials do not compare" in run().summary["Changed code"]
    finally:
        gym.registry.pop("Fares-v0", None)
        sys.modules.pop("fares_env", None)
