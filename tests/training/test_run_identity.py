"""Which runs are one problem, and which are seeds of one method."""

import itertools
import json
import runpy
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec, WrapperSpec
from learner_cases import settings_of
from own_envs import probe_briefly

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.compare import comparison
from rlsuite.training.config import merge

pytestmark = pytest.mark.usefixtures("quick_runs")

SHOP = """
from pathlib import Path
import gymnasium as gym

class Shop(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, prize=5.0, data=None, log=None, sizes=(1, 2)):
        self.prize, self.log = prize, log

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        if self.log:
            with open(self.log, "a") as file:
                file.write("sold")
        return 0, 1.0, True, False, {}
"""
BONUS = """
import gymnasium as gym
from stable_baselines3.common.vec_env import VecCheckNan

class Bonus(gym.RewardWrapper):
    def __init__(self, env, times=1.0):
        super().__init__(env)

    def reward(self, reward):
        return reward + 1

class VecBonus(VecCheckNan):
    pass
"""
BRIEF = {"algo": "a2c", "steps": 1, "evaluation": {"times": 1, "episodes": 1, "final_episodes": 2}}


class Project:
    """A user's folder. Each run loads its code afresh, as a new process would."""

    def __init__(self, folder, monkeypatch):
        self.folder, self._patch, self._seeds = folder, monkeypatch, itertools.count()
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.chdir(folder)
        probe_briefly(monkeypatch.setattr)
        self.write("shop.py", SHOP)
        self.write("bonus.py", BONUS)

    def write(self, name, text):
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def forget(self):
        for name in ("shop", "bonus", "prices"):
            sys.modules.pop(name, None)

    def train(self, settings=None, entry_point="shop:Shop", **spec):
        self.forget()
        self._patch.setitem(gym.registry, "Shop-v0", EnvSpec("Shop-v0", entry_point, **spec))
        seed = next(self._seeds)
        own = merge(BRIEF, {"env": "Shop-v0", "seed": seed}, settings or {})
        runs.train(own, out=(out := self.folder / f"runs/{seed}"), allow_import=["bonus"])
        return out

    def methods(self, *paths, same_env=False):
        self.forget()
        found = [comparison.read_run(each) for each in paths]
        methods = comparison.methods_of(found, same_env)
        assert not {"shop", "bonus"} & sys.modules.keys()
        return {each.label: len(each.runs) for each in methods}

    def refuses(self, message, *paths):
        with pytest.raises(InputError, match=f"different problems.*{message}"):
            self.methods(*paths)


@pytest.fixture
def project(tmp_path, monkeypatch):
    yield (made := Project(tmp_path, monkeypatch))
    made.forget()


def edit_result(run, edit):
    file = run / "evaluation.json"
    file.write_text(json.dumps(edit(json.loads(file.read_text()))))
    return run


def as_older(run):
    newer = {"identity", "env_has_masks", "uses_masks", "fresh_episodes", "cut_episodes"}
    newer |= {"measure", "measured", "env_code_changed"}
    return edit_result(run, lambda result: {k: result[k] for k in result.keys() - newer})


@pytest.mark.parametrize("inside", ["", "/2024/prices.csv"])
@pytest.mark.parametrize("registered", [False, True])
def test_data_that_an_argument_names_is_known_by_its_contents(project, inside, registered):
    def train(name, text):
        project.write(name + inside, text)
        arguments = {"data": project.folder / name}
        if registered:
            return project.train(kwargs=arguments)
        return project.train({"env_kwargs": arguments})

    first, moved, changed = train("a", "5"), train("b", "5"), train("a", "360")
    assert project.methods(first, moved) == {"a2c": 2}
    project.refuses("data is a (file|folder) with hash", first, changed)
    assert str(project.folder) not in (first / "evaluation.json").read_text()


@pytest.mark.parametrize(
    "code",
    [
        "PRICES = (Path(__file__).parent / 'data' / 'east.csv').read_text()",
        "Shop.__init__ = lambda self, log=None, site='east': vars(self).update("
        "log=log, prices=Path(f'data/{site}.csv').read_text())",
        "Shop.reset = lambda self, **_: (len([f.read_text() for f in Path('data').iterdir()]), {})",
    ],
    ids=["on import", "by a built name", "in reset"],
)
def test_data_that_the_code_opens_is_part_of_the_problem(project, code):
    project.write("shop.py", SHOP + code)
    project.write("data/east.csv", "5")
    first, second = project.train(), project.train()
    project.write("data/east.csv", "360")
    changed = project.train()
    assert project.methods(first, second) == {"a2c": 2}
    project.refuses("file east.csv .* --same-env", first, changed)
    assert project.methods(first, changed, same_env=True) == {"a2c": 2}


