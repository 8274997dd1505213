"""A user's env trains whatever its spaces, and is told plainly if it breaks Gymnasium's API."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import batch_space, iterate
from own_envs import Plain, play, probe_briefly

from rlsuite.agents.abilities import EVERY_FORM
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.env.action_adapter import ActionAdapter
from rlsuite.training.env.observation_adapter import flatten_tensors, word_features
from rlsuite.training.env.space_parts import assemble, part_at, parts_of

CHOICES = [
    Discrete(3, start=-1),
    MultiDiscrete([3, 2], start=[-1, 5]),
    MultiDiscrete([[2, 3], [2, 2]], dtype=np.int32),
    MultiBinary([2, 2]),
    Box(-2, 2, (2,), np.int16),
    Box(1, 4, (), np.int64),
    Tuple([Discrete(3), Dict(on=MultiBinary(2), gear=Discrete(2, start=1))]),
]
QUANTITIES = [
    Box(0, 1000, (2,), np.int64),
    Box(0.1, 0.3, (2,), np.float64),
    Box(-1, 2, ()),
    Tuple([Discrete(3, start=2), Box(-1, 1, (2,))]),
    Dict(order=Box(0, 9, (1,), np.uint8), price=Box(1, 2, (1,), np.float64)),
]


@pytest.fixture(autouse=True)
def _brief_probes(monkeypatch):
    probe_briefly(monkeypatch.setattr)


def numbers(space, action):
    return tuple(np.concatenate([np.ravel(part_at(action, at)) for at in parts_of(space)]))


@pytest.mark.parametrize("space", CHOICES, ids=str)
def test_each_of_the_learners_choices_is_one_of_the_envs_actions(space):
    adapter = ActionAdapter(space, ["discrete"])
    actions = [adapter(each) for each in range(adapter.space.n)]
    assert all(each in space for each in actions)
    space.seed(0)
    every = {numbers(space, space.sample()) for _ in range(500)}
    assert sorted(numbers(space, each) for each in actions) == sorted(every)


@pytest.mark.parametrize("space", CHOICES + QUANTITIES, ids=str)
@pytest.mark.parametrize("form", EVERY_FORM)
def test_torch_decodes_actions_as_numpy_does(space, form):
    adapter = ActionAdapter(space, [form])
    if adapter.changes:
        adapter.space.seed(0)
        batch = np.array([adapter.space.sample() for _ in range(50)])
        assert all(adapter(each) in space for each in batch)
        exported = adapter.decode(torch.tensor(batch), torch)
        for ours, theirs in zip(adapter.decode(batch), exported, strict=True):
            np.testing.assert_allclose(theirs, ours, rtol=1e-6)


def test_every_whole_number_has_an_equal_share_of_the_continuous_range():
    adapter = ActionAdapter(Box(3, 6, (1,), np.int64), ["continuous"])
    actions = adapter.batch(np.linspace(-1, 1, 400, dtype=np.float32)[:, None])
    assert np.unique(actions, return_counts=True)[1].tolist() == [100] * 4


@pytest.mark.parametrize(
    ("algo", "space"),
    [("ppo", each) for each in CHOICES + QUANTITIES]
    + [("dqn", CHOICES[1]), ("dqn", CHOICES[4]), ("dqn", MultiBinary(2)), ("reinforce", CHOICES[6])]
    + [("td3", each) for each in QUANTITIES],
    ids=str,
)
def test_the_env_gets_only_its_own_actions(train_on, algo, space):
    assert train_on(partial(Plain, None, space), algo=algo).result["mean_return"] == 8
    policy = runs.load_policy(train_on.run)
    assert play(lambda seen, _: policy(seen), Plain(None, space), 0) == 8


@pytest.mark.parametrize(
    ("space", "target"),
    [
        (Box(0, 9, (2,), np.int64), (9, 4)),
        (MultiDiscrete([3, 3], start=[-1, -1]), (-1, 1)),
        (Dict(a=Discrete(3, start=4), b=MultiBinary(1)), (5, 1)),
    ],
    ids=str,
)
def test_ppo_learns_the_best_action_in_the_envs_own_terms(train_on, space, target):
    class Aim(Plain):
        def pay(self, action):
            return float(np.equal(numbers(space, action), target).mean())

    settings = {"steps": 2048, "hyperparameters": {"learning_rate": 0.01, "gamma": 0}}
    assert train_on(partial(Aim, None, space), settings).result["mean_return"] == 8


def test_an_algorithm_that_does_not_fit_names_one_that_does(train_on):
    with pytest.raises(InputError, match=r"dqn: does not fit .* Use ppo"):
        train_on(partial(Plain, None, QUANTITIES[3]), algo="dqn")
    with pytest.raises(InputError, match="no learner here can choose actions in Text"):
        train_on(partial(Plain, None, spaces.Text(3)))
    with pytest.raises(InputError, match=r"action_form: .* cannot be learned as discrete"):
        train_on(partial(Plain, None, QUANTITIES[3]), {"action_form": "discrete"})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_diverged_policy_never_hands_the_env_a_nan(train_on):
    settings = {"steps": 5000, "hyperparameters": {"learning_rate": 1e30}}
    with pytest.raises(InputError, match="diverged"):
        train_on(partial(Plain, None, Box(-1, 1, (2,))), settings, algo="td3")


@pytest.mark.parametrize("brightness", [1, 255])
@pytest.mark.parametrize("in_dict", [False, True])
def test_a_small_image_is_learned_from(train_on, brightness, in_dict):
    image = Box(0, 255, (5, 5, 3), np.uint8)

    class Spot(Plain):
        def observe(self):
            self.place, seen = self.np_random.integers(3), np.zeros(image.shape, np.uint8)
            seen[self.place, 2] = brightness
            return {"board": seen} if in_dict else seen

        def pay(self, action):
            return float(action == self.place)

    settings = {"steps": 1024, "hyperparameters": {"learning_rate": 0.005, "gamma": 0}}
    result = train_on(partial(Spot, Dict(board=image) if in_dict else image), settings).result
    assert (result["mean_return"], result["path"]) == (8, "compiled")


def test_a_cnn_that_is_asked_for_and_cannot_fit_is_refused(train_on):
    small = partial(Plain, Box(0, 255, (7, 7, 3), np.uint8))
    with pytest.raises(InputError, match="at least 36×36"):
        train_on(small, {"hyperparameters": {"policy": "CnnPolicy"}})


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
@pytest.mark.parametrize("space", [Box(-1, 1, ()), MultiDiscrete([[2, 3], [4, 2]])], ids=str)
def test_observations_of_no_or_two_dimensions_train(train_on, algo, space):
    assert train_on(partial(Plain, space), algo=algo).result["mean_return"] == 8


def test_flattening_in_torch_is_gymnasiums():
    space = Tuple([*CHOICES, *QUANTITIES])
    (batches := batch_space(space, 9)).seed(0)
    batch = batches.sample()
    tensors = assemble(space, (torch.tensor(part_at(batch, at)) for at in parts_of(space)))
    expected = [spaces.flatten(space, each) for each in iterate(batches, batch)]
    np.testing.assert_allclose(flatten_tensors(space, tensors), expected, rtol=1e-6)


def test_minigrids_mission_is_read(tmp_path, quick_runs):
    pytest.importorskip("minigrid")
    settings = {"env": "minigrid:MiniGrid-Fetch-5x5-N2-v0", "steps": 64}
    brief = {"hyperparameters": {"n_steps": 64}, "evaluation": {"episodes": 1, "final_episodes": 2}}
    runs.train(settings | brief, out=tmp_path)
    policy = runs.load_policy(tmp_path, allow_import=["minigrid"])
    assert policy(policy.make_env().reset(seed=0)[0]) in range(7)
    with runs.load(tmp_path, allow_import=["minigrid"]) as run:
        assert run.env.reset()["mission"].any()
    one, other = "put the key next to the ball", "put the ball next to the key"
    assert (word_features(one) != word_features(other)).any()


def broken(**methods):
    return type("Broken", (Plain,), methods)


def stepping(*outcome):
    return broken(step=lambda self, action: (self.observe(), *outcome))


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (stepping(1.0, False, {}), r"step returned 4 values, and not \(observation, reward, term"),
        (stepping(None, False, True, {}), "None as the reward"),
        (stepping(np.ones(2), False, True, {}), "as the reward, which must be one value"),
        (stepping(1.0, [True, False], True, {}), "as terminated"),
        (stepping(1.0, False, True, None), "with a dict as info"),
        (broken(reset=lambda self, **_: self.observe()), r"reset returned array.*\(observation, i"),
        (broken(reset=lambda self, **_: None), "reset returned None"),
        (broken(reset=lambda self: (self.observe(), {})), "seed=None, options=None"),
        (broken(observe=lambda self: np.zeros(5)), r"has shape \(5,\), but .* shape \(3,\)"),
        (broken(observe=lambda self: np.zeros(3 if self.steps < 8 else 1)), r"step has shape \(1,"),
        (broken(observe=lambda self: "fine"), "not made of numbers"),
        (partial(broken(observe=lambda self: 4), Discrete(4)), "is 4, but its space is Discrete"),
        (partial(broken(observe=lambda self: [0.5]), Box(0, 9, (1,), int)), "has fractions"),
        (partial(broken(observe=lambda self: [300]), Box(0, 9, (1,), np.uint8)), "300 to 300"),
        (partial(broken(observe=lambda self: {}), Dict(a=Discrete(2))), r"\['a'\] is missing"),
        (broken(__init__=lambda self: None), "its observation_space must be"),
    ],
)
@pytest.mark.parametrize("limit", [None, 50])
def test_a_broken_env_gets_a_sentence(train_on, env, message, limit):
    with pytest.raises(InputError, match=f"Own-v0 breaks Gymnasium's API: .*{message}"):
        train_on(env, max_episode_steps=limit)


def test_harmless_liberties_are_put_up_with(train_on):
    class Loose(Plain):
        def reset(self, seed=None):
            return super().reset(seed=seed)

        def step(self, action):
            seen, _, ended, cut, info = super().step(action)
            return seen.tolist(), np.array([0.5]), int(ended), np.array([cut]), info

    assert train_on(Loose).result["mean_return"] == 4


def test_an_old_env_inside_the_users_own_converter_is_fine(train_on):
    class Converter(gym.Wrapper):
        def step(self, action):
            seen, reward, done, info = self.env.step(action)
            return seen, reward, done, False, info

    assert train_on(lambda: Converter(stepping(2.0, True, {})())).result["mean_return"] == 2


@pytest.mark.parametrize("kind", [KeyError, TypeError, ValueError])
def test_an_error_in_the_envs_constructor_stays_what_it_is(train_on, kind):
    def fail(self):
        raise kind("mine")

    with pytest.raises(kind, match="mine") as caught:
        train_on(broken(__init__=fail))
    assert not isinstance(caught.value, InputError)
