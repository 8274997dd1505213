"""Algorithms and scenarios from outside the package, beginning with the manual's examples."""

import json
import re
import shlex
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from learner_cases import GRID, QUICK, ROLLOUTS
from stable_baselines3 import A2C

from rlsuite.agents.graphs import Graph
from rlsuite.agents.learner import Learner
from rlsuite.agents.sb3 import added_state
from rlsuite.apps.main import app
from rlsuite.core import references
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.checks import check_learner
from rlsuite.training.config import merge
from rlsuite.training.resolution import resolve_config
from rlsuite.training.scenario import Scenario, Yardstick
from rlsuite.tuning import batches, studies

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
ANNEALED, CEM, CHECK, SHOP = re.findall("```python\n(.*?)```", PAGE, re.DOTALL)
(CEM_CONFIG,) = re.findall("```yaml\n(.*?)```", PAGE, re.DOTALL)
VARIANT_COMMANDS, CEM_COMMANDS, SHOP_COMMANDS = re.findall("```sh\n(.*?)```", PAGE, re.DOTALL)
COORDINATES = merge(GRID, QUICK, {"env_kwargs": {"observation": "coordinates"}})
NOT_A_NUMBER = """def value_of(self, episodes):
        return np.nan

    def references(self, learner, score):"""
OURS = merge(COORDINATES, {"algo": "cem.py:CrossEntropy"})

pytestmark = pytest.mark.usefixtures("quick_runs", "brief_evaluation")


def forget():
    """As in a new process."""
    for name in ("annealed", "cem", "shop"):
        sys.modules.pop(name, None)
    gym.registry.pop("Shop-v0", None)
    references._passed.clear()


@pytest.fixture(autouse=True)
def _in_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    files = {"annealed.py": ANNEALED, "cem.py": CEM, "shop.py": SHOP, "cem.yaml": CEM_CONFIG}
    for name, text in files.items():
        Path(name).write_text(text)
    yield
    forget()


@pytest.fixture
def command(capsys):
    def run(line):
        forget()
        capsys.readouterr()
        app([*shlex.split(line)[1:], "--json"], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return run


def test_the_examples_are_short():
    assert len(CEM.splitlines()) < 80
    assert len(SHOP.splitlines()) < 60


def test_a_new_algorithm_learns_resumes_exports_and_tunes(command, warm_workers):
    train, resume, export, tune = CEM_COMMANDS.splitlines()
    assert command(train)["mean_return"] > 400
    assert command(resume)["steps"] >= 80_000
    command(export)
    seen = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    (exported,) = onnxruntime.InferenceSession("cem.onnx").run(None, {"observation": seen})
    np.testing.assert_equal(exported, runs.load_policy("cem").predict(seen)[0])
    assert set(exported) == {0, 1}
    brief = "--steps 1000 --set evaluation.times=1 --set evaluation.final_episodes=2"
    study = command(f"{tune} {brief} --set study.retest_seeds=2 --set study.finalists=1")
    assert study["trials"] == 3
    forget()
    best = resolve_config({}, Path(study["best_config"]), ["cem"])
    assert best.algo == "cem.py:CrossEntropy"


def test_a_variant_takes_its_parents_settings_and_is_ranked_beside_it(command, warm_workers):
    methods = command(f"{VARIANT_COMMANDS} --steps 512 --set evaluation.times=1")["methods"]
    assert {each["method"]: each["seeds"] for each in methods} == {
        "ppo": [0, 1],
        "annealed.Annealed": [0, 1],
    }
    with runs.load("variants/annealed.Annealed-0", checkpoint="latest") as run:
        assert run.learner.model.n_steps == 32
        assert run.learner.model.bonus == pytest.approx(0.05 * 0.99**2)
    assert runs.export("variants/annealed.Annealed-0")[0].suffix == ".zip"


def test_a_scenario_gives_its_yardstick_and_compares_without_an_import(command):
    result = command(f"{SHOP_COMMANDS} --set evaluation.final_episodes=200")
    # The rule begins each day with four items, so a month is 30 times one day's expectation.
    demand = np.arange(4)
    chances = np.exp(-4) * 4.0**demand / [1, 1, 2, 6]
    left_over = chances @ (4 - demand)
    month = 30 * (2 * (4 - left_over) - 0.3 * left_over)
    assert result["rule"] == pytest.approx(month, abs=4)  # the standard error is 1
    assert result["gain"] == pytest.approx(result["mean_return"] - result["rule"])
    assert result["gain_ci"][0] > 0
    assert command("rlsuite compare shop")["score"] == "Profit in a month"
    assert "shop" not in sys.modules


def test_the_manuals_check_passes():
    sys.path.append("")
    exec(CHECK, {})
    check_learner("annealed.py:Annealed", merge(GRID, QUICK, ROLLOUTS))


@pytest.mark.parametrize(
    ("line", "in_its_place", "fault"),
    [
        ('self.random.bit_generator.state = state["random"]', "pass", "A resumed run differs"),
        ('self.steps = state["steps"]', "pass", "did not restore `steps`"),
        ("between_updates()", "pass", "did not call back"),
        ('self.mean = state["mean"]', "pass", "Once loaded, it acts differently"),
        ("return (observations @", "return (self.random.random() * observations @", "changes its"),
        (".argmax(dim=1)", ".argmin(dim=1)", "graph does not act"),
    ],
)
def test_the_check_finds_each_fault(line, in_its_place, fault):
    assert line in CEM
    Path("cem.py").write_text(CEM.replace(line, in_its_place))
    with pytest.raises(AssertionError, match=fault):
        check_learner("cem.py:CrossEntropy", COORDINATES)


@pytest.mark.parametrize(
    ("file", "line", "in_its_place", "message"),
    [
        ("cem.py", "while self.steps < total_steps:", "if False:", "returned at step 0"),
        ("cem.py", ".argmax(axis=1), None", ".argmax(axis=1)", "must return two things"),
        ("cem.py", '"mean": self.mean', '"mean": torch.zeros(1)', "Tensor at learner/mean"),
        ("cem.py", '("discrete",)', '("continuous",)', "does not fit this env's action space"),
        ("shop.py", "def references", "def measure", "both `measure` and `score`"),
        ("shop.py", 'measure_name = "Profit in a month"', "value_of = len", "`measure_name`"),
        ("shop.py", "return Presenter(", "return dict(", "must return a Presenter"),
        ("shop.py", '{"rule"', '{"mean_return"', "cannot be called 'mean_return'"),
        ("shop.py", "def references(self, learner, score):", NOT_A_NUMBER, "was NaN"),
    ],
)
def test_a_fault_in_the_users_class_gets_a_sentence(file, line, in_its_place, message):
    assert line in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(line, in_its_place))
    own = {"env": "shop:Shop-v0", "scenario": "shop.py:ShopScenario", "algo": OURS["algo"]}
    with pytest.raises(InputError, match=message):
        runs.train(QUICK | own, out="run")


