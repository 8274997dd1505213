"""The manual's examples run."""

import re
from pathlib import Path

import pytest

from rlsuite.agents.registry import ALGORITHMS
from rlsuite.envs.bidding.env import BiddingEnv
from rlsuite.envs.documents import read_mapping
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.scenarios import runs
from rlsuite.tuning.options import Options
from rlsuite.tuning.plan import Plan, new_record

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["agents", "bidding", "classical", "dialogue", "envs", "gridworld", "runs", "tuning"]
)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert blocks(page, "python")
    for code in blocks(page, "python"):
        exec(code, {})


def test_yaml_examples(tmp_path):
    for page in ("gridworld", "bidding", "runs"):
        (tmp_path / f"{page}.yaml").write_text(blocks(page, "yaml")[0])
    assert GridworldEnv(tmp_path / "gridworld.yaml").action_space.n == 8
    assert BiddingEnv(market=tmp_path / "bidding.yaml").venue.segment_names == ("news", "shop")
    settings = {"steps": 10, "evaluation": {"times": 1, "episodes": 1, "final_episodes": 2}}
    assert (
        runs.train(settings, config=tmp_path / "runs.yaml", out=tmp_path / "run").result["algo"]
        == "td3"
    )


def test_the_search_example_gives_a_possible_trial(tmp_path):
    (file := tmp_path / "my.yaml").write_text(blocks("tuning", "yaml")[0])
    document = read_mapping(file)
    plan = Plan(new_record({}, file, document["search"], Options(**document["study"]), ()))
    plan.check(params := plan.space.current_params())
    assert plan.config(params).hyperparameters == plan.base.hyperparameters


def test_each_equation_names_a_function_and_an_algorithm_that_exist():
    page = (DOCS / "classical.md").read_text()
    places = re.findall(r"\| `(\S+\.py)`: `(\w+)` \|", page)
    assert len(places) == 16
    for file, function in places:
        assert f"def {function}(" in (DOCS.parent / "agents" / file).read_text()
    assert set(re.findall(r"--algo ([\w-]+)", page)) <= ALGORITHMS.keys()
