import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import gymnasium as gym
import optuna
import optuna_dashboard
import psutil
import pytest
import tuned_env
import yaml
from forked_workers import fork_workers, forks_in, warm
from tuned_env import SHORT_RETEST, STUDY

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training import resolution
from rlsuite.training.config import merge
from rlsuite.training.imports import Definitions
from rlsuite.tuning import studies
from rlsuite.tuning.storage import open_store
from rlsuite.tuning.studies import tune
from rlsuite.tuning.trial import Job, run_job

pytestmark = pytest.mark.usefixtures("warm_workers")


def run(out, *changes, **options):
    options = {"trials": 6, "workers": 1, "allow_import": ["tuned_env"]} | options
    return tune(settings=merge(STUDY, *changes), out=out, **options).result


def trials_in(folder):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder}/study.db").trials


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies") / "dial"
    with pytest.MonkeyPatch.context() as patch:
        fork_workers(patch.setattr)
        return folder, run(folder, {"env_kwargs": {"noise": 0.01}}, trials=24, workers=2)


def test_it_finds_the_best_setting_and_measures_the_true_gain(study):
    folder, result = study
    setting = result["best_settings"]["env_kwargs.setting"]
    assert setting == pytest.approx(0.3, abs=0.1)
    assert result["gain"] == pytest.approx(0.36 - (setting - 0.3) ** 2)
    assert result["retest_return"] - result["untuned_return"] == pytest.approx(result["gain"])
    assert result["helped"]
    assert result["trials"] == 24 == result["complete"] + result["pruned"]
    trials = trials_in(folder)
    assert trials[0].params == {"env_kwargs.setting": 0.9}
    pruned = [each for each in trials if each.state.name == "PRUNED"]
    assert len(pruned) == result["pruned"] > 0
    assert all(max(each.intermediate_values) < 10 for each in pruned)


def test_the_best_config_trains_as_it_is(study, tmp_path, no_reports):
    result = runs.train(
        config=study[1]["best_config"], out=tmp_path, allow_import=["tuned_env"]
    ).result
    assert result["mean_return"] == pytest.approx(study[1]["retest_return"], abs=0.05)


def test_the_report_and_the_dashboard_open(study):
    page = Path(study[1]["report"]).read_text()
    assert all(
        f"<h2>{each}</h2>" in page for each in ("History", "Importances", "Slices", "Retest")
    )
    assert page.count("<svg") == 4
    setup_testing_defaults(request := {"PATH_INFO": "/api/studies/1"})
    body = b"".join(optuna_dashboard.wsgi(study[1]["storage"])(request, lambda *_: None))
    assert len(json.loads(body)["trials"]) == 24


def test_running_a_finished_study_again_changes_nothing(study):
    again = run(study[0], {"env_kwargs": {"noise": 0.01}, "n_envs": 1}, trials=24)
    assert again | {"seconds": 0} == study[1] | {"seconds": 0}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"env_kwargs": {"noise": 0.5}}, "env_kwargs.noise was 0.01, and is now 0.5"),
        ({"search": {"env_kwargs.setting": {"high": 2}}}, "setting.high was 1.0, and is now 2.0"),
        ({"search": {"n_steps": [2, 4]}}, "n_steps.choices was not set"),
        ({"study": {"objective": "mean"}}, 'objective was "best", and is now "mean"'),
        ({"algo": "ppo"}, 'algo was "a2c", and is now "ppo"'),
    ],
)
def test_a_different_study_is_refused_by_name(study, change, message):
    with pytest.raises(InputError, match=message):
        run(study[0], {"env_kwargs": {"noise": 0.01}}, change)


