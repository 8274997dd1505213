import gzip
import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import rlsuite.envs  # noqa: F401
from rlsuite.core.errors import InputError
from rlsuite.envs.pomdp import reader
from rlsuite.envs.pomdp.beliefs import Beliefs
from rlsuite.envs.pomdp.reader import load_pomdp, parse_pomdp

ID = "rlsuite/POMDP-v0"
HEAD = "discount: 0.9\nstates: a b c\nactions: stay go\nobservations: 2\n"
PLAIN = HEAD + "T: * identity\nO: * uniform\n"
EVERY_FORM = """
observations: dark light  # in any order
Actions : stay go
states: a b c
values: cost
discount: 9e-1
start include: a 2
T: stay identity
T: go
0.333333 0.333333 0.333333
0 0 1
.5 .5 0
T: go : b uniform
T: 1 : c reset
T: stay : a : a 0.25
T: stay : a : b : 0.75
O: * : * : dark 1.0
O: go
0.9 0.1 0.2 0.8
0.5 0.5
O: stay : c 0 1
R: * : * : * : * 1
R: go : a
1 2
3 4
5 6
R: go : b : c 7 8
R: stay : * : b : light -2
"""


def test_every_form_of_statement():
    model, third = parse_pomdp(EVERY_FORM), [1 / 3] * 3
    assert (model.discount, model.observations) == (0.9, ("dark", "light"))
    np.testing.assert_allclose(model.start, [0.5, 0, 0.5])
    stay = [[0.25, 0.75, 0], [0, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(model.transitions, [stay, [third, third, [0.5, 0, 0.5]]])
    np.testing.assert_allclose(model.sightings[..., 1], [[0, 0, 1], [0.1, 0.8, 0.5]])
    costs = np.ones((2, 3, 3, 2))
    costs[1, 0], costs[1, 1, 2], costs[0, :, 1, 1] = [[1, 2], [3, 4], [5, 6]], [7, 8], -2
    np.testing.assert_allclose(model.rewards, -costs)
    expected = np.einsum("ast,atz,astz->sa", model.transitions, model.sightings, -costs)
    np.testing.assert_allclose(model.expected_rewards, expected)


@pytest.mark.parametrize("rewards", ["R: go:a:*:* 3", "R: go:a:b:* 3", "R: go:a:*:1 3"])
def test_rewards_that_ignore_an_axis_have_the_same_mean(rewards):
    model = parse_pomdp(HEAD + "T: * uniform O: * : * 0.25 0.75 " + rewards)
    share = {"*:*": 1, "b:*": 1 / 3, "*:1": 0.75}[rewards[8:11]]
    np.testing.assert_allclose(model.expected_rewards, [[0, 3 * share], [0, 0], [0, 0]])


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start:\n0.25 0.75 0", [1, 3, 0]),
        ("start: 1 0 0", [1, 0, 0]),
        ("start exclude: a", [0, 1, 1]),
        ("START INCLUDE: 0 1", [1, 1, 0]),
    ],
)
def test_start_forms(start, expected):
    model = parse_pomdp(f"{HEAD}{start}\nT: * identity O: * uniform")
    np.testing.assert_allclose(model.start, np.divide(expected, sum(expected)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "T: goo identity", "line 7: .*'goo'. Did you mean 'go'"),
        (PLAIN + "O: go : a : 2 1", "line 7: .*from 0 to 1"),
        (PLAIN + "T: go\n1 0 0\n0 .5 .4\n0 0 1", "line 9: `T: go : b` sums to 0.9"),
        (PLAIN + "T: go : a\n1 0\nR: go : a : * : * 1", "line 9: expected number 3 of 3"),
        (PLAIN + "T: go : a 1 0 0 0", "line 7: .*a number too many"),
        (PLAIN + "T: go : a : a -0.5", "line 7: -0.5 is not a probability"),
        (PLAIN + "R: go : a : a : 0 1e999", "line 7: inf is not"),
        (PLAIN + "states: 4", "line 7: `states` is given twice"),
        (PLAIN + "start exclude: *", "line 7: no state is left"),
        (HEAD + "T: * identity", "line 5: the file ends without giving `O: stay : a`"),
        ("states: 2\nT: 0 identity", "line 2: `actions:` must come before"),
        ("states: a,b,c", "line 1: put spaces between the states"),
        ("actions: stay, go", "line 1: put spaces between the actions"),
        (PLAIN + "T: go : a reset\nstart: b", "line 8: `start` must come before any `reset`"),
        ("states: a b\n a", "line 2: expected a new name"),
        ("states: 99999999999999999999", "line 1: .*limit of 100,000"),
        ("actions: 3\nstates: 5000", "line 2: a table of 75,000,000 entries is past the limit"),
        ("actions: 2 states: 999 observations: 999\nR: 0:0:0:0 1", "line 2: a table of .* limit"),
    ],
)
def test_errors_name_the_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_pomdp(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_is_the_same_model_compressed_too(tmp_path, encoding):
    saved = f"# Modèle d’été\n{EVERY_FORM}".replace("\n", "\r\n").encode(encoding)
    (tmp_path / "a.POMDP.gz").write_bytes(gzip.compress(saved))
    model, clean = load_pomdp(tmp_path / "a.POMDP.gz"), parse_pomdp(EVERY_FORM)
    np.testing.assert_array_equal(model.transitions, clean.transitions)
    np.testing.assert_array_equal(model.rewards, clean.rewards)


def test_endless_wildcards_are_refused(monkeypatch):
    monkeypatch.setattr(reader, "MAX_WRITES", 100)
    with pytest.raises(InputError, match="line 10: wildcards"):
        parse_pomdp(PLAIN + "T: * uniform\n" * 9)


WORDS = [
    *{*EVERY_FORM.split(" ")},
    ":",
    "*",
    "\n",
    "-1",
    "1e400",
    "²",
    "٣",
    "nan",
    "9" * 5000,
    "exclude",
    "",
]


@settings(max_examples=600)
@given(
    st.lists(
        st.tuples(st.integers(0, 110), st.sampled_from(sorted(WORDS)) | st.text(max_size=3)),
        max_size=3,
    )
)
def test_fuzzed_files_give_a_valid_model_or_name_a_line(changes):
    words = EVERY_FORM.split(" ")
    for place, word in changes:
        words[place % len(words)] = word
    try:
        model = parse_pomdp(" ".join(words))
    except InputError as error:
        assert str(error).startswith("POMDP, line ")  # noqa: PT017
    else:
        for table in (model.transitions, model.sightings, model.start):
            np.testing.assert_allclose(table.sum(axis=-1), 1)
        assert np.isfinite(model.expected_rewards).all()


@pytest.mark.parametrize("name", ["tiger.95.POMDP", "tiger.numeric.pomdp", "tiger.symbolic.pomdp"])
def test_other_peoples_tigers_are_ours(shared_data, name):
    ours, theirs = load_pomdp("tiger"), load_pomdp(shared_data / "pomdp" / name)
    for key in ("transitions", "sightings", "expected_rewards", "start", "discount"):
        np.testing.assert_allclose(getattr(theirs, key), getattr(ours, key))


@pytest.mark.parametrize("observation", ["last", "with-action", "belief"])
@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_the_vector_env_equals_single_ones(observation, mode):
    options = {"model": parse_pomdp(EVERY_FORM), "observation": observation, "max_episode_steps": 4}
    check_env(gym.make(ID, render_mode="ansi", **options).unwrapped)
    ours = gym.make_vec(ID, 3, autoreset_mode=mode, **options)
    singles = gym.make_vec(ID, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    np.testing.assert_equal(ours.reset(seed=1)[0], singles.reset(seed=1)[0])
    for actions in np.random.default_rng(0).integers(
        2, size=(4 if mode is mode.DISABLED else 30, 3)
    ):
        np.testing.assert_equal(ours.step(actions)[:4], singles.step(actions)[:4])


def test_steps_follow_the_tables_and_expected_rewards_have_the_same_mean():
    model, count = parse_pomdp(EVERY_FORM), 20_000
    envs = [gym.make_vec(ID, count, model=model, expected_rewards=each) for each in (False, True)]
    for env in envs:
        assert (env.reset(seed=0)[0] == 2).all()
    (seen, paid, *_), (_, expected, *_) = (env.step(np.ones(count, int)) for env in envs)
    joint = (model.start @ model.transitions[1])[:, None] * model.sightings[1]
    np.testing.assert_allclose(
        np.bincount(envs[0].batch.states.last["state"] * 2 + seen) / count, joint.ravel(), atol=0.01
    )
    np.testing.assert_allclose(expected, paid.mean(), atol=0.03)


def test_beliefs_equal_a_sum_over_every_path_of_states():
    model = parse_pomdp(EVERY_FORM)
    plain, wrapped = (
        gym.make(ID, model=model),
        Beliefs(gym.make(ID, model=model, observation="with-action")),
    )
    native, actions = gym.make(ID, model=model, observation="belief"), [1, 0, 1, 1, 0]
    for env in (plain, wrapped, native):
        env.reset(seed=3)
    seen, expected = [plain.step(action)[0] for action in actions], np.zeros(3)
    for path in map(np.array, itertools.product(range(3), repeat=6)):
        steps = (
            model.transitions[actions, path[:-1], path[1:]]
            * model.sightings[actions, path[1:], seen]
        )
        expected[path[-1]] += model.start[path[0]] * steps.prod()
    for env in (wrapped, native):
        belief = [env.step(action)[0] for action in actions][-1]
        np.testing.assert_allclose(belief, expected / expected.sum(), atol=1e-6)


def test_a_gridworlds_beliefs_are_calibrated():
    layout = [".....", ".S.S.", ".....", "....G"]
    env = Beliefs(gym.make("rlsuite/Gridworld-v0", layout=layout, slip=0.4, observation="walls"))
    env.reset(seed=0)
    chances, hits = [], []
    for action in np.random.default_rng(0).integers(4, size=6000):
        belief, _, terminated, truncated, _ = env.step(action)
        assert belief.sum() == pytest.approx(1 - terminated)
        belief = env.reset()[0] if terminated or truncated else belief
        assert belief[env.unwrapped.state] > 0
        chances += belief.tolist()
        hits += (np.arange(20) == env.unwrapped.state).tolist()
    chances, hits = np.array(chances), np.array(hits)
    for unsure in (chances > 0.02) & (chances < 0.5), (chances >= 0.5) & (chances < 0.98):
        assert unsure.sum() > 200
        assert hits[unsure].mean() == pytest.approx(chances[unsure].mean(), abs=0.05)


def test_what_has_no_beliefs_and_no_file():
    with pytest.raises(InputError, match="needs a POMDP or a gridworld"):
        Beliefs(gym.make("CartPole-v1"))
    with pytest.raises(InputError, match="No such file"):
        gym.make(ID, model=Path("lion.POMDP"))