def test_what_the_env_writes_is_not_its_data(project):
    project.write("shop.py", SHOP + "NAMES = 'sales.txt', 'runs', '0', '1', 'evaluation.json'")
    settings = {"env_kwargs": {"log": project.folder / "sales.txt"}}
    trained = [project.train(settings) for _ in range(3)]
    assert project.methods(*trained) == {"a2c": 3}
    assert str(project.folder) not in (trained[0] / "evaluation.json").read_text()


def test_registered_arguments_are_part_of_the_problem(project):
    plain = project.train()
    registered = project.train(kwargs={"prize": 360})
    project.refuses("prize is 5 in .*, and 360", plain, registered)
    assert project.methods(registered, project.train({"env_kwargs": {"prize": 360.0}})) == {
        "a2c": 2
    }
    project.refuses("max_episode_steps", plain, project.train(max_episode_steps=7))
    table = np.arange(2000.0)
    edited = np.where(table == 1000, 0, table)
    first, same, other = (project.train(kwargs={"data": each}) for each in (table, +table, edited))
    assert project.methods(first, same) == {"a2c": 2}
    project.refuses("data is an array", first, other)


def test_arguments_that_an_entry_point_holds_are_part_of_the_problem(project):
    def make(prize):
        return __import__("shop").Shop(prize)

    for bind in (partial(partial, make), lambda prize: lambda: make(prize)):
        first, same, other = (project.train(entry_point=bind(each)) for each in (5, 5.0, 360))
        assert project.methods(first, same) == {"a2c": 2}
        project.refuses("the entry point's", first, other)


@pytest.mark.parametrize(
    ("code", "settings", "spec"),
    [
        ("", {"wrappers": ["bonus.Bonus"]}, {}),
        ("", {"vec_wrappers": ["bonus.VecBonus"]}, {}),
        ("", {}, {"additional_wrappers": (WrapperSpec("Bonus", "bonus:Bonus", {}),)}),
        ("def make(): return __import__('bonus').Bonus(Shop())", {}, {"entry_point": "shop:make"}),
        ("def later(): from prices import table", {}, {}),
    ],
    ids=["wrappers", "vec_wrappers", "registered", "in the entry point", "imported in turn"],
)
def test_code_around_the_env_is_part_of_the_problem(project, code, settings, spec):
    project.write("shop.py", SHOP + code)
    project.write("prices.py", "import bonus")
    trained = []
    for text in (BONUS, BONUS + "# a comment", BONUS.replace("+ 1", "+ 355")):
        project.write("bonus.py", text)
        trained.append(project.train(settings, **spec))
    assert project.methods(*trained[:2]) == {"a2c": 2}
    project.refuses("code with its wrappers and imports .* --same-env", *trained)
    assert project.methods(*trained, same_env=True) == {"a2c": 3}


def test_an_env_with_no_source_file_is_known_by_its_compiled_code(project):
    def typed(text):
        exec(text, cell := {"__name__": "notebook"})
        return project.train(entry_point=cell["Shop"])

    first = typed(SHOP)
    assert project.methods(first, typed(SHOP + "# again")) == {"a2c": 2}
    project.refuses("code", first, typed(SHOP.replace("1.0, True", "360.0, True")))


def test_a_scripts_env_is_known_by_the_script_in_a_batchs_worker_too(project, monkeypatch):
    ending = f"""
from rlsuite.scenarios import runs
from rlsuite.tuning.batches import train_many
gym.registry["Shop-v0"].entry_point = Shop
settings = {BRIEF} | {{"env": "Shop-v0"}}
runs.train(settings, out="alone")
train_many(settings, seeds=[1], out="batch")
"""
    monkeypatch.setitem(gym.registry, "Shop-v0", EnvSpec("Shop-v0"))
    runpy.run_path(str(project.write("script.py", SHOP + ending)), run_name="__main__")
    assert project.methods(Path("alone"), Path("batch/a2c-1")) == {"a2c": 2}


def test_a_run_that_spans_an_edit_to_its_env_says_so_and_is_ranked_with_neither_side(project):
    before, spanning = project.train(), project.train()
    project.write("shop.py", SHOP.replace("return 0, 1.0", "return 0, 2.0"))
    after = project.train()
    assert not runs.evaluate(after).result["env_code_changed"]
    assert "Changed code" in runs.evaluate(before).summary
    assert runs.resume(spanning, steps=10).result["env_code_changed"]
    assert runs.evaluate(spanning, checkpoint="latest").result["env_code_changed"]
    project.refuses("code", spanning, before)
    project.refuses("code", spanning, after)


def test_a_spelled_out_default_makes_no_difference(project):
    train = partial(project.train, max_episode_steps=9)
    wrapped = {"wrappers": ["bonus.Bonus", "TimeAwareObservation"]}
    network = {"net_arch": [64, 64], "activation_fn": "Tanh", "ortho_init": True}
    spelled = {
        "env_kwargs": {"prize": 5, "data": None, "sizes": [1.0, 2], "max_episode_steps": 9},
        "train_env_kwargs": {"prize": 5},
        "wrappers": [
            {"bonus.Bonus": {"times": 1}},
            {"gymnasium.wrappers.TimeAwareObservation": {"flatten": True}},
        ],
        "gamma": 0.99,
        "device": "cpu",
        "hyperparameters": {"gae_lambda": 1, "policy_kwargs": network},
    }
    older = as_older(train(wrapped | {"env_kwargs": {"prize": 5}}))
    assert project.methods(train(wrapped), train(spelled), older) == {"a2c": 3}


