"""A full disk, damaged checkpoints, and two processes in one folder."""

import errno
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from forked_workers import warm
from learner_cases import crash_at, end_of, load_tree, quicken, settings_of

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training import pipeline
from rlsuite.training.config import Config
from rlsuite.training.report import run_report
from rlsuite.training.report.run_report import write_report
from rlsuite.training.store import run_folder, storage

pytestmark = pytest.mark.usefixtures("quick_runs", "one_layer")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
SETTINGS = settings_of("dqn")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    with pytest.MonkeyPatch.context() as patch:
        quicken(patch.setattr)
        runs.train(SETTINGS, out=folder)
    return end_of(folder)


@posix_only
@pytest.mark.parametrize("room", [200, 9000, 60_000])
def test_writes_that_the_system_refuses_lose_nothing(tmp_path, unbroken, room):
    """No file may grow past `room`, which stops the log, the events or a checkpoint midway."""
    import resource

    with pytest.raises(SystemExit):
        runs.train(SETTINGS, out=tmp_path, progress=crash_at(170))
    before, limits = end_of(tmp_path)[0], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*checkpoint is safe.*rlsuite resume"):
            runs.resume(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_equal(end_of(tmp_path)[0], before)
    assert not list(tmp_path.glob("checkpoints/.*")) + list(tmp_path.rglob("*.partial"))
    runs.resume(tmp_path)
    np.testing.assert_equal(end_of(tmp_path), unbroken)


def test_a_disk_that_fills_at_any_write_loses_nothing(tmp_path, unbroken, monkeypatch):
    for good_writes in range(30):
        allowance = iter(range(good_writes))

        def fsync(_, allowance=allowance):
            if next(allowance, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        folder = tmp_path / str(good_writes)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            try:
                runs.train(SETTINGS, out=folder)
                break
            except OSError as error:
                failure = error
        assert "No space left" in str(failure)
        if (folder / "run.json").exists():
            runs.resume(folder)
        else:
            with pytest.raises(InputError, match="stopped before it began"):
                runs.resume(folder)
            runs.train(SETTINGS, out=folder)
        np.testing.assert_equal(end_of(folder), unbroken)
    assert 8 < good_writes < 29


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-5000] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
@pytest.mark.parametrize(
    "lost", [["latest"], ["latest", "previous"], ["latest", "previous", "best"]]
)
def test_a_damaged_checkpoint_costs_only_time(tmp_path, unbroken, caplog, damage, lost):
    with pytest.raises(SystemExit):
        runs.train(SETTINGS, out=tmp_path, progress=crash_at(400))
    for name in lost:
        damage(tmp_path / f"checkpoints/{name}.safetensors")
    kept = (tmp_path / f"checkpoints/{name}.safetensors" for name in {"previous", "best"} - {*lost})
    newest = max((load_tree(file)["learner"]["steps"] for file in kept), default=0)
    steps = []
    runs.resume(tmp_path, progress=lambda done, *_: steps.append(done))
    np.testing.assert_equal(end_of(tmp_path), unbroken)
    assert steps[0] == newest
    assert newest >= 240 or len(lost) > 1
    assert ("latest.safetensors was damaged" in caplog.text) == (damage is not Path.unlink)


def test_a_finished_run_that_loses_its_best_reports_its_last(tmp_path):
    runs.train(SETTINGS, out=tmp_path)
    truncate(tmp_path / "checkpoints/best.safetensors")
    with pytest.raises(InputError, match="`rlsuite resume` can mend"):
        runs.evaluate(tmp_path)
    assert runs.resume(tmp_path).result["checkpoint_steps"] == 480
    assert (tmp_path / "checkpoints/best.damaged").exists()


def test_of_many_that_race_for_one_folder_exactly_one_gets_it(tmp_path):
    def create(seed, folder):
        try:
            return pipeline.create(Config(env="CartPole-v1", seed=seed), folder)
        except InputError:
            return None

    for folder in (tmp_path / str(each) for each in range(10)):
        with ThreadPoolExecutor(6) as pool:
            (winner,) = filter(None, pool.map(create, range(6), [folder] * 6))
        assert run_folder.RunFolder(folder).config.seed == winner.config.seed


def test_a_second_process_is_turned_away_and_the_first_goes_on(tmp_path, unbroken):
    answers = []

    def intrude(steps, *_):
        if steps > 100 and not answers:
            command = [warm("rlsuite"), "resume", tmp_path]
            answers.append(subprocess.run(command, capture_output=True, text=True))

    runs.train(SETTINGS, out=tmp_path, progress=intrude)
    assert answers[0].returncode == 2
    assert "another process is working on this run" in answers[0].stderr
    np.testing.assert_equal(end_of(tmp_path), unbroken)


def test_a_folder_of_the_users_own_is_never_taken_for_a_stopped_run(tmp_path):
    storage.write_text(tmp_path / "config.yaml", "mine")
    (tmp_path / ".lock").touch()
    with pytest.raises(InputError, match="never overwritten"):
        runs.train(SETTINGS, out=tmp_path)
    assert (tmp_path / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize("case", ["bidding", "go", "pomdp", "dialogue"])
def test_a_run_that_lost_only_its_report_writes_it_again(tmp_path, monkeypatch, case):
    first = runs.train(settings_of(case, {"steps": 160}), out=tmp_path).result
    monkeypatch.setattr(run_report, "write_report", write_report)
    assert runs.resume(tmp_path).result["mean_return"] == first["mean_return"]
    assert "Learning curve" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("case", ["ppo", "td3"])
def test_a_kill_between_the_last_two_checkpoints_changes_nothing(tmp_path, case):
    """The best is written first, so resuming writes the latest from it with no further update."""
    runs.train(settings_of(case), out=tmp_path)
    latest = tmp_path / "checkpoints/latest.safetensors"
    expected = load_tree(latest)["learner"]
    latest.replace(latest.with_stem("best"))
    (tmp_path / "evaluation.json").unlink()
    runs.resume(tmp_path)
    np.testing.assert_equal(load_tree(latest)["learner"], expected)


def test_a_best_checkpoint_that_is_newer_than_the_latest_is_where_it_goes_on(tmp_path):
    settings, latest = settings_of("alphazero"), tmp_path / "checkpoints/latest.safetensors"
    with pytest.raises(SystemExit):
        runs.train(settings, out=tmp_path, progress=crash_at(130))
    older, steps = latest.read_bytes(), []
    with pytest.raises(SystemExit):
        runs.resume(tmp_path, progress=crash_at(260))
    latest.write_bytes(older)
    runs.resume(tmp_path, progress=lambda done, *_: steps.append(done))
    assert steps[0] == 256
