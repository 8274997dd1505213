"""A user's own compiled env: the manual's example, the disk cache, and likely mistakes."""

import copy
import importlib
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import gymnasium as gym
import numba
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from scipy import stats

from rlsuite.core.errors import InputError
from rlsuite.core.random_streams import random_stream
from rlsuite.envs import KernelEnv, normal
from rlsuite.envs.driver import BatchedVectorEnv
from rlsuite.scenarios import runs

PAGE = Path(__file__).parents[2] / "docs" / "compiled-envs.md"
[EXAMPLE, TRAINING] = re.findall("```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
ID = "stall:Stall-v0"


@pytest.fixture(scope="module")
def stall(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "stall.py").write_text(EXAMPLE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        gym.registry.pop("Stall-v0", None)  # the manual's own test runs the page too
        yield importlib.import_module("stall")
    del gym.registry["Stall-v0"], sys.modules["stall"]


class NaiveStall(gym.Env):
    """The example in plain Python, with a SplitMix64 of its own."""

    observation_space = spaces.Box(0, 1, (9,))
    action_space = spaces.Discrete(9)

    def draw(self, count):
        self.bits = bits = (self.bits + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return int(((bits ^ bits >> 31) >> 11) / 2**53 * count)

    def observe(self):
        return np.float32([self.stock / 8, *(day == self.day for day in range(8))])

    def action_masks(self):
        return self.stock + np.arange(9) <= 8

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.bits = int(random_stream(seed))
        self.stock, self.day = self.draw(3), 0
        return self.observe(), {}

    def step(self, action):
        stock = min(self.stock + action, 8)
        sold = min(stock, self.draw([1, 1, 2, 2, 6, 9, 0][self.day] + 1))
        self.stock, self.day = (stock - sold) // 2, self.day + 1
        return self.observe(), sold - action / 2, self.day == 7, False, {}


def test_the_example_is_short_and_passes_gymnasiums_checker(stall):
    assert len(EXAMPLE.splitlines()) < 80
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(ID).unwrapped)


@pytest.mark.parametrize("limit", [5, 7, 50])
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_the_vector_env_and_single_envs_equal_the_naive_one(stall, mode, limit):
    def serial(make):
        makers = [lambda: gym.wrappers.TimeLimit(make(), limit)] * 4
        return gym.vector.SyncVectorEnv(makers, autoreset_mode=mode)

    native = gym.make_vec(ID, 4, autoreset_mode=mode, max_episode_steps=limit)
    singles, naive = serial(stall.Stall), serial(NaiveStall)
    envs = native, singles, naive
    first = [env.reset(seed=3)[0] for env in envs]
    np.testing.assert_equal(first[:2], [first[2]] * 2)
    for number, actions in enumerate(np.random.default_rng(0).integers(9, size=(40, 4))):
        *found, expected = (env.step(actions) for env in envs)
        ended = expected[2] | expected[3]
        for each in found:
            np.testing.assert_equal(each[:4], expected[:4])
            for row in np.flatnonzero(expected[4].get("_final_obs", ())):
                np.testing.assert_equal(each[4]["final_obs"][row], expected[4]["final_obs"][row])
        np.testing.assert_equal(native.action_masks(), naive.call("action_masks"))
        chosen = ended if mode is AutoresetMode.DISABLED else np.zeros(4, bool)
        chosen = chosen | (np.arange(4) == number - 1)  # which puts the copies out of step
        if chosen.any():
            seen = [env.reset(options={"reset_mask": chosen.copy()})[0] for env in envs]
            np.testing.assert_equal(seen[:2], [seen[2]] * 2)


def test_a_copy_that_has_ended_waits_for_its_reset(stall):
    env = gym.make_vec(ID, 2, autoreset_mode="Disabled", max_episode_steps=2)
    env.reset(seed=0)
    _, last, later = (env.step([3, 3]) for _ in range(3))
    np.testing.assert_equal(later[:4], (last[0], [0, 0], [False] * 2, [True] * 2))


@pytest.mark.parametrize("steps", [3, 5])
def test_saved_state_and_copies_continue_exactly(stall, steps):
    def vector():
        return gym.make_vec(ID, 3, max_episode_steps=5)

    for make, action in [(stall.Stall, 4), (vector, [1, 4, 8])]:
        first, restored = make(), make()
        first.reset(seed=1)
        for _ in range(steps):
            first.step(action)
        restored.set_state(first.get_state())
        others = [restored, copy.deepcopy(first)]
        if make is stall.Stall:
            others.append(pickle.loads(pickle.dumps(first)))
        expected, *found = ([env.step(action) for _ in range(9)] for env in (first, *others))
        np.testing.assert_equal(found, [expected] * len(found))
    assert {"state/stock", "state/day", "streams", "elapsed"} <= first.get_state().keys()
    with pytest.raises(InputError, match=r"needs 'streams' with the shape \(1, 1\)"):
        stall.Stall().set_state(first.get_state())


def test_ppo_learns_it(stall, tmp_path, quick_runs):
    """It beats every order that is the same each day."""
    settings = {"env": ID, "algo": "ppo", "steps": 60_000, "n_envs": 32, "seed": 0}
    settings["hyperparameters"] = {"n_steps": 56, "batch_size": 448, "learning_rate": 3e-3}
    settings["evaluation"] = {"times": 2, "episodes": 100, "final_episodes": 1000}
    run = tmp_path / "run"
    result = runs.train(settings, out=run).result
    fixed = gym.make_vec(ID, 1000)
    for order in range(9):
        fixed.reset(seed=0)
        earned = sum(fixed.step(np.full(1000, order))[1] for _ in range(7))
        assert result["mean_return"] > earned.mean() + 0.5
    with runs.load(run, allow_import=["stall"]) as loaded:
        assert isinstance(loaded.env.unwrapped.env, BatchedVectorEnv)


COUNTER = """
import numpy as np
from gymnasium import spaces
from numba.core import event
from rlsuite.envs import KernelEnv
import pay

def reset(constants, state, stream): pass
def step(constants, state, action, stream): return pay.reward(action), False
def observe(constants, state, out): pass

def run():
    env = KernelEnv(state=np.dtype([("x", int)]), observation_space=spaces.Discrete(1),
                    action_space=spaces.Discrete(2), reset=reset, step=step, observe=observe)
    with event.install_recorder("numba:compile") as recorder:
        print(env.step(1)[1], bool(recorder.buffer))
"""


def test_a_second_process_compiles_nothing_and_no_edit_runs_stale(tmp_path, monkeypatch):
    """The edits are to a global and to a function, two files away from the kernel."""

    def run(rate, formula):
        (tmp_path / "rates.py").write_text(f"RATE = {rate}\ndef scaled(x): return {formula}\n")
        command = [sys.executable, "-B", "-c", "import counter; counter.run()"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "counter.py").write_text(COUNTER)
    (tmp_path / "pay.py").write_text(
        "import numba\nfrom rates import scaled\n"
        "@numba.njit(cache=True)\ndef reward(action): return scaled(action)\n"
    )
    assert run(2, "x * RATE") == ["2.0", "True"]
    assert run(2, "x * RATE") == ["2.0", "False"]
    assert run(5, "x * RATE") == ["5.0", "True"]
    assert run(5, "x + RATE") == ["6.0", "True"]


def _stay(constants, state, stream):
    state["x"] = 0


def _move(constants, state, action, stream):
    state["x"] += (action * constants[0]).sum()
    return state["x"], False


def _show(constants, state, out):
    out[0] = state["x"]


class Slider(KernelEnv):
    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(self, **changes):
        usual = {
            "constants": (1,),
            "state": np.dtype([("x", np.float64)]),
            "observation_space": spaces.Box(-9, 9, (2,)),
            "action_space": spaces.Box(-1, 0.1, (2,)),
            "reset": _stay,
            "step": _move,
            "observe": _show,
        }
        super().__init__(**usual | changes)

    def info_copies(self):
        return {"x": self.states["x"]}

    def render_copy(self, copy):
        return f"at {self.states['x'][copy]:g}"


class Sliders(BatchedVectorEnv):
    env_class = Slider


def test_array_actions_infos_rendering_and_new_constants():
    env = Slider(render_mode="ansi")
    env.reset()
    assert env.step([-1, 0.0])[1:] == (-1, False, False, {"x": -1})
    env.constants = (0.5,)
    env.step(np.float32([-1, -1]))
    assert env.render() == "at -2"
    copies = Sliders(2, autoreset_mode="SameStep", max_episode_steps=1)
    copies.reset()
    seen, *_, infos = copies.step([[0.1, 0.1], [-1, 0]])
    assert not seen.any()
    assert infos["final_info"]["x"].tolist() == [0.2, -1]


@pytest.mark.parametrize(
    ("space", "actions", "message"),
    [
        (None, [[0, 0], [0, 0.11]], "outside Box"),
        (None, [[0, 0], [np.nan, 0]], "outside Box"),
        (None, [0, 0, 0, 0], "Expected 2 of Box"),
        (None, [["a", "b"]] * 2, "Expected 2 of Box"),
        (spaces.MultiDiscrete([2, 3], start=[1, 0]), [[2, 2], [0, 2]], "outside MultiDiscrete"),
        (spaces.MultiDiscrete([2, 3]), [[1, 0.5], [0, 2]], "Expected 2 of MultiDiscrete"),
        (spaces.MultiBinary(2), [[1, 1], [0, 2]], "outside MultiBinary"),
    ],
)
def test_a_bad_action_is_refused_before_any_copy_moves(space, actions, message):
    env = Sliders(2, **({"action_space": space} if space else {}))
    env.reset()
    with pytest.raises(InputError, match=message):
        env.step(actions)
    assert not env.batch.states["x"].any()


def _opens_a_file(constants, state, stream):
    state["x"] = len(Path("prices.txt").read_text())


def _forgets_terminated(constants, state, action, stream):
    return 1.0


@numba.njit
def _put(out, index):
    out[index] = 1


def _writes_too_much(constants, state, out):
    _put(out, 2)


def _swaps_its_results(constants, state, action, stream):
    return False, -0.5


def _draws_globally(constants, state, stream):
    np.random.random()


def _returns_it(constants, state, out):
    return np.zeros(3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reset": _opens_a_file}, "cannot compile _opens_a_file"),
        ({"step": _forgets_terminated}, r"_forgets_terminated.* returns \(reward, terminated\)"),
        ({"observe": _writes_too_much}, r"observe used an index outside .* shape \(2,\)"),
        ({"observe": _returns_it}, "must write into `out`"),
        ({"constants": {"price": 1}}, "constants"),
        ({"constants": ([1.0, 2.0],)}, "cannot hold a list"),
        ({"step": _swaps_its_results}, "the reward first"),
        ({"reset": _draws_globally}, "neither seeded nor saved"),
        ({"state": np.dtype([("x", object)])}, "state"),
        ({"observation_space": spaces.Text(3)}, "numbers or arrays, not Text"),
        ({"mask": _show}, "needs a Discrete action space"),
    ],
)
def test_a_mistake_is_named(changes, message):
    def play():
        env = Slider(**changes)
        env.reset()
        env.step([0, 0])

    with pytest.raises(InputError, match=message):
        play()


def test_normal_draws_are_normal():
    stream = np.array([7], np.uint64)
    assert stats.kstest([normal(stream) for _ in range(5000)], "norm").pvalue > 0.01


def test_a_made_env_can_be_pickled(stall):
    env = gym.make(ID)
    env.reset(seed=0)
    np.testing.assert_equal(pickle.loads(pickle.dumps(env)).step(1), env.step(1))


def test_the_pages_training_from_python_runs_as_one_loop(stall):
    exec(TRAINING, scope := {})
    assert scope["model"]._binding.short_cuts.fused is not None
