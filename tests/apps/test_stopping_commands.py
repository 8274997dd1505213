"""A terminal that closes, hints that are pasted, users' errors, and options with no use."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import unruly_env
import yaml
from forked_workers import warm
from typer.testing import CliRunner
from unruly_env import UNRULY

from rlsuite.apps import console, main
from rlsuite.scenarios import runs

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(unruly_env.__file__, tmp_path)


def train_words(**settings):
    Path("my.yaml").write_text(yaml.safe_dump(UNRULY | settings))
    return ["train", "--config", "my.yaml", "--allow-import", "unruly_env", "--out", "my run"]


@posix_only
@pytest.mark.parametrize(
    ("more", "run"), [([], "my run"), (["--seeds", "1", "--workers", "1"], "my run/a2c-0")]
)
def test_closing_the_terminal_saves(more, run):
    """The batch and its worker are fresh interpreters, as a user's are."""
    program = Path(sys.executable).with_name("rlsuite") if more else warm("rlsuite")
    words = train_words(algo="a2c", steps=10**8, env_kwargs={"chatty": True})
    window, terminal = os.openpty()
    with subprocess.Popen(
        [program, *words, *more], preexec_fn=lambda: os.login_tty(terminal)
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while shown.count(b"stepping") < 1000:
                shown += os.read(window, 1000)
            os.close(window)
            assert process.wait(120) == 130
        finally:
            process.kill()
    with runs.load(run, checkpoint="latest", allow_import=["unruly_env"]) as loaded:
        assert loaded.learner.steps > 0


@posix_only
def test_the_hint_works_when_pasted():
    """Nothing but `--allow-import` ties the env's id to the module that registers it."""
    Path("catalogue.py").write_text(
        "import gymnasium\ngymnasium.register('Own-v0', 'unruly_env:Unruly')"
    )
    words = train_words(env="Own-v0", env_kwargs={"signals": ["SIGTERM"]})
    words += ["--allow-import", "catalogue"]
    stopped = subprocess.run([warm("rlsuite"), *words], capture_output=True, text=True)
    assert stopped.returncode == 130, stopped.stderr
    path = {"PATH": f"{warm('rlsuite').parent}{os.pathsep}{os.environ['PATH']}"}
    hint = stopped.stderr.partition("To go on: ")[2]
    subprocess.run(hint, shell=True, env=os.environ | path, check=True, capture_output=True)
    assert Path("my run/report.html").exists()


@pytest.fixture
def run_here(monkeypatch):
    """As the `rlsuite` program does, but in this process."""
    monkeypatch.setattr(console.gc, "set_threshold", lambda _: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["rlsuite", *words])
        monkeypatch.setattr(sys, "stderr", sys.stderr)
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        console.run(main.app)

    return run


def test_an_envs_oserror_is_raised_and_the_disks_is_status_2(run_here, capsys):
    with pytest.raises(FileNotFoundError, match="simulator dropped"):
        run_here(*train_words(env_kwargs={"error": "FileNotFoundError"}))
    with pytest.raises(SystemExit, match="2"):
        run_here(*train_words(), "--out", "my.yaml/run")
    assert "Error: " in capsys.readouterr().err


@pytest.mark.parametrize("error", ["BrokenPipeError", "EOFError"])
def test_an_envs_lost_connection_keeps_its_traceback(error):
    done = CliRunner().invoke(main.app, train_words(env_kwargs={"error": error}))
    assert done.exit_code == 1
    assert "in step" in done.output
    assert error in done.output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train CartPole-v1 --workers 2", "--workers trains"),
        ("pomdp train --workers 2", "--workers trains"),
        ("resume . --workers 2", "--workers is for"),
        ("train CartPole-v1 --seed 4 --seeds 1,2", "a list of seeds"),
        ("train CartPole-v1 --set seed=4 --seeds 1,2", "a list of seeds"),
        ("train CartPole-v1 --seeds=", "expected a count"),
        ("train CartPole-v1 --set study.trials=3", "--set study"),
        ("export run --format native --out model.onnx", "--format native"),
    ],
)
def test_an_option_with_no_use_is_refused(run_here, capsys, command, message):
    with pytest.raises(SystemExit, match="2"):
        run_here(*command.split())
    assert message in capsys.readouterr().err
    assert not Path("runs").exists()
