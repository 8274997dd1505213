"""On the bare env, `load_policy` and each export do what the run did, or are refused."""

import base64
import csv
import json
import zipfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import stable_baselines3 as sb3
import torch
import toy_envs
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from onnx_exports import reuse_translations
from own_envs import Plain, play, probe_briefly
from scipy import stats
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import VecEnvWrapper

from rlsuite.agents import graphs
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.env.space_parts import assemble, name_of, part_at, parts_of

GREEDY = {"evaluation": {"mode": "greedy"}}
SAMPLED = {"evaluation": {"mode": "sampled"}}
VECTOR, PAIR = Box(-3, 3, (3,)), Box(np.float32([0, -9]), np.float32([4, -1]))
LSTM = {"hyperparameters": {"policy_kwargs": {"lstm_hidden_size": 4}}}


class Weighed(Plain):
    """Its return is a fingerprint of every action taken."""

    def pay(self, action):
        parts = [np.ravel(part_at(action, at)) for at in parts_of(self.action_space)]
        values = np.concatenate(parts)
        return float(values @ self.np_random.uniform(1, 2, len(values)))


class Onnx:
    """Plays an export as a program without rlsuite would, one observation at a time."""

    def __init__(self, file, env):
        self.session, self.env = onnxruntime.InferenceSession(file), env
        self.shapes = {each.name: each.shape[1:] for each in self.session.get_inputs()}
        self.random = np.random.default_rng(0)
        self.reset()

    def reset(self):
        self.memory = np.zeros((1, *self.shapes.get("memory", ())), np.float32)

    def outputs(self, observation, rows=1):
        feed = {
            name_of("observation", at): np.array([part_at(observation, at)] * rows, part.dtype)
            for at, part in parts_of(self.env.observation_space).items()
        }
        feed["memory"] = self.memory.repeat(rows, axis=0)
        feed["noise"] = self.random.random((rows, *self.shapes.get("noise", ())), np.float32)
        if "action_masks" in self.shapes:
            feed["action_masks"] = np.array([self.env.action_masks()] * rows)
        values = self.session.run(None, {name: feed[name] for name in self.shapes})
        return dict(zip((each.name for each in self.session.get_outputs()), values, strict=True))

    def __call__(self, observation):
        outputs, space = self.outputs(observation), self.env.action_space
        self.memory = outputs.get("next_memory", self.memory)
        return assemble(space, (outputs[name_of("action", at)][0, ...] for at in parts_of(space)))


def score(policy, env, run):
    """On the four episodes of the run's result."""
    with runs.load(run) as loaded:
        seed = loaded.config.seed_for("test")
    returns = []
    for episode in range(4):
        policy.reset()
        returns.append(play(lambda seen, _: policy(seen), env, seed + episode))
    return np.mean(returns)


class Negated(gym.ObservationWrapper):
    def observation(self, observation):
        return -observation


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class Peeking(gym.ObservationWrapper):
    def observation(self, observation):
        return observation * np.float32(self.unwrapped.steps % 2)


class Repeating(gym.Wrapper):
    def step(self, action):
        first = self.env.step(action)[1]
        seen, reward, *rest = self.env.step(action)
        return seen, first + reward, *rest


class Rarely(gym.Wrapper):
    def step(self, action):
        if self.np_random.random() < 1e-9:
            action = action * 0
        return self.env.step(action)


class Taxed(gym.Wrapper):
    def reset(self, **arguments):
        self.paid = 0
        return self.env.reset(**arguments)

    def step(self, action):
        seen, reward, terminated, truncated, info = self.env.step(action)
        self.paid += 1
        return seen, reward - 1, terminated, truncated or self.paid > 99, info


class VecNegated(VecEnvWrapper):
    def reset(self):
        return -self.venv.reset()

    def step_wait(self):
        seen, *rest = self.venv.step_wait()
        return -seen, *rest


class VecShowingRewards(VecNegated):
    def step_wait(self):
        seen, rewards, *rest = self.venv.step_wait()
        return seen + np.float32(rewards[:, None]), rewards, *rest


class Contrary(sb3.common.policies.ActorCriticPolicy):
    def _predict(self, observation, deterministic=False):
        return 2 - super()._predict(observation, deterministic)


@pytest.fixture(autouse=True)
def _own_classes(monkeypatch):
    for each in (
        Negated,
        Doubled,
        Peeking,
        Repeating,
        Rarely,
        Taxed,
        VecNegated,
        VecShowingRewards,
        Contrary,
    ):
        monkeypatch.setattr(toy_envs, each.__name__, each, raising=False)


@pytest.fixture(autouse=True)
def _no_repeated_work(monkeypatch):
    probe_briefly(monkeypatch.setattr)
    reuse_translations(monkeypatch.setattr)


