import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from forked_workers import fork_workers
from learner_cases import end_of, settings_of
from unruly_env import UNRULY

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training import pipeline
from rlsuite.training.config import Config
from rlsuite.training.store import run_folder
from rlsuite.tuning.batches import resume_many, train_many

pytestmark = pytest.mark.usefixtures("warm_workers")


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_a_batch_that_is_stopped_and_resumed_equals_its_runs_one_by_one(tmp_path, monkeypatch):
    fork_workers(monkeypatch.setattr, ["no_reports", "progress_at_every_update"])
    settings = settings_of("reinforce", {"seed": 3, "evaluation": {"times": 1}})
    folder, sent = tmp_path / "batch", []

    def stop(steps, *_):
        if steps and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))

    with pytest.raises(KeyboardInterrupt, match=f"rlsuite resume {folder} --workers 1$"):
        train_many(
            settings, algos=["REINFORCE", "a2c"], seeds=2, out=folder, workers=1, progress=stop
        )
    assert 0 < end_of(folder / "a2c-3")[0][0]["learner"]["steps"] < settings["steps"]
    assert not (folder / "reinforce-4/checkpoints/latest.safetensors").exists()
    result = resume_many(folder, workers=2).result
    assert {each["method"]: each["seeds"] for each in result["methods"]} == {
        "a2c": [3, 4],
        "reinforce": [3, 4],
    }
    assert result["report"] == str(folder / "report.html")
    runs.train(settings | {"algo": "a2c"}, out=tmp_path / "alone")
    np.testing.assert_equal(end_of(folder / "a2c-3"), end_of(tmp_path / "alone"))


def test_a_bad_config_stops_a_batch_before_it_writes(tmp_path):
    with pytest.raises(InputError, match="td3: does not fit"):
        train_many({"env": "CartPole-v1"}, algos=["ppo", "td3"], out=tmp_path / "batch", workers=1)
    assert not list(tmp_path.iterdir())


def test_a_run_that_fails_leaves_the_others_to_finish(tmp_path):
    for name, error in [("bad", "ConnectionError"), ("good", "")]:
        config = Config(**UNRULY, env_kwargs={"error": error})
        pipeline.create(config, tmp_path / name)
    with pytest.raises(ConnectionError, match="simulator dropped") as caught:
        resume_many(tmp_path, workers=1, allow_import=["unruly_env"])
    trace, failed = caught.value.__notes__
    assert "unruly_env.py" in trace
    assert failed.startswith(str(tmp_path / "bad"))
    assert (tmp_path / "good/report.html").exists()


GRID = UNRULY | {"env": "rlsuite/Gridworld-v0", "env_kwargs": {"layout": "map.txt"}}
FILES = ["report.html", "runs.csv", "comparison.csv", "improvement.csv"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("map.txt").write_text("S.G")
    return tmp_path


def test_a_batch_that_is_stopped_while_it_makes_its_folders_keeps_its_plan(
    home, monkeypatch, no_reports
):
    """The third folder is left half made. `SystemExit` stands for a kill."""
    write_yaml = run_folder.write_yaml

    def write_or_stop(path, document):
        if document["seed"] == 7:
            raise SystemExit
        write_yaml(path, document)

    with monkeypatch.context() as patch:
        patch.setattr(run_folder, "write_yaml", write_or_stop)
        with pytest.raises(SystemExit):
            train_many(GRID | {"seed": 5}, seeds=4, out="batch", workers=1)
    assert str(home) not in Path("batch/batch.json").read_text()
    monkeypatch.chdir("batch")
    (home / "map.txt").write_text("S..G")
    with pytest.raises(InputError, match="changed since the batch began"):
        resume_many(".", workers=1)
    (home / "map.txt").write_text("S.G")
    assert resume_many(".", workers=1).result["methods"][0]["seeds"] == [5, 6, 7, 8]


def test_only_a_batchs_own_comparison_is_replaced(home, monkeypatch, no_reports):
    train_many(GRID, seeds=1, out="batch", workers=1)
    with pytest.raises(InputError, match="100 in all is less than the 200"):
        resume_many("batch", steps=100)

    shutil.copytree("batch", "mine", ignore=lambda *_: ["batch.json"])
    for name in FILES:
        Path("mine", name).write_text("mine")
    assert resume_many("mine").result["report"] == str(home / "runs/comparison-1/report.html")
    assert {Path("mine", name).read_text() for name in FILES} == {"mine"}

    Path("batch/batch.json").unlink()  # as release 0.3.0 left a batch
    Path("batch/runs.csv").write_text('"method","seed","score","run"\n')
    assert resume_many("batch").result["report"] == str(home / "batch/report.html")
    assert "q-learning" in Path("batch/runs.csv").read_text()

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("rlsuite.training.compare.comparison_report.compare", interrupt)
    with pytest.raises(KeyboardInterrupt, match=r"rlsuite resume batch --steps 300$"):
        resume_many("batch", steps=300)
    assert not any(Path("batch", name).exists() for name in FILES)


def test_an_algorithm_that_the_batch_would_leave_out_is_refused():
    with pytest.raises(InputError, match="q-learning is not among"):
        train_many(UNRULY, algos=["sarsa"])
