"""Exports act as the run does, without rlsuite, and so does `load_policy`, with it."""

import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import learner_cases
import numpy as np
import onnxruntime
import pytest
import torch
import toy_envs
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from learner_cases import load_tree, settings_of
from onnx_exports import reuse_translations
from own_envs import probe_briefly
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv

from rlsuite.agents.batches import choice_sizes
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.config import merge
from rlsuite.training.store import storage

pytestmark = pytest.mark.usefixtures("quick_runs", "one_layer")

VECTOR, LOPSIDED = (
    spaces.Box(-5, 20, (3,)),
    spaces.Box(np.float32([-0.01, 3]), np.float32([0.02, 9])),
)
MIXED = spaces.Dict(a=spaces.Discrete(3), b=VECTOR, c=spaces.MultiDiscrete([2, 4]))
IMAGE, CHOICE = spaces.Box(0, 255, (36, 40, 3), np.uint8), spaces.Discrete(5)
SEVERAL, CODES = spaces.MultiDiscrete([3, 2]), spaces.Box(32, 126, (16,), np.uint8)
NORMALIZED = {"normalize": {"observations": True}}
ROLLOUT = {"n_steps": 32, "batch_size": 32, "n_epochs": 2}
REPLAY = {"learning_starts": 32, "buffer_size": 99, "batch_size": 8, "train_freq": 4}
SMALL = {"policy_kwargs": {"net_arch": [8, 8]}}
LSTM = {"policy_kwargs": {"lstm_hidden_size": 8, "n_lstm_layers": 2}, "n_epochs": 1}
DUELING = {"dueling": True, "use_masks": False}
SQUASHED = {"use_sde": True, "policy_kwargs": {"squash_output": True}}

# The algorithm, the class that opens its zip, the spaces, the hyperparameters and other settings.
CASES = {
    "clipped": ("ppo", "PPO", VECTOR, LOPSIDED, ROLLOUT, NORMALIZED),
    "squashed": ("ppo", "PPO", VECTOR, LOPSIDED, ROLLOUT | SQUASHED, {}),
    "dict and masks": ("maskable-ppo", "MaskablePPO", MIXED, SEVERAL, ROLLOUT, NORMALIZED),
    "image": ("a2c", "A2C", IMAGE, spaces.MultiBinary(4), {}, {}),
    "lstm": ("recurrent-ppo", "RecurrentPPO", VECTOR, CHOICE, ROLLOUT | LSTM, {}),
    "dueling": ("dqn", "DQN", spaces.Discrete(30), CHOICE, REPLAY | DUELING, {}),
    "masked dqn": ("dqn", None, VECTOR, CHOICE, REPLAY | {"use_masks": True}, {}),
    "ladder": ("ladder", "DQN", CODES, CHOICE, REPLAY | {"dueling": True}, {}),
    "qrdqn": ("qrdqn", "QRDQN", VECTOR, CHOICE, REPLAY, {}),
    "td3": ("td3", "TD3", VECTOR, LOPSIDED, REPLAY | SMALL, NORMALIZED),
    "sac": ("sac", "SAC", MIXED, LOPSIDED, REPLAY | SMALL, {}),
    "crossq": ("crossq", "CrossQ", VECTOR, LOPSIDED, REPLAY | SMALL, {}),
    "ars": ("ars", "ARS", VECTOR, LOPSIDED, {"n_delta": 2, "zero_policy": False}, {}),
    "reinforce": ("reinforce", None, MIXED, SEVERAL, {}, NORMALIZED),
    "table": ("q-learning", None, spaces.Discrete(9), spaces.Discrete(3, start=-1), {}, {}),
    "table of vectors": ("sarsa", None, spaces.MultiDiscrete([9, 9]), CHOICE, {}, {}),
}


class Anything(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), self.np_random.normal(), False, False, {}

    def action_masks(self):
        parts = choice_sizes(self.action_space)
        return np.concatenate([self.np_random.permutation(size) > 0 for size in parts])


