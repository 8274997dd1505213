"""The manual's examples run."""

import re
import shlex
import sys
from pathlib import Path

import onnxruntime
import pytest
import typer
from toy_envs import small_talk

from rlsuite.agents.registry import algorithms
from rlsuite.apps.main import app
from rlsuite.core.documents import read_mapping
from rlsuite.envs.bidding.env import BiddingEnv
from rlsuite.envs.dialogue import chats
from rlsuite.envs.dialogue.corpus import load_corpus
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.scenarios import runs
from rlsuite.tuning.options import Options
from rlsuite.tuning.plan import Plan, new_record

DOCS = Path(__file__).parents[1] / "docs"
PAGES = ["../README", *sorted(each.stem for each in DOCS.glob("*.md"))]
OWN = "your-own"
WITH_FILES = (OWN, "extending", "compiled-envs")
"""Their examples are files to save, and have tests of their own."""


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)


class ShortRetest(Options):
    finalists: int = 1
    retest_seeds: int = 2


@pytest.mark.parametrize(
    "page", [each for each in PAGES if blocks(each, "python") and each not in WITH_FILES]
)
def test_python_examples(page, tmp_path, monkeypatch, warm_workers, brief_evaluation, no_reports):
    monkeypatch.setattr("rlsuite.agents.bidding.baselines.TUNING_AUCTIONS", 500)
    monkeypatch.setattr("rlsuite.tuning.studies.Options", ShortRetest)
    monkeypatch.setattr(chats, "load_corpus", lambda _: load_corpus(small_talk(60)))
    monkeypatch.chdir(tmp_path)
    for code in blocks(page, "python"):
        exec(code, {})


def commands(page):
    """Each with its optional parts given, and a value for each placeholder."""
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    text = re.sub(r"(?<= )[GNT](?=\])|\|\w+", lambda found: "" if "|" in found[0] else "2", text)
    lines = (shlex.split(line, comments=True) for line in re.sub(r"[][]", "", text).splitlines())
    return [words[1:] for words in lines if words and words[0].endswith("rlsuite")]


@pytest.mark.parametrize("page", [each for each in PAGES if commands(each)])
def test_every_command_is_one_that_the_program_takes(page):
    for words in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command, words = command.commands[words[0]], words[1:]
        assert not command.make_context("rlsuite", words).args


def test_a_users_own_env_is_trained_tuned_compared_and_exported(
    tmp_path, monkeypatch, capsys, warm_workers, no_reports
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "packing", raising=False)
    Path("packing.py").write_text(blocks(OWN, "python")[0])
    Path("packing.yaml").write_text(blocks(OWN, "yaml")[0])
    brief = "--steps 1024 --set evaluation.times=1"
    brief += " --set evaluation.episodes=9 --set evaluation.final_episodes=9"
    more = {"train": brief, "tune": f"{brief} --set study.finalists=1 --set study.retest_seeds=2"}
    for words in commands(OWN):
        app([*words, *more.get(words[0], "").split()], standalone_mode=False)
    assert "IQM" in capsys.readouterr().out
    inputs = {each.name for each in onnxruntime.InferenceSession("packing.onnx").get_inputs()}
    assert inputs == {"observation_goods", "observation_room", "action_masks"}


def test_every_link_leads_to_a_page_and_a_heading():
    for page in (DOCS / f"{each}.md" for each in PAGES):
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", h.replace(" ", "-")) for h in headings]


def test_yaml_examples(tmp_path):
    for page in ("gridworld", "bidding", "runs"):
        (tmp_path / f"{page}.yaml").write_text(blocks(page, "yaml")[0])
    assert GridworldEnv(tmp_path / "gridworld.yaml").action_space.n == 8
    assert BiddingEnv(market=tmp_path / "bidding.yaml").auction_source.segment_names == (
        "news",
        "shop",
    )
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
    assert set(re.findall(r"--algo ([\w-]+)", page)) <= algorithms().keys()