RESCALED = {"RescaleAction": {"min_action": -0.01, "max_action": 0.01}}
NESTED = Tuple([Discrete(3, start=4), Dict(a=VECTOR, b=MultiDiscrete([2, 3]))])


@pytest.mark.parametrize(
    ("algo", "observations", "actions", "settings"),
    [
        ("ppo", NESTED, MultiDiscrete([[3], [4]], start=[[-1], [2]]), {}),
        ("dqn", Box(-3, 3, ()), Dict(a=Discrete(3, start=5), b=MultiBinary(2)), {}),
        ("td3", VECTOR, Tuple([Discrete(3), PAIR, Box(0, 500, (1,), np.int32)]), {}),
        ("ppo", Dict(a=VECTOR, b=Box(0, 255, (6, 5, 3), np.uint8)), PAIR, {"frame_stack": 3}),
        ("recurrent-ppo", VECTOR, PAIR, {"frame_stack": 2, **LSTM}),
        ("ppo", NESTED, PAIR, {"wrappers": ["FlattenObservation", RESCALED], "frame_stack": 2}),
    ],
    ids=str,
)
def test_onnx_scores_the_result_on_the_bare_env(train_on, algo, observations, actions, settings):
    make = partial(Weighed, observations, actions)
    reported = train_on(make, GREEDY, settings, algo=algo).result["mean_return"]
    env, run = make(), train_on.run
    assert score(runs.load_policy(run), env, run) == pytest.approx(reported)
    (file,) = runs.export(run, onnx=True)
    assert score(Onnx(file, env), env, run) == pytest.approx(reported, rel=1e-4)
    assert str(Path(graphs.__file__).parent).encode() not in file.read_bytes()
    assert b".py" not in file.read_bytes()
    with pytest.raises(InputError, match=r"model\.zip would not act as the run did.*--format onnx"):
        runs.export(run)
    assert runs.export(run, bare=True)[0].name == "model.zip"


class Picky(Plain):
    def action_masks(self):
        return np.array([False, True, True, True, False, True, True])


@pytest.mark.parametrize(
    ("algo", "env", "settings"),
    [
        ("ppo", partial(Picky, VECTOR, MultiDiscrete([5, 2])), SAMPLED),
        ("a2c", partial(Plain, VECTOR, MultiBinary(2)), SAMPLED),
        ("ppo", partial(Plain, VECTOR, Box(-1, 2, (2,))), SAMPLED),
        ("sac", partial(Plain, VECTOR, PAIR), SAMPLED),
        ("reinforce", partial(Plain, VECTOR, Discrete(3, start=1)), SAMPLED),
        ("td-prediction", partial(Plain, Discrete(2), Discrete(3)), {}),
    ],
)
def test_the_export_of_a_sampling_policy_draws_as_it_does(train_on, algo, env, settings):
    eager = {"hyperparameters": {"learning_rate": 0.003}}
    train_on(env, settings, eager, algo=algo)
    env = env()
    seen, policy = env.reset(seed=0)[0], runs.load_policy(train_on.run, checkpoint="latest")
    masks = [env.action_masks()] * 4000 if policy.uses_masks else None
    np.random.seed(0)
    torch.manual_seed(0)
    own = policy.predict(np.array([seen] * 4000), action_masks=masks)[0].reshape(4000, -1)
    (file,) = runs.export(train_on.run, onnx=True, checkpoint="latest")
    exported = Onnx(file, env).outputs(seen, 4000)["action"].reshape(4000, -1)
    for ours, theirs in zip(own.T, exported.T, strict=True):
        assert theirs.std() > 0
        assert stats.ks_2samp(ours, theirs).statistic < 0.05
    if policy.uses_masks:
        assert set(exported[:, 0]) <= {1, 2, 3}


def test_the_ends_of_the_noise_never_draw_a_masked_action():
    torch.manual_seed(0)
    masks = torch.tensor([[False, True, True, False]] * 1000)
    for end in (0.0, float(np.nextafter(np.float32(1), np.float32(0)))):
        noise = torch.full((1000, 1), end)
        chosen = graphs.choose(5 * torch.randn(1000, 4), masks, Discrete(4), noise)["action"]
        assert set(chosen.tolist()) <= {1, 2}
        assert graphs.gaussian(torch.zeros(1), torch.zeros(1), noise.repeat(1, 2)).isfinite().all()


def test_a_masked_policy_is_no_plain_zip(train_on):
    train_on(partial(Picky, VECTOR, Discrete(7)))
    with pytest.raises(InputError, match="cannot hold its action masks"):
        runs.export(train_on.run)
    assert not list(train_on.run.glob("*.zip"))


