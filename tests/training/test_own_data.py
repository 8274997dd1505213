"""A user's env that reads a file, or is given a secret."""

import json
from pathlib import Path

import numpy as np
import pytest
from own_envs import BRIEF, Plain, Runner

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs


class Replay(Plain):
    def __init__(self, path="", **others):
        super().__init__()
        self.prices = np.loadtxt(path) if path else [1.0]

    def pay(self, action):
        return self.np_random.choice(self.prices)


def test_episodes_from_a_file_are_not_called_fresh_and_it_may_not_change(
    train_on, tmp_path, caplog
):
    (file := tmp_path / "prices.csv").write_text("1\n2\n")
    result, summary, _ = train_on(Replay, {"env_kwargs": {"path": str(file)}})
    assert result["data_files"] == ["prices.csv"]
    assert "fresh" not in summary["Mean return"]
    assert "Training read the same data" in summary["Episodes"]
    compared = runs.compare([train_on.run], out=tmp_path / "compared")
    assert "the env reads prices.csv. Training, or the choice of" in compared.summary["Score"]
    file.write_text("100\n200\n")
    with pytest.raises(InputError, match=r"prices\.csv: changed since the run began"):
        runs.resume(train_on.run, steps=128)
    assert runs.evaluate(train_on.run).result["mean_return"] >= 800
    assert "other data" in caplog.text
    file.write_text("1\n2\n")
    assert runs.resume(train_on.run, steps=128).result["steps"] == 128


def test_a_configs_paths_are_relative_to_it(train_on, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub/plain").mkdir(parents=True)
    Path("prices.csv").write_text("1\n1\n")
    Path("sub/prices.csv").write_text("5\n5\n")
    Path("sub/a.yaml").write_text("env: Own-v0\nenv_kwargs: {path: prices.csv, mode: plain}")
    train_on.register(Replay)
    assert runs.train(BRIEF | {"algo": "a2c"}, config="sub/a.yaml", out="a")[0]["mean_return"] == 40
    assert "mode: plain" in Path("a/config.yaml").read_text()


def test_secrets_stay_out_of_what_is_shared(monkeypatch, tmp_path):
    secrets = {"api_key": "sesame", "db": {"url": "postgresql://me:sesame@host/db"}}
    secrets |= {"feeds": ["https://host/a?token=sesame&b=1"], "tokenizer": "plain"}
    train = Runner(monkeypatch, tmp_path)
    result = train(Replay, {"env_kwargs": secrets}).result
    runs.compare([train.run], out=tmp_path / "out")
    shared = [train.run / "report.html", train.run / "evaluation.json", *tmp_path.glob("out/*")]
    assert "sesame" not in json.dumps(result) + "".join(each.read_text() for each in shared)
    assert "tokenizer: plain" in shared[0].read_text()