def train_anything(folder, algo, observations, actions, hyperparameters, settings, patch):
    spec = gym.envs.registration.EnvSpec(
        "Anything-v0", lambda: Anything(observations, actions), max_episode_steps=8
    )
    patch.setitem(gym.registry, spec.id, spec)
    checks = {"times": 1, "episodes": 1, "final_episodes": 2, "mode": "greedy"}
    own = {"env": spec.id, "algo": algo, "steps": 64, "hyperparameters": hyperparameters}
    unmasked = {} if algo == "maskable-ppo" else {"hyperparameters": {"use_masks": False}}
    runs.train(merge(unmasked, own, {"evaluation": checks}, settings), out=folder)


def shake(checkpoint):
    """So short a run leaves these networks with one favourite action, which would prove little."""
    state, random = load_tree(checkpoint), np.random.default_rng(0)
    for name, weight in state["learner"]["modules"]["policy"].items():
        weight[:] = random.normal(0, 0.3 if name.endswith("weight") else 0.1, weight.shape)
    storage.save_tree(checkpoint, state)


@pytest.fixture(scope="module")
def acted(tmp_path_factory):
    """For each case, the run's own actions and the folder where an outsider left the exports'."""
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        learner_cases.quicken(patch.setattr)
        probe_briefly(patch.setattr)
        reuse_translations(patch.setattr)
        for name, (algo, stock, observations, actions, *settings) in CASES.items():
            folder = tmp_path_factory.mktemp("export")
            train_anything(folder, algo, observations, actions, *settings, patch)
            if settings[0].get("dueling"):
                shake(folder / "checkpoints/latest.safetensors")
            runs.export(folder, onnx=True, checkpoint="latest")
            runs.export(folder, checkpoint="latest", bare=name == "masked dqn")
            policy, env = (
                runs.load_policy(folder, checkpoint="latest"),
                Anything(observations, actions),
            )
            env.reset(seed=0)
            (batches := batch_space(observations, 25)).seed(0)
            steps, state, own = [], None, []
            for _ in range(4):
                masks = (
                    np.array([env.action_masks() for _ in range(25)]) if policy.uses_masks else None
                )
                steps.append((seen := batches.sample(), masks))
                action, state = policy.predict(seen, state, action_masks=masks)
                own.append(action)
            (folder / "case.pkl").write_bytes(pickle.dumps({"class": stock, "steps": steps}))
            found[name] = np.array(own), folder
    outsider = Path(__file__).parents[1] / "support/outsider.py"
    subprocess.run([sys.executable, outsider, *(each[1] for each in found.values())], check=True)
    return found


@pytest.mark.parametrize("name", CASES)
def test_exports_act_as_the_run_does(acted, name):
    own, folder = acted[name]
    assert len(np.unique(own)) > 1
    found = pickle.loads((folder / "found.pkl").read_bytes())
    assert len(found) == 1 + bool(CASES[name][1])
    for actions in found.values():
        np.testing.assert_allclose(actions, own, atol=1e-5)


def test_alphazero_exports_its_network(tmp_path, monkeypatch):
    reuse_translations(monkeypatch.setattr)
    outcome = runs.train(settings_of("alphazero"), out=tmp_path)
    assert outcome.result["without_search"].keys() == outcome.result["opponents"].keys()
    assert "without the search, it wins" in outcome.summary["As exported"]
    session = onnxruntime.InferenceSession(runs.export(tmp_path, tmp_path / "go.onnx")[0])
    with runs.load(tmp_path) as loaded, torch.no_grad():
        game = loaded.learner.game
        states = game.play(game.start(8), np.arange(8))
        logits, values, _ = loaded.learner.network(torch.tensor(game.observe(states)))
    actions, _, exported = session.run(None, {"observation": game.observe(states)})
    np.testing.assert_equal(actions, np.where(game.legal(states), logits, -np.inf).argmax(axis=1))
    np.testing.assert_equal(actions, loaded.learner.choose_without_search(game, states))
    np.testing.assert_allclose(exported, values, atol=1e-5)


