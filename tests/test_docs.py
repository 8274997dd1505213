"""The manual's examples run."""

import re
from pathlib import Path

import pytest

from rlsuite.envs.bidding.env import BiddingEnv
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.scenarios import runs

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["agents", "bidding", "envs", "gridworld", "runs"])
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
