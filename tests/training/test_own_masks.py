"""A user's masks are kept to wherever they come from, or the run is refused."""

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
import yaml
from gymnasium import spaces
from own_envs import BRIEF, Plain, play, probe_briefly

from rlsuite.agents.registry import abilities_of, algorithms
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs

FREE = {"hyperparameters": {"use_masks": False}}


class Rules(Plain):
    """One value of each entry is forbidden at each step. A legal step pays 1, and any other 100."""

    sizes, start, breaches = (4,), 0, 0

    def __init__(self):
        super().__init__(None, self.space())

    def space(self):
        return spaces.Discrete(self.sizes[0], start=self.start)

    def observe(self):
        self.forbidden = self.np_random.integers(self.sizes)
        return super().observe()

    def legal(self):
        return [
            np.arange(size) != bad for size, bad in zip(self.sizes, self.forbidden, strict=True)
        ]

    def pay(self, action):
        is_legal = (np.ravel(action) - self.start != self.forbidden).all()
        Rules.breaches += not is_legal
        return 1.0 if is_legal else 100.0


class Method(Rules):
    def action_masks(self):
        return np.concatenate(self.legal())


class Offset(Method):
    start = -2


class Several(Method):
    sizes = (3, 2)

    def space(self):
        return spaces.MultiDiscrete(self.sizes)


class InParts(Several):
    def space(self):
        return spaces.Tuple(map(spaces.Discrete, self.sizes))

    def action_masks(self):
        return tuple(each.astype(np.int8) for each in self.legal())


class Bits(Method):
    sizes = (2, 2, 2)

    def space(self):
        return spaces.MultiBinary(3)


class InInfo(Rules):
    def reset(self, **arguments):
        return super().reset(**arguments)[0], {"action_mask": self.legal()[0]}

    def step(self, action):
        return *super().step(action)[:4], {"action_mask": self.legal()[0]}


class InObservation(Rules):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Dict(action_mask=spaces.MultiBinary(4))

    def observe(self):
        super().observe()
        return {"action_mask": self.legal()[0].astype(np.int8)}


class Attribute(Rules):
    def observe(self):
        seen = super().observe()
        self.action_masks = self.legal()[0]
        return seen


class Singular(Rules):
    def action_mask(self):
        return self.legal()[0]


class Nested(InObservation):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Dict(state=self.observation_space)

    def observe(self):
        return {"state": {"action_mask": self.drawn()}}

    def drawn(self):
        self.forbidden = self.np_random.integers(self.sizes)
        return self.legal()[0].astype(np.int8)


class Masker(gym.Wrapper):
    def action_masks(self):
        return self.unwrapped.legal()[0]


class Reversed(gym.ActionWrapper):
    def action(self, action):
        return 3 - action