def test_other_folders_and_other_storage_are_refused(study, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="something other than a study"):
        run(tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["thesis.txt"]
    with pytest.raises(InputError, match=r"kept in study\.db"):
        run(study[0], storage=f"sqlite:///{tmp_path}/other.db")


def test_a_trial_is_the_run_that_train_makes(tmp_path, no_reports):
    settings = {"env": "CartPole-v1", "steps": 3000, "seed": 5, "evaluation": {"final_episodes": 5}}
    config = resolution.resolve_config(settings)
    score = run_job(Job(config, (5,), Definitions.of(config), test=True), lambda *_: False)
    assert score.mean_return == runs.train(settings, out=tmp_path).result["mean_return"]


def test_several_seeds_are_averaged_and_report_in_turn():
    settings = merge(STUDY, {"env_kwargs": {"noise": 1.0}})
    config, steps = resolution.resolve_config(settings), []

    def value(*seeds):
        return run_job(
            Job(config, seeds, Definitions.of(config)), lambda s, _: steps.append(s)
        ).value

    assert value(1, 2) == pytest.approx((value(1) + value(2)) / 2)
    assert value(1) != value(2)
    assert steps[:8] == [2, 5, 7, 10, 12, 15, 17, 20]


def test_divergence_is_recorded_and_a_useless_search_says_so(tmp_path):
    search = {"search": {"learning_rate": [7e-4, 1e-3, 1e38]}, "env_kwargs": {"setting": 90.0}}
    result = tune(settings=STUDY | SHORT_RETEST | search, out=tmp_path, workers=1).result
    assert (result["trials"], result["diverged"], result["pruned"]) == (3, 1, 0)
    [diverged] = [each for each in trials_in(tmp_path) if each.params["learning_rate"] > 1]
    assert "not finite" in diverged.user_attrs["score"]["cause"]
    assert (result["best_trial"], result["helped"], result["gain"]) == (0, False, 0)
    assert "did not help" in result["verdict"]


def test_a_bug_stops_the_study_with_its_own_error(tmp_path):
    with pytest.raises(ZeroDivisionError, match="the dial fell off") as caught:
        run(tmp_path, {"env_kwargs": {"fault": "bug"}})
    assert "tuned_env.py" in caught.value.__notes__[0]
    assert caught.value.__notes__[1].startswith("Trial 1 (env_kwargs.setting=")
    assert [each.state.name for each in trials_in(tmp_path)] == ["COMPLETE", "RUNNING"]


def test_a_killed_workers_trial_runs_again_but_not_for_ever(tmp_path, no_study_report):
    marker = tmp_path / "killed"
    result = run(
        tmp_path / "once", SHORT_RETEST, {"env_kwargs": {"fault": "crash", "marker": marker}}
    )
    assert marker.exists()
    assert result["trials"] == len(trials_in(tmp_path / "once")) == 6
    with pytest.raises(InputError, match=r"Trial 1 \(env_kwargs.setting=.*died 3 times"):
        run(tmp_path / "always", {"env_kwargs": {"fault": "crash"}})


def test_time_as_an_objective_and_as_a_limit_on_an_env_registered_here(tmp_path):
    gym.register("Local-v0", entry_point=lambda pause=0.01: tuned_env.Dial(pause=pause))
    own = {
        "env": "Local-v0",
        "env_kwargs": {"pause": 0.01},
        "search": {"env_kwargs.pause": [0.01, 0]},
    }
    settings = STUDY | own | {"study": {"minimize_time": True, "retest_seeds": 2}}
    result = tune(settings=settings, out=tmp_path, minutes=1e-6, workers=1).result
    assert result["trials"] == 2
    assert result["best_settings"] == {"env_kwargs.pause": 0}
    assert [Path(each["config"]).name for each in result["front"]] == ["1.yaml"]


def test_a_study_of_one_fixed_episode_does_not_call_it_fresh(study, tmp_path):
    result = run(tmp_path, SHORT_RETEST, trials=2)
    assert (result["fresh_episodes"], study[1]["fresh_episodes"]) == (False, True)
    fixed, seeded = (Path(each["report"]).read_text() for each in (result, study[1]))
    assert "says nothing of new ones" in fixed
    assert "Only the right one uses" not in fixed
    assert "Only the right one uses" in seeded


def test_a_reader_may_hold_the_database_from_the_first_trial_to_the_end(tmp_path, no_study_report):
    readers = []

    def begin_reading(*_):
        if not readers:
            readers.append(sqlite3.connect(tmp_path / "study.db", isolation_level=None))
            readers[0].execute("begin").execute("select * from trials").fetchall()

    assert run(tmp_path, SHORT_RETEST, trials=2, progress=begin_reading)["trials"] == 2
    with closing(readers[0]) as reader:
        assert reader.execute("select count(*) from trials").fetchone() == (0,)


def test_an_older_study_waits_for_its_reader(tmp_path, caplog, monkeypatch):
    with open_store(tmp_path, None):
        pass
    reader = sqlite3.connect(tmp_path / "study.db", isolation_level=None)
    assert reader.execute("pragma journal_mode=delete").fetchone() == ("delete",)
    reader.execute("begin").execute("select * from trials").fetchall()
    monkeypatch.setattr(time, "sleep", lambda _: reader.close())
    with open_store(tmp_path, None) as store:
        optuna.create_study(storage=store.storage)
    assert "Waiting for a program that holds" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": {"minimize_time": True, "pruner": "halving"}}, "cannot prune"),
        ({"search": {"n_steps": {"choices": [2, 4], "log": True}}}, "`log` has no effect"),
    ],
)
def test_a_setting_with_no_use_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, change)
    assert not list(tmp_path.iterdir())


def test_the_users_limits_all_hold_and_replace_shipped_ones():
    own = studies._options(None, {"study": {"trials": 7}}, {"minutes": 3, "trials": None})
    assert (own.trials, own.minutes) == (7, 3)
    shipped = studies._options(studies.shipped_studies()["stock"], {}, {"trials": 500})
    assert (shipped.trials, shipped.minutes) == (500, None)


def finished_count(folder):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{folder}/study.db?mode=ro", uri=True)) as db,
    ):
        return db.execute("select count(*) from trials where state != 'RUNNING'").fetchone()[0]
    return 0


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_signals_lose_no_trial_and_leave_no_process(tmp_path, no_study_report):
    (tmp_path / "dial.yaml").write_text(
        yaml.safe_dump(merge(STUDY, SHORT_RETEST, {"env_kwargs": {"pause": 0.003}}))
    )
    (tmp_path / "tuned_env.py").write_text(Path(tuned_env.__file__).read_text())
    command = [warm("rlsuite"), "tune", "dial.yaml", "--trials", "10"]
    command += ["--workers", "2", "--allow-import", "tuned_env"]
    folder, earlier = tmp_path / "studies/dial", []
    for sent, status, count in [(signal.SIGKILL, -9, 3), (signal.SIGHUP, 130, 6)]:
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and finished_count(folder) < count:
                time.sleep(0.02)
            study_and_workers = forks_in(tmp_path)
            time.sleep(0.06)
            process.send_signal(sent)
        assert (process.returncode, len(study_and_workers)) == (status, 3)
        assert not psutil.wait_procs(study_and_workers, timeout=3)[1]
        earlier += trials_in(folder)
    result = tune(tmp_path / "dial.yaml", out=folder, trials=10, allow_import=["tuned_env"]).result
    trials = trials_in(folder)
    assert result["trials"] == len(trials) == 10
    assert any(not each.state.is_finished() for each in earlier)
    for each in earlier:
        now = trials[each.number]
        assert now == each if each.state.is_finished() else now.params == each.params