@pytest.mark.parametrize(
    "settings",
    [
        {"wrappers": ["toy_envs.Negated"]},
        {"wrappers": [{"FrameStackObservation": {"stack_size": 3}}, RESCALED]},
        {"vec_wrappers": ["toy_envs.VecNegated"], "frame_stack": 2},
    ],
    ids=str,
)
def test_a_policy_holds_wrappers_that_no_file_can(train_on, settings):
    make = partial(Weighed, VECTOR, PAIR)
    reported = train_on(make, GREEDY, settings).result["mean_return"]
    policy = runs.load_policy(train_on.run)
    for env in (make(), policy.make_env()):
        assert score(policy, env, train_on.run) == pytest.approx(reported)
    seen = make().reset(seed=1)[0]
    policy.reset()
    np.testing.assert_allclose(policy.predict(np.array([seen] * 2))[0][1], policy(seen), rtol=1e-4)
    for onnx in (False, True):
        with pytest.raises(InputError, match=r"cannot hold its (vec_)?wrappers"):
            runs.export(train_on.run, onnx=onnx)


@pytest.mark.parametrize("wrapper", ["Peeking", "Repeating", "Rarely"])
def test_a_wrapper_that_needs_the_real_env_cannot_be_forgotten(train_on, wrapper):
    make = partial(Weighed, VECTOR, PAIR)
    reported = train_on(make, GREEDY, {"wrappers": [f"toy_envs.{wrapper}"]}).result["mean_return"]
    policy = runs.load_policy(train_on.run)
    with pytest.raises(InputError, match=r"policy\.wrap\(env\)"):
        policy(make().reset()[0])
    assert score(policy, policy.wrap(make()), train_on.run) == pytest.approx(reported)
    with pytest.raises(InputError, match=wrapper):
        runs.export(train_on.run, onnx=True)


def test_a_vec_wrapper_that_needs_the_real_env_is_refused(train_on):
    train_on(Weighed, {"vec_wrappers": ["toy_envs.VecShowingRewards"]})
    with pytest.raises(InputError, match="cannot hold this run's vec_wrappers"):
        runs.load_policy(train_on.run)


def test_wrappers_that_leave_the_policy_alone_do_not_stop_an_export(train_on):
    wrappers = ["toy_envs.Doubled", "toy_envs.Taxed", {"TimeLimit": {"max_episode_steps": 5}}]
    result = train_on(Weighed, GREEDY, {"wrappers": wrappers, "vec_wrappers": ["VecCheckNan"]})[0]
    assert runs.export(train_on.run)
    policy = runs.load_policy(train_on.run)
    assert score(policy, policy.make_env(), train_on.run) == pytest.approx(result["mean_return"])


def test_a_policy_class_that_onnx_cannot_follow_is_refused(train_on):
    train_on(Weighed, {"hyperparameters": {"policy": "toy_envs.Contrary"}})
    with pytest.raises(InputError, match="in a way of its own"):
        runs.export(train_on.run, onnx=True)


def test_a_table_is_labelled_in_the_envs_own_terms(train_on):
    observations = Tuple([Discrete(2, start=7), Discrete(2)])
    train_on(partial(Weighed, observations, Discrete(3, start=-1)), algo="q-learning")
    with runs.export(train_on.run, checkpoint="latest")[0].open() as file:
        heading, *rows = csv.reader(file)
    assert heading == ["observation", "action -1", "action 0", "action 1"]
    assert sorted(row[0] for row in rows) == ["7 0", "7 1", "8 0", "8 1"]


def test_a_zip_with_relabelled_goals_opens_without_an_env(train_on):
    her = {"hyperparameters": {"replay_buffer_class": "HerReplayBuffer"}}
    train_on(partial(BitFlippingEnv, 4, max_steps=4), her, algo="dqn")
    seen = BitFlippingEnv(4).reset(seed=0)[0]
    model = sb3.DQN.load(runs.export(train_on.run)[0])
    assert model.predict(seen, deterministic=True)[0] == runs.load_policy(train_on.run)(seen)


def test_a_zip_with_our_own_code_in_it_names_no_folder(train_on):
    train_on(partial(Plain, Dict(board=Box(0, 255, (5, 5, 3), np.uint8))))
    (file,) = runs.export(train_on.run)
    with zipfile.ZipFile(file) as archive:
        contents = [archive.read(name) for name in archive.namelist()]
        pickles = [each for each in json.loads(archive.read("data")).values() if type(each) is dict]
    contents += [base64.b64decode(each.get(":serialized:", "")) for each in pickles]
    assert any(b"extractors.py" in each for each in contents)
    assert not any(str(Path(graphs.__file__).parent).encode() in each for each in contents)
    assert sb3.PPO.load(file).predict({"board": np.zeros((5, 5, 3), np.uint8)})[0] in range(3)
