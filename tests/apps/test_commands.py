import json
import subprocess
import sys
from pathlib import Path

import pytest
from forked_workers import warm
from PIL import Image

ROOT = Path(__file__).parents[2]


def rlsuite(*arguments, cwd=None, status=0, fresh=False):
    """`fresh` is for a test of what the installed program loads. The others run in a fork."""
    program = Path(sys.executable).with_name("rlsuite") if fresh else warm("rlsuite")
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    output = rlsuite("gridworld", "train", cwd=folder).stdout
    return output, next((folder / "runs").iterdir())


def test_the_readmes_command_ends_with_the_route_the_values_and_the_report(first_run):
    output, run = first_run
    assert sum(map(output.count, "←↓→↑")) == 13
    assert "Policy value   0.5133" in output
    assert "Optimal value  0.5133" in output
    assert Path(output.split()[-1]) == run / "report.html"


@pytest.mark.parametrize("command", ["evaluate", "resume"])
def test_json_has_the_fixed_keys_and_the_folder_supplies_no_module(first_run, tmp_path, command):
    (tmp_path / "cv2.py").write_text("raise SystemExit('SB3 tries this import')")
    result = json.loads(rlsuite(command, first_run[1], "--json", cwd=tmp_path, fresh=True).stdout)
    assert result.keys() >= {"run", "steps", "mean_return", "return_ci", "random_value"}
    assert result["policy_value"] == pytest.approx(result["optimal_value"]) == 0.95**13


def test_play_shows_the_episode_to_its_end(first_run, tmp_path):
    frames = rlsuite("play", first_run[1]).stdout.strip().split("\n\n")
    assert len(frames) == 15
    assert "S" not in frames[0]
    assert "G" not in frames[-1]
    rlsuite("play", first_run[1], "--gif", tmp_path / "route.gif")
    with Image.open(tmp_path / "route.gif") as gif:
        assert gif.n_frames == 15


def test_the_script_solves_as_the_command_does(tmp_path):
    (tmp_path / "envs").mkdir()
    (tmp_path / "envs" / "__init__.py").write_text("raise SystemExit('the wrong envs')")
    (tmp_path / "map.txt").write_text("S..G")
    arguments = ["solve", "map.txt", "--gamma", "0.5", "--step-reward", "-1", "--json"]
    script = subprocess.check_output(
        [sys.executable, ROOT / "apps/gridworld.py", *arguments], cwd=tmp_path
    )
    assert json.loads(script) == json.loads(rlsuite("gridworld", *arguments, cwd=tmp_path).stdout)
    assert json.loads(script)["start_value"] == pytest.approx(-1.5)


def test_solve_prints_the_published_table():
    assert (
        "0.7053   0.6553   0.6114   0.3879"
        in rlsuite("gridworld", "solve", "russell-norvig").stdout
    )


def test_a_users_env_trains_from_their_folder_and_its_prints_stay_out_of_the_json(tmp_path):
    source = (ROOT / "tests/support/toy_envs.py").read_text()
    (tmp_path / "mine.py").write_text(source + "print('hello')\n")
    arguments = ["--algo", "a2c", "--steps", 50, "--set", "hyperparameters.learning_rate=1e-3"]
    done = rlsuite("train", "mine:Match-v0", *arguments, "--out", "run", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["steps"] == 50
    assert "hello" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gridworld", "solve", "map.txt"], "map.txt, line 2, column 1: unknown character"),
        (["gridworld", "solve", "\x1b[2Jgone.txt"], "\\x1b[2Jgone.txt: no such file"),
        (["gridworld", "solve", "sutton-barto", "--gamma", "1"], "No finite value"),
        (["gridworld", "solve", "--gamma", "2"], "gamma"),
        (["gridworld", "train", "--algo", "sac"], "action space"),
        (["train"], "Name an env"),
    ],
)
def test_bad_input_exits_with_status_2(tmp_path, arguments, message):
    (tmp_path / "map.txt").write_text("S.\nxG")
    done = rlsuite(*arguments, cwd=tmp_path, status=2)
    assert message in done.stderr
    assert not done.stdout


def test_help_solve_and_compare_load_nothing_heavy(first_run, tmp_path):
    code = f"""
import sys
from rlsuite.apps import main
assert not {{"numpy", "gymnasium"}} & set(sys.modules)
main.gridworld.solve(as_json=True)
main.app(["compare", {str(first_run[1])!r}, "--out", {str(tmp_path)!r}], standalone_mode=False)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_second_process_compiles_nothing(first_run, tmp_path):
    arguments = ["--steps", 20_000, "--set", "evaluation.times=1"]
    done = rlsuite("gridworld", "train", *arguments, cwd=tmp_path, fresh=True)
    assert "Compiling" not in done.stderr


def test_bidding_baselines_on_a_log_with_its_own_column_names(tmp_path):
    rows = "".join(f"{row % 50 == 0},{5 + row * 7 % 40},0.02\n" for row in range(2000))
    (tmp_path / "log.csv").write_text("click,paid,pctr\n" + rows)
    arguments = ["bidding", "baselines", "--log", "log.csv", "--auctions", 100, "--budget", 300]
    assert "no price column" in rlsuite(*arguments, cwd=tmp_path, status=2).stderr
    done = rlsuite(*arguments, "--column", "price=paid", "--json", cwd=tmp_path)
    for totals in json.loads(done.stdout)["bidders"].values():
        assert totals.keys() >= {"impressions", "clicks", "expected_clicks", "cost", "profit"}
        assert 0 < totals["cost"] <= 6 * 300
