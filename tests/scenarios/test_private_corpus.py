import json

import pytest
from forked_workers import fork_workers
from toy_envs import TINY_DIALOGUE

from rlsuite.scenarios import runs
from rlsuite.training.config import merge
from rlsuite.tuning.studies import tune

CORPUS = [[f"Quentin, is it room {number}?", "Ask Quentin."] for number in range(20)]
QUICK = {"steps": 60, "evaluation": {"times": 1, "episodes": 1, "final_episodes": 2}}
SETTINGS = merge(TINY_DIALOGUE, QUICK, {"env_kwargs": {"corpus": CORPUS}})


def test_dialogues_written_in_a_config_reach_no_report(tmp_path, one_layer):
    result = runs.train(SETTINGS, out=tmp_path / "run").result
    assert "Quentin" in (tmp_path / "run/private-conversations.html").read_text()
    assert "Quentin" not in (tmp_path / "run/report.html").read_text() + json.dumps(result)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    own = {"evaluation": {"times": 2, "episodes": 2}, "study": {"finalists": 1, "retest_seeds": 2}}
    with pytest.MonkeyPatch.context() as patch:
        fork_workers(patch.setattr, ["one_layer"])
        return folder, tune(settings=merge(SETTINGS, own), out=folder, trials=2, workers=1).result


def test_the_dialogue_agent_can_be_tuned(study):
    _, result = study
    assert result["complete"] == 2
    assert result["retest_return_ci"][0] < result["retest_return"], "each seed trains another model"


def test_its_dialogues_reach_no_report_of_the_study(study):
    folder, result = study
    assert "Quentin" not in (folder / "report.html").read_text() + json.dumps(result)