class Fewer(gym.ActionWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.action_space = spaces.Discrete(2)

    def action(self, action):
        return [3, 1][action]


class Sly(gym.Wrapper):
    def step(self, action):
        return self.env.step(3 - action)


class Dial(gym.ActionWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.action_space = spaces.Box(0, 3, (1,))

    def action(self, action):
        return round(float(action[0]))


@pytest.fixture(autouse=True)
def _wrappers_and_no_breaches(monkeypatch):
    for each in (Masker, Reversed, Fewer, Sly, Dial):
        monkeypatch.setattr(toy_envs, each.__name__, each, raising=False)
    monkeypatch.setattr(Rules, "breaches", 0)
    probe_briefly(monkeypatch.setattr)


def wrapped(*names):
    return {"wrappers": [f"toy_envs.{name}" for name in names]}


@pytest.mark.parametrize("algo", ["ppo", "a2c", "dqn", "maskable-ppo", "recurrent-ppo"])
@pytest.mark.parametrize(
    ("env", "settings"),
    [
        (Method, {"shipped": False}),
        *((each, {}) for each in (Offset, Several, InParts, Bits, InInfo, InObservation)),
        (Rules, wrapped("Masker")),
        (Method, wrapped("Reversed")),
        (InInfo, wrapped("Fewer")),
        (Rules, wrapped("Masker", "Reversed")),
        (InObservation, {"wrappers": ["FlattenObservation"]}),
    ],
)
def test_no_illegal_action_is_ever_taken(train_on, algo, env, settings):
    result, summary, _ = train_on(env, settings, algo=algo)
    assert result["mean_return"] == result["random_return"] == 8
    assert "with action masks" in summary["Learner"]
    policy = runs.load_policy(train_on.run)
    own = policy.make_env()
    assert play(lambda seen, _: policy(seen, own.action_masks()), own, 0) == 8
    assert env.breaches == 0


@pytest.mark.parametrize("env", [Attribute, Singular, Nested])
def test_masks_are_found_in_other_likely_places(train_on, env):
    assert train_on(env).result["mean_return"] == 8
    assert env.breaches == 0


def test_masks_hold_under_a_wrapper_in_the_entry_point(train_on):
    assert train_on(lambda: Reversed(Method())).result["mean_return"] == 8
    assert Method.breaches == 0


def test_a_policy_takes_the_bare_envs_masks_through_its_action_wrapper(train_on):
    train_on(Method, wrapped("Reversed"))
    policy, env = runs.load_policy(train_on.run), Method()
    assert play(lambda seen, _: policy(seen, env.action_masks()), env, 0) == 8


def test_a_policy_finds_masks_that_are_in_its_observation(train_on):
    train_on(InObservation)
    policy = runs.load_policy(train_on.run)
    assert play(lambda seen, _: policy(seen), InObservation(), 0) == 8


def test_every_other_algorithm_is_refused(train_on):
    for algo in algorithms():
        if abilities_of(algo).masks == "never":
            with pytest.raises(InputError, match=r"cannot keep to .* masks.*use_masks=false"):
                train_on(Method, algo=algo)
            assert not train_on.run.exists()


@pytest.mark.parametrize("algo", ["ppo", "reinforce"])
def test_masks_can_be_turned_off_and_the_result_says_so(train_on, algo):
    result, summary, _ = train_on(Method, FREE, algo=algo)
    assert Method.breaches > 0
    assert result["env_has_masks"]
    assert "ignoring the env's action masks" in summary["Learner"]
    assert runs.evaluate(train_on.run).result["mean_return"] == result["mean_return"]


def test_a_run_stored_without_masks_opens_as_it_was_trained(train_on):
    result = train_on(Method, FREE, algo="a2c").result
    config = yaml.safe_load((train_on.run / "config.yaml").read_text())
    del config["hyperparameters"]["use_masks"], config["action_form"]
    (train_on.run / "config.yaml").write_text(yaml.safe_dump(config))
    assert runs.evaluate(train_on.run).result["mean_return"] == result["mean_return"] > 8


@pytest.mark.parametrize(
    ("wrapper", "message"), [("Sly", "turned a legal action into"), ("Dial", "cannot be kept to")]
)
def test_a_wrapper_that_masks_cannot_pass_is_refused(train_on, wrapper, message):
    with pytest.raises(InputError, match=message):
        train_on(Method, wrapped(wrapper))
    assert Method.breaches == 0
    assert train_on(Method, wrapped(wrapper), FREE).result["steps"] == 64


@pytest.mark.parametrize(
    ("mask", "message"),
    [([0] * 4, "allows no action"), ([0, -1e9, 0, 0], "holds -1e"), ([1] * 3, "needs 4 entries")],
)
def test_a_mask_that_makes_no_sense_gets_a_sentence(train_on, mask, message):
    with pytest.raises(InputError, match=message):
        train_on(type("Odd", (Rules,), {"action_masks": lambda self: mask}))


def test_masks_that_reset_does_not_give_are_refused(train_on):
    class Late(InInfo):
        reset = Rules.reset

    with pytest.raises(InputError, match="Give it in reset's info too"):
        train_on(Late)


def test_gymnasiums_own_masks_are_off_unless_asked_for(tmp_path, quick_runs):
    taxi = next(name for name in gym.registry if name.startswith("Taxi"))
    brief = {"env": taxi, "steps": 64, "evaluation": BRIEF["evaluation"]}
    assert not runs.train(brief | {"algo": "sarsa"}, out=tmp_path / "a").result["uses_masks"]
    asked = {"algo": "a2c", "hyperparameters": {"use_masks": True}}
    assert runs.train(brief | asked, out=tmp_path / "b").result["mean_return"] >= -200