class Pushing(Learner):
    """Its one action lies far outside Pendulum's bounds, and its graph ignores `greedy`."""

    can_sample = True

    def learn(self, total_steps, between_updates):
        self.steps = total_steps

    def predict(self, observations, **options):
        return np.full((len(observations), 1), 9.0), None

    def get_state(self):
        return {"steps": self.steps}

    def set_state(self, state, env_restored):
        self.steps = state["steps"]

    def graph(self, greedy):
        return Graph(lambda observations: {"action": 0 * observations[:, :1] + 9})


def test_an_export_of_a_users_graph_acts_as_the_run_did_or_is_refused():
    for mode in ("greedy", "sampled"):
        own = {"env": "Pendulum-v1", "algo": Pushing, "evaluation": {"mode": mode}}
        runs.train(merge(QUICK, own), out=mode)
    session = onnxruntime.InferenceSession(runs.export("greedy")[0])
    assert session.run(None, {"observation": np.zeros((1, 3), np.float32)})[0] == 2
    with pytest.raises(InputError, match="needs the input `noise`"):
        runs.export("sampled")


class Curious(A2C):
    """It has a default of its own, an argument that is no data, and state of every kind."""

    def __init__(self, policy, env, activation=torch.nn.Tanh, **kwargs):
        kwargs.setdefault("n_steps", 7)
        super().__init__(policy, env, **kwargs)
        self.guess = torch.nn.Sequential(torch.nn.Linear(1, 1), activation())
        self.offset = torch.zeros(1, requires_grad=True)
        self.guess_optimizer = torch.optim.Adam([*self.guess.parameters(), self.offset], 0.1)
        self.random = np.random.default_rng(0)
        self.visits = np.zeros(3)

    def train(self):
        self.ent_coef += 0.01
        self.visits[self.random.integers(3)] += 1
        loss = (self.guess(torch.ones(1)) + self.offset - self.visits[0]) ** 2
        self.guess_optimizer.zero_grad()
        loss.backward()
        self.guess_optimizer.step()
        self.rollout_buffer.advantages += loss.item()
        super().train()


def test_a_subclass_keeps_its_own_defaults_and_state(caplog):
    settings = merge(GRID, QUICK, {"shipped": False, "steps": 200})
    check_learner(Curious, settings)
    runs.train(settings | {"algo": Curious}, out="run")
    with runs.load("run", checkpoint="latest") as run:
        assert run.learner.model.n_steps == 7
        assert run.learner.model.visits.sum() == 8
    assert "cannot hold" not in caplog.text


def test_state_that_cannot_be_kept_is_named_unless_the_class_keeps_it(caplog):
    class Counting(A2C):
        def train(self):
            self.seen = getattr(self, "seen", set()) | {self.num_timesteps}

    class Keeping(Counting):
        def get_state(self):
            return {"seen": sorted(getattr(self, "seen", ()))}

        def set_state(self, state):
            self.seen = set(state["seen"])

    settings = merge(GRID, QUICK, {"steps": 40})
    runs.train(settings | {"algo": Keeping}, out="kept")
    assert runs.load("kept", checkpoint="latest").learner.model.seen == {20, 40}
    assert not caplog.text
    runs.train(settings | {"algo": Counting}, out="lost")
    assert "cannot hold Counting.seen" in caplog.text


