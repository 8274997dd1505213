"""`use_masks` and `action_masks=` hold for every kind of discrete action, policy and path."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from toy_envs import Noise

from rlsuite.agents import A2C, DQN, PPO, RecurrentPPO
from rlsuite.core.errors import InputError

ACTIONS = {
    "discrete": (spaces.Discrete(4), [4]),
    "parts": (spaces.MultiDiscrete([3, 2, 4]), [3, 2, 4]),
    "bits": (spaces.MultiBinary(3), [2, 2, 2]),
}
VECTOR = spaces.Box(-1, 1, (3,))
POLICIES = {
    "compiled": ("MlpPolicy", VECTOR, {}),
    "mish": ("MlpPolicy", VECTOR, {"activation_fn": torch.nn.Mish}),
    "dict": ("MultiInputPolicy", spaces.Dict(a=VECTOR, b=spaces.MultiBinary(2)), {}),
    "image": (
        "CnnPolicy",
        spaces.Box(0, 255, (36, 36, 1), np.uint8),
        {"features_extractor_kwargs": {"features_dim": 4}},
    ),
}
SMALL = {
    PPO: {"n_steps": 16, "batch_size": 16, "n_epochs": 1},
    A2C: {},
    RecurrentPPO: {"n_steps": 16, "batch_size": 12, "n_epochs": 1},
    DQN: {"learning_starts": 16, "buffer_size": 99, "batch_size": 4, "exploration_final_eps": 0.5},
}


class Rules(Noise):
    """Each step forbids one choice in each part of the action, and raises if it is taken."""

    def __init__(self, kind, observations=VECTOR):
        actions, self.sizes = ACTIONS[kind]
        super().__init__(*copy.deepcopy([observations, actions]))

    def _forbid(self):
        self.forbidden = self.np_random.integers(self.sizes)

    def reset(self, **options):
        first = super().reset(**options)
        self._forbid()
        return first

    def action_masks(self):
        parts = zip(self.sizes, self.forbidden, strict=True)
        return np.concatenate([np.arange(size) != forbidden for size, forbidden in parts])

    def step(self, action):
        assert (np.ravel(action) != self.forbidden).all(), "an illegal action was taken"
        self._forbid()
        return super().step(action)


def build(algorithm, kind, policy, **settings):
    name, observations, policy_kwargs = POLICIES[policy]
    env = make_vec_env(lambda: Rules(kind, observations), 2)
    policy_kwargs = copy.deepcopy(policy_kwargs)
    if algorithm is RecurrentPPO:
        name = name.replace("Policy", "LstmPolicy")
        policy_kwargs["lstm_hidden_size"] = 8
    return algorithm(name, env, seed=0, policy_kwargs=policy_kwargs, **SMALL[algorithm], **settings)


def assert_predictions_are_legal(model, kind, policy):
    env = Rules(kind, POLICIES[policy][1])
    observation = env.reset(seed=0)[0]
    for deterministic in [True, False] * 8:
        masks = env.action_masks()
        action = model.predict(observation, deterministic=deterministic, action_masks=masks)[0]
        assert action.shape == env.action_space.shape
        observation = env.step(action)[0]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("algorithm", "kind"),
    [
        *((algorithm, kind) for algorithm in (PPO, A2C) for kind in ACTIONS),
        (RecurrentPPO, "parts"),
        (DQN, "discrete"),
    ],
)
def test_no_illegal_action_is_taken(algorithm, kind, policy):
    model = build(algorithm, kind, policy, use_masks=True).learn(64)
    assert model.path.split()[0] == ("compiled" if policy in ("compiled", "dict") else "torch")
    assert_predictions_are_legal(model, kind, policy)


@pytest.mark.parametrize("policy", ["compiled", "mish"])
@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN])
def test_masks_are_used_only_when_asked_for(algorithm, policy):
    model = build(algorithm, "discrete", policy)
    assert_predictions_are_legal(model, "discrete", policy)
    with pytest.raises(AssertionError, match="illegal"):
        model.learn(64)


@pytest.mark.parametrize("critic", [{}, {"shared_lstm": True}, {"shared_lstm": False}], ids=str)
def test_a_masked_lstm_learns_alike_on_both_paths(monkeypatch, critic):
    options = critic | {"enable_critic_lstm": not critic, "n_lstm_layers": 2}
    monkeypatch.setitem(POLICIES, "lstm", ("MlpPolicy", VECTOR, options))
    weights = {}
    for has_hook in (False, True):
        model = build(RecurrentPPO, "parts", "lstm", use_masks=True, learning_rate=0.003)
        if has_hook:
            model.policy.value_net.register_forward_hook(lambda *_: None)
        weights[model.learn(96).path.split()[0]] = model.policy.parameters_to_vector()
    np.testing.assert_allclose(weights["compiled"], weights["torch"], atol=1e-4)


def test_masks_survive_saving(tmp_path):
    model = build(A2C, "bits", "compiled", use_masks=True)
    model.save(tmp_path / "model")
    assert A2C.load(tmp_path / "model", model.get_env()).learn(64).use_masks


@pytest.mark.parametrize("policy", ["compiled", "mish"])
@pytest.mark.parametrize("kind", ["parts", "bits"])
def test_masked_chances_are_sb3_contribs(kind, policy):
    model = build(PPO, kind, policy, use_masks=True, learning_rate=0)
    torch.nn.init.normal_(model.policy.action_net.weight)
    buffer = model.learn(32).rollout_buffer
    rows = buffer.swap_and_flatten
    with torch.no_grad():
        hidden = model.policy.mlp_extractor.forward_actor(torch.tensor(rows(buffer.observations)))
        logits = model.policy.action_net(hidden)
    if kind == "bits":
        logits = torch.stack([torch.zeros_like(logits), logits], dim=2)
    distributions = sb3_contrib.common.maskable.distributions
    expected = distributions.make_masked_proba_distribution(model.action_space)
    expected.proba_distribution(logits).apply_masking(masks := rows(buffer.action_masks))
    log_probs = expected.log_prob(torch.tensor(rows(buffer.actions)).long())
    np.testing.assert_allclose(rows(buffer.log_probs).ravel(), log_probs, atol=1e-4)
    best = model.predict(rows(buffer.observations), None, None, True, masks)[0]
    np.testing.assert_array_equal(best, expected.mode())


@pytest.mark.parametrize("algorithm", [PPO, A2C])
def test_what_cannot_be_masked_is_refused(algorithm):
    with pytest.raises(InputError, match="Masks need Discrete"):
        algorithm("MlpPolicy", gym.make("Pendulum-v1"), use_masks=True)
    with pytest.raises(InputError, match="Masks need Discrete"):
        algorithm("MlpPolicy", "Pendulum-v1").predict(np.zeros(3), action_masks=[1, 0])
    with pytest.raises(InputError, match="action_masks"):
        algorithm("MlpPolicy", Noise(), use_masks=True).learn(1)
    model = build(algorithm, "parts", "compiled")
    for deterministic in (True, False):
        with pytest.raises(ValueError, match="allows no action"):
            model.predict(np.zeros(3), None, None, deterministic, [1, 1, 1, 0, 0, 1, 1, 1, 1])
