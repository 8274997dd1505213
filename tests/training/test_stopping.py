"""Signals, the hint to resume, and a stop while the report is written."""

import os
import shlex
import signal
from pathlib import Path

import pytest
from unruly_env import UNRULY

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training import signals
from rlsuite.training.report import run_report
from rlsuite.training.store.run_folder import RunFolder

pytestmark = pytest.mark.usefixtures("quick_runs")
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture(autouse=True)
def _as_in_a_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if os.name != "posix":
        yield
        return
    before = signal.signal(signal.SIGHUP, lambda *_: pytest.fail("SIGHUP was not handled"))
    yield
    signal.signal(signal.SIGHUP, before)


def signalled(*names):
    return UNRULY | {"env_kwargs": {"signals": names}}


@posix_only
@pytest.mark.parametrize("names", [["SIGHUP"] * 2, ["SIGHUP", "SIGTERM"], ["SIGINT", "SIGHUP"]])
def test_a_hang_up_saves_whatever_comes_with_it(names):
    def send(steps, *_):
        if steps == 5:
            for name in names:
                signal.raise_signal(getattr(signal, name))

    with pytest.raises(signals.Interrupted):
        runs.train(UNRULY | {"algo": "a2c"}, out="run", progress=send)
    with runs.load("run", checkpoint="latest", allow_import=["unruly_env"]) as run:
        assert run.learner.steps == 10


@posix_only
def test_a_second_ctrl_c_stops_at_once():
    with pytest.raises(KeyboardInterrupt, match=r"^Stopped\. To go on: rlsuite resume run "):
        runs.train(signalled("SIGINT", "SIGINT"), out="run")


@posix_only
def test_a_run_under_nohup_goes_on():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert runs.train(signalled("SIGHUP"), out="run").result["steps"] == 200
    assert Path("signalled").exists()


def test_a_system_with_no_sighup_still_saves(monkeypatch):
    monkeypatch.setattr(signals, "_HANG_UP", None)
    with pytest.raises(signals.Interrupted):
        runs.train(UNRULY, out="run", progress=lambda *_: signal.raise_signal(signal.SIGINT))


@posix_only
@pytest.mark.parametrize(
    ("settings", "out", "words"),
    [
        ({}, "Ann's run $1", ["Ann's run $1", "--allow-import", "unruly_env"]),
        ({"env": "Unruly-v0"}, "-run", ["./-run", "--allow-import", "unruly_env"]),
        ({"env": "FrozenLake-v1"}, "run", ["run"]),
        (
            {"env": "FrozenLake-v1", "wrappers": ["unruly_env.Passing"]},
            "run",
            ["run", "--allow-import", "unruly_env"],
        ),
    ],
)
def test_the_hint_is_a_whole_command(settings, out, words):
    with pytest.raises(signals.Interrupted) as caught:
        runs.train(
            UNRULY | settings, out=out, progress=lambda *_: signal.raise_signal(signal.SIGINT)
        )
    assert shlex.split(str(caught.value).partition(": ")[2]) == ["rlsuite", "resume", *words]


@pytest.mark.parametrize(
    ("error", "is_finished"), [(KeyboardInterrupt, False), (OSError, False), (KeyError, True)]
)
def test_a_shorter_runs_report_is_never_left_on_a_longer_one(monkeypatch, error, is_finished):
    def write(run, _, outcome, *__):
        (run.path / "report.html").write_text(str(outcome.result["steps"]))

    def fail(*_):
        raise error

    settings = UNRULY | {"env": "Unruly-v0"}
    monkeypatch.setattr(run_report, "write_report", write)
    runs.train(settings, out="run")
    monkeypatch.setattr(run_report, "write_report", fail)
    with pytest.raises(error):
        runs.resume("run", steps=300)
    assert not Path("run/report.html").exists()
    assert RunFolder(Path("run")).has_reached(300) == is_finished
    monkeypatch.setattr(run_report, "write_report", write)
    runs.resume("run")
    assert Path("run/report.html").read_text() == "300"


def test_an_envs_oserror_is_not_taken_for_the_disks():
    with pytest.raises(ConnectionError) as caught:
        runs.train(UNRULY | {"env_kwargs": {"error": "ConnectionError"}}, out="run")
    assert caught.traceback[-1].name == "step"


def test_only_rlsuites_own_litter_is_cleared_away():
    runs.train(UNRULY | {"env": "Unruly-v0"}, out="run")
    mine = ["checkpoints/.tmp-notes", "checkpoints/upload.partial", "evaluation.json.partial"]
    litter = ["checkpoints/.tmpA1b2C3", "checkpoints/latest.safetensors.partial"]
    for name in mine + litter:
        Path("run", name).write_text("text")
    runs.resume("run", steps=300)
    assert [name for name in mine + litter if Path("run", name).exists()] == mine
    with pytest.raises(InputError, match="expected best or latest, not 'previous'"):
        runs.evaluate("run", checkpoint="previous")


def test_an_interrupt_that_numba_has_wrapped_is_still_a_stop():
    with pytest.raises(KeyboardInterrupt, match=r"Stopped\. Go on"), signals.interrupting("Go on"):
        raise SystemError from KeyboardInterrupt()
    with pytest.raises(SystemError), signals.interrupting("Go on"):
        raise SystemError from ValueError()