def test_a_checkpoint_sets_only_what_the_users_class_assigns():
    for kind in (A2C, Curious):
        model = kind("MlpPolicy", "CartPole-v1")
        added_state.restore(model, {"tensorboard_log": {"value": "elsewhere"}})
        assert model.tensorboard_log is None


def test_classes_that_no_worker_could_import_are_sent_to_it(warm_workers):
    class Idle(A2C):
        def train(self):
            pass

    class Shortest(Yardstick):
        measure_name = "Minus the length"

        def value_of(self, episodes):
            return -episodes.lengths.mean()

    class Brief(Scenario):
        yardstick = Shortest

    settings = QUICK | {"env": "CartPole-v1", "scenario": Brief, "steps": 40}
    result = batches.train_many(settings, algos=[Idle], seeds=1, out="batch").result
    assert result["score"] == "Minus the length"
    assert result["methods"][0]["iqm"] <= -8
    assert "Minus the length" in runs.evaluate(result["methods"][0]["runs"][0]).summary


def test_a_file_is_imported_only_with_consent_and_from_the_working_folder():
    Path("mine").mkdir()
    Path("cem.py").rename("mine/cem.py")
    result = runs.train(
        OURS | {"algo": f"{Path('mine/cem.py').absolute()}:CrossEntropy"}, out="run"
    )
    assert result.result["algo"] == "mine/cem.py:CrossEntropy"
    assert result.result["policy_value_method"] == "monte_carlo"
    forget()
    sys.path.pop()
    with pytest.raises(InputError, match="--allow-import cem"):
        runs.evaluate("run")
    assert "cem" not in sys.modules
    assert runs.export("run", allow_import=["cem"]) == [Path("run/model.onnx")]


def test_consent_to_ones_own_file_is_not_consent_to_anothers_of_that_name():
    Path("theirs").mkdir()
    Path("theirs/cem.py").write_text("raise SystemExit")
    Path("theirs/config.yaml").write_text("{env: CartPole-v1, algo: 'theirs/cem.py:CrossEntropy'}")
    with pytest.raises(InputError, match="has the same name as"):
        runs.train(config="theirs/config.yaml", allow_import=["cem"])


def test_a_search_space_cannot_import_a_file(warm_workers):
    Path("study.yaml").write_text("{env: CartPole-v1, search: {algo: ['cem.py:CrossEntropy']}}")
    with pytest.raises(InputError):
        studies.tune("study.yaml", {"steps": 64, "evaluation": {"times": 1}}, trials=2, workers=1)
    assert "cem" not in sys.modules


def test_runs_of_an_edited_algorithm_are_not_seeds_of_one_method():
    runs.train(OURS, out="all/before")
    forget()
    Path("cem.py").write_text(CEM.replace("np.ones_like(self.mean)", "2 + self.mean"))
    runs.train(OURS | {"seed": 1}, out="all/after")
    assert len(runs.compare(["all"]).result["methods"]) == 2


class Unfinished(Learner):
    def learn(self, total_steps, between_updates):
        pass


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algo": "cem.py"}, "name the class too"),
        ({"algo": "cen.py:CrossEntropy"}, "cen.py: no such file"),
        ({"algo": "cem.py:Cross"}, "has no class 'Cross'"),
        ({"algo": "cem.py:Graph"}, "not a subclass of an SB3 algorithm or of Learner"),
        ({"algo": "=cmd.py:X"}, "expected FILE.py:NAME"),
        ({"algo": Unfinished}, "lacks these methods: get_state, predict, set_state"),
        ({"scenario": "shop.py:AgainstTheRule"}, "not a subclass of Scenario"),
        ({"scenario": Scenario, "env": "rlsuite/Bidding-v0"}, "must subclass .*BiddingScenario"),
        ({"scenario": "shop"}, "expected FILE:NAME"),
        ({"normalize": {"observations": True}}, "normalize: .* has no use for it"),
        ({"hyperparameters": {"elite": 1}}, "Did you mean 'elite_share'"),
    ],
)
def test_a_slip_gets_a_sentence(settings, message):
    with pytest.raises(InputError, match=message):
        runs.train(merge(OURS, settings), out="run")
    assert not Path("run").exists()


def test_an_installed_plug_in_is_found_by_name(tmp_path):
    (entry_points,) = re.findall("```toml\n(.*?)```", PAGE, re.DOTALL)
    listed = re.sub(r'project\.entry-points\.|my_package\.|"', "", entry_points)
    Path("mine-1.0.dist-info").mkdir()
    Path("mine-1.0.dist-info/METADATA").write_text("Name: mine\nVersion: 1.0\n")
    Path("mine-1.0.dist-info/entry_points.txt").write_text(listed)
    sys.path.append(str(tmp_path))
    references.registered.cache_clear()
    try:
        result = runs.train({"env": "shop:Shop-v0", "algo": "CEM", "steps": 500}, out="run").result
    finally:
        references.registered.cache_clear()
    assert (result["algo"], result["measure"]) == ("cem", "Profit in a month")
