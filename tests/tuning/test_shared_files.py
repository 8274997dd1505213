"""What people share names none of this machine's folders."""

import shutil
from pathlib import Path

import pytest
from unruly_env import UNRULY

from rlsuite.scenarios import runs
from rlsuite.training.report.sharing import without_folders
from rlsuite.tuning.studies import tune


def assert_names_no_folder(folder, private, names):
    for name in names:
        assert private.name not in (folder / name).read_text(encoding="utf-8"), name


@pytest.fixture
def private(tmp_path):
    (folder := tmp_path / "ann-lee at home").mkdir()
    return folder


def test_a_runs_files(private):
    runs.train(UNRULY | {"env_kwargs": {"data": private / "prices.csv"}}, out=private / "run")
    names = ["report.html", "evaluation.json", "metrics.csv", "run.json"]
    assert_names_no_folder(private / "run", private, names)
    assert "data: …/prices.csv" in (private / "run/report.html").read_text(encoding="utf-8")


def test_a_studys_files_which_still_work_when_moved(private, tmp_path, warm_workers):
    (private / "map.txt").write_text("S.G")
    settings = UNRULY | {"env": "rlsuite/Gridworld-v0"}
    settings["env_kwargs"] = {"layout": private / "map.txt"}
    settings["study"] = {"finalists": 1, "retest_seeds": 2, "minimize_time": True}
    result = tune(settings=settings, out=private / "study", trials=2, workers=1).result
    assert Path(result["best_config"]) == private / "study/best.yaml"
    front = Path(result["front"][0]["config"]).relative_to(private / "study")
    names = ["report.html", "result.json", "study.json", "best.yaml", front]
    assert_names_no_folder(private / "study", private, names)
    moved = Path(shutil.move(private, tmp_path / "moved"))
    runs.train(config=moved / "study" / front, out=tmp_path / "run")
    assert (tmp_path / "run/inputs/map.txt").read_text() == "S.G"


def test_every_spelling_of_an_absolute_path_is_cut():
    paths = ["/home/a b/x.csv", r"C:\Users\a\x.csv", r"\\host\a\b\x.csv", "sqlite:////a/x.csv"]
    others = ["rlsuite/Go-v0", "data/x.csv", "S.G", 3, None]
    assert without_folders({"key": paths + others}) == {"key": ["…/x.csv"] * 4 + others}