def test_an_export_never_overwrites_and_names_all_its_files(tmp_path):
    runs.train(settings_of("a2c"), out=tmp_path)
    (tmp_path / "model.vecnormalize.pkl").write_text("mine")
    with pytest.raises(InputError, match=r"vecnormalize\.pkl: already exists"):
        runs.export(tmp_path)
    assert not list(tmp_path.glob("*.zip"))
    written = runs.export(tmp_path, tmp_path / "new/a.zip")
    assert [each.name for each in written] == ["a.zip", "a.vecnormalize.pkl"]
    assert sorted(written) == sorted((tmp_path / "new").iterdir())


@pytest.mark.parametrize(
    "case", ["ppo", "recurrent-ppo", "stacked", "q-learning", "bidding", "alphazero", "dialogue"]
)
def test_any_run_loads_as_a_policy_that_plays_its_env(tmp_path, case):
    runs.train(settings_of(case, {"steps": 160}), out=tmp_path)
    policy = runs.load_policy(tmp_path)
    # To normalise its rewards, a dialogue's env would first score many replies.
    for_dialogue = {"partner": lambda turns: "we saw owls", "normalize": False}
    env = policy.make_env(**for_dialogue if case == "dialogue" else {})
    seen, ended = env.reset(seed=0)[0], False
    while not ended:
        masks = env.unwrapped.action_masks() if policy.uses_masks else None
        action = policy(seen, masks)
        assert type(action) is str if case == "dialogue" else action in env.action_space
        seen, _, *flags, _ = env.step(action)
        ended = any(flags)


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "CartPole-v1", "frame_stack": 3, **NORMALIZED},
        {"env": "CartPoleNoVel-v1", "algo": "recurrent-ppo", "hyperparameters": LSTM},
    ],
)
def test_a_policy_scores_what_the_run_reported(tmp_path, settings):
    checks = {"times": 1, "episodes": 1, "final_episodes": 10, "mode": "greedy"}
    short = {"shipped": False, "steps": 64, "hyperparameters": ROLLOUT, "evaluation": checks}
    reported = runs.train(merge(short, settings), out=tmp_path).result["mean_return"]
    policy, seed = runs.load_policy(tmp_path), runs.load(tmp_path).config.seed_for("test")
    (envs := DummyVecEnv([policy.make_env] * 10)).seed(seed)
    assert evaluate_policy(policy, envs, 10, warn=False)[0] == pytest.approx(reported)
    env, steps = policy.make_env(), 0
    for episode in range(10):
        (seen, _), ended = env.reset(seed=seed + episode), False
        policy.reset()
        while not ended:
            (seen, _, ended, *_), steps = env.step(policy(seen)), steps + 1
    assert steps / 10 == pytest.approx(reported)


def test_a_policy_takes_the_envs_own_spaces(tmp_path, monkeypatch):
    observations = spaces.Tuple([spaces.Discrete(3), VECTOR])
    masks = ROLLOUT | {"use_masks": True}
    train_anything(
        tmp_path, "ppo", observations, spaces.Discrete(3, start=7), masks, {}, monkeypatch
    )
    policy = runs.load_policy(tmp_path)
    assert policy(observations.sample(), [0, 1, 0]) == 8
    batch = batch_space(observations, 3).sample()
    assert policy.predict(batch, action_masks=np.eye(3))[0].tolist() == [7, 8, 9]
    with pytest.raises(InputError, match="needs the env's `action_masks"):
        policy(observations.sample())


def test_a_dialogue_is_no_onnx(tmp_path):
    runs.train(merge(learner_cases.QUICK, toy_envs.TINY_DIALOGUE, {"steps": 60}), out=tmp_path)
    with pytest.raises(InputError, match="dialogue cannot be exported as ONNX"):
        runs.export(tmp_path, onnx=True)
