import gc
from pathlib import Path

import forked_workers
import hypothesis
import learner_cases
import own_envs
import pytest
import shortcuts
import torch

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk through all that the libraries have loaded


@pytest.fixture(autouse=True)
def _one_torch_thread():
    torch.set_num_threads(1)


@pytest.fixture
def shared_data():
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.exists():
        pytest.skip("the outside data is not ours to distribute, and is not in ../shared/data")
    return path


@pytest.fixture
def quick_runs(monkeypatch):
    """Runs report their progress at every update, and do without the slow yardsticks and pages."""
    learner_cases.quicken(monkeypatch.setattr)


@pytest.fixture
def train_on(monkeypatch, tmp_path, quick_runs):
    """A function that trains briefly on an env's class. Its `run` is the last run's folder."""
    return own_envs.Runner(monkeypatch, tmp_path)


@pytest.fixture
def one_layer(monkeypatch):
    """The tiny language model has one layer of its four. No other process can open such a run."""
    shortcuts.one_layer(monkeypatch.setattr)


@pytest.fixture
def brief_evaluation(monkeypatch):
    """Where a config leaves the number of episodes open, a quick env plays as few as a slow one."""
    shortcuts.brief_evaluation(monkeypatch.setattr)


@pytest.fixture
def no_reports(monkeypatch):
    """No run draws its page."""
    shortcuts.no_reports(monkeypatch.setattr)


@pytest.fixture
def no_study_report(monkeypatch):
    monkeypatch.setattr("rlsuite.tuning.report.write_report", lambda *_: None)


@pytest.fixture
def warm_workers(monkeypatch, request):
    """A study's or a batch's workers start at once, and take the test's shortcuts too."""
    taken = [name for name in request.fixturenames if hasattr(shortcuts, name)]
    forked_workers.fork_workers(monkeypatch.setattr, taken)