def test_the_usual_amount_of_evaluation_may_be_spelled_out(project):
    trained = [project.train({"evaluation": {"times": n, "episodes": n}}) for n in (None, 10)]
    assert project.methods(*trained) == {"a2c": 2}


def test_what_is_no_default_still_sets_runs_apart(project):
    plain = project.train()
    narrow = project.train({"hyperparameters": {"policy_kwargs": {"net_arch": [8]}}})
    shaped = project.train({"train_env_kwargs": {"prize": 6}})
    assert list(project.methods(plain, narrow, shaped).values()) == [1, 1, 1]
    twice, once = (project.train({"wrappers": [{"bonus.Bonus": {"times": n}}]}) for n in (2, 1))
    project.refuses("wrappers is .*times", twice, once)


def test_a_base_classs_default_holds_unless_the_subclass_may_replace_it(project):
    head = "class Own(Shop):\n    def __init__(self, **given):\n        super().__init__"
    project.write("shop.py", f"{SHOP}{head}(**{{'prize': 360, **given}})")
    train = partial(project.train, entry_point="shop:Own")
    plain = train()
    assert project.methods(plain, train({"env_kwargs": {"sizes": [1, 2]}})) == {"a2c": 2}
    project.refuses("prize", plain, train({"env_kwargs": {"prize": 5}}))


@pytest.mark.parametrize(
    ("case", "spelled"),
    [
        ("bidding", {"env_kwargs": {"market": "exchange", "part": "all", "log": None}}),
        ("pomdp", {"env_kwargs": {"model": "tiger", "max_episode_steps": 100}}),
        ("dqn", {"env_kwargs": {"slip": 0.2}, "hyperparameters": {"train_freq": [4, "step"]}}),
    ],
)
def test_our_own_envs_defaults_make_no_difference(project, case, spelled):
    brief = {"steps": 48, "evaluation": {"times": 1}}
    often = {"hyperparameters": {"train_freq": 4}} if case == "dqn" else {}
    paths = [project.folder / "a", project.folder / "b"]
    runs.train(settings_of(case, brief, often), out=paths[0])
    runs.train(settings_of(case, brief, spelled, {"seed": 1}), out=paths[1])
    assert list(project.methods(*paths).values()) == [2]
    for path in paths:
        as_older(path)
        assert list(project.methods(*paths).values()) == [2]


def test_runs_without_the_record_compare_as_far_as_their_settings_tell(project):
    settings = {"env_kwargs": {"data": project.write("a.csv", "5")}, "wrappers": ["bonus.Bonus"]}
    new, old, older = (project.train(settings) for _ in range(3))
    other = as_older(project.train(merge(settings, {"env_kwargs": {"prize": 360}})))
    assert project.methods(as_older(old), as_older(older)) == {"a2c": 2}
    assert project.methods(old, new, older) == {"a2c": 3}
    project.refuses("prize", new, other)
    project.refuses("prize", old, other)
    assert "1 did not record" in runs.compare([old, new]).summary["Older runs"]


def test_a_comparison_says_what_was_measured_and_holds_no_absolute_path(project):
    def train(algo, **result):
        run = project.train({"algo": algo, "train_env_kwargs": {"log": project.folder / algo}})
        return edit_result(run, lambda stored: stored | {"env_has_masks": True} | result)

    cheat = train("a2c", uses_masks=False, measured=50, fresh_episodes=False, cut_episodes=0)
    fair = train("sarsa", uses_masks=True, measured=5, fresh_episodes=True, cut_episodes=2)
    result, summary, picture = runs.compare([cheat, fair], out="shared")
    rows = [(row["method"], row["iqm"], row["cut_episodes"]) for row in result["methods"]]
    assert rows == [("sarsa", 5, 2), ("a2c [ignores masks]", 50, 0)]
    assert "held-out" not in summary["Score"]
    assert "Cut episodes" in picture
    assert "held-out" in runs.compare([fair]).summary["Score"]
    assert "a2c [ignores masks]" in project.methods(fair, as_older(train("a2c")))
    unseeded = train("a2c", fresh_episodes=None)
    assert "ignores its seed" in runs.compare([unseeded]).summary["Score"]
    assert '"../runs/0"' in Path("shared/runs.csv").read_text()
    runs.compare([cheat, project.train()], out="apart")
    for file in (*Path("shared").iterdir(), *Path("apart").iterdir()):
        assert project.folder.name not in file.read_text()
