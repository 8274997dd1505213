"""What pip installs. `scripts/check-install` goes on to run every app from a clean environment."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["agents", "apps", "core", "envs", "networks", "scenarios", "training", "tuning"]


def files_in(folder):
    found = (each for layer in LAYERS for each in (folder / layer).rglob("*") if each.is_file())
    return {each.relative_to(folder) for each in found if "__pycache__" not in each.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """From a git URL, which pip turns into a wheel. The dependencies are this environment's."""
    source, target = (tmp_path_factory.mktemp(each) for each in ("source", "target"))
    for name in (*files_in(ROOT), "pyproject.toml", "README.md"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", target, f"git+{source.as_uri()}"], check=True)
    return target


def test_every_source_file_is_installed_under_one_name(installed):
    assert files_in(installed / "rlsuite") == files_in(ROOT)
    assert not {each.name for each in installed.iterdir()} & {*LAYERS, "tests", "benchmarks"}


def test_it_runs_beside_a_users_envs_with_nowhere_to_cache(installed, tmp_path):
    for folder in [each for each in installed.rglob("*") if each.is_dir()]:
        (folder / "__pycache__").touch()  # which not even root can write into
    (tmp_path / "envs").mkdir()
    (tmp_path / "envs/__init__.py").write_text("raise SystemExit('the wrong envs')")
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    # Without `site`, the checkout's editable install is out of reach.
    path = {"PYTHONPATH": os.pathsep.join([str(installed), sysconfig.get_path("purelib")])}
    command = [sys.executable, "-S", "-m", "rlsuite.apps.main", "pomdp", "solve", "--json"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | nowhere | path)
    assert json.loads(output)["start_value"] == pytest.approx(19.3714, abs=1e-3)
