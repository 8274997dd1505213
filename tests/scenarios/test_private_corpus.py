import json

from toy_envs import TINY_DIALOGUE

from rlsuite.scenarios import runs
from rlsuite.training.config import merge
from rlsuite.tuning.studies import tune

CORPUS = [[f"Quentin, is it room {number}?", "Ask Quentin."] for number in range(4)]
QUICK = {"steps": 60, "evaluation": {"times": 1, "episodes": 1, "final_episodes": 2}}
SETTINGS = merge(TINY_DIALOGUE, QUICK, {"env_kwargs": {"corpus": CORPUS}})


def test_dialogues_written_in_a_config_reach_no_report(tmp_path):
    result = runs.train(SETTINGS, out=tmp_path / "run").result
    assert "Quentin" in (tmp_path / "run/private-conversations.html").read_text()
    assert "Quentin" not in (tmp_path / "run/report.html").read_text() + json.dumps(result)


def test_nor_do_they_reach_a_studys(tmp_path):
    study = {"study": {"finalists": 1, "retest_seeds": 2}}
    result = tune(settings=merge(SETTINGS, study), out=tmp_path, trials=2, workers=1).result
    assert "Quentin" not in (tmp_path / "report.html").read_text() + json.dumps(result)
