"""From equal weights and equal batches, our algorithms do what SB3's do."""

import copy
import inspect
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule, set_random_seed
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn
from toy_envs import Forbidden, Noise

from rlsuite import agents
from rlsuite.agents.batches import mask_width

BOX = spaces.Box(-1, 3, (2,))
PARTS = spaces.Dict(
    z=spaces.Box(-2, 2, (2, 3)),
    a=spaces.Discrete(4),
    m=spaces.MultiDiscrete([2, 3]),
    b=spaces.MultiBinary(2),
)
BOXES = spaces.Dict(z=spaces.Box(-2, 2, (2, 3)), a=spaces.Box(0, 1, (1,)))
BASE = {
    "PPO": {"n_steps": 32, "batch_size": 24, "n_epochs": 3, "learning_rate": 3e-3},
    "A2C": {},
    "DQN": {"learning_starts": 20, "target_update_interval": 9, "learning_rate": 1e-3},
    "DDPG": {"learning_starts": 20, "batch_size": 16, "policy_kwargs": {"net_arch": [20, 12]}},
}
BASE["TD3"] = BASE["SAC"] = BASE["DDPG"]
BASE["TQC"] = BASE["DDPG"] | {"policy_kwargs": {"net_arch": [20, 12], "n_quantiles": 7}}
BASE["QRDQN"] = BASE["DQN"] | {"policy_kwargs": {"n_quantiles": 9}}
BASE["MaskablePPO"] = BASE["PPO"]
BASE["RecurrentPPO"] = BASE["PPO"] | {"policy_kwargs": {"lstm_hidden_size": 10}}
parents = SimpleNamespace(**vars(sb3_contrib) | vars(sb3))
pytestmark = pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")
every_algorithm = pytest.mark.parametrize("name", list(BASE))


class Masked(Noise):
    """Its masks change at every step. Any action is taken, and a mask may allow none."""

    def action_masks(self):
        return np.random.default_rng(self.steps).random(mask_width(self.action_space)) < 0.6


class Trunk(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 6)
        self.first = nn.Sequential(nn.Flatten(), nn.Linear(spaces.flatdim(space), 8))
        self.rest = nn.Sequential(nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 6), nn.Tanh())

    def forward(self, observations):
        hidden = self.first(observations)
        return self.rest(hidden)


def policy_with(**arguments):
    return {"policy_kwargs": arguments}


def build(library, name, normalize=False, observations=None, actions=None, **settings):
    actions = actions or (BOX if name in ("DDPG", "TD3", "SAC", "TQC") else None)
    kind = Masked if name == "MaskablePPO" else Noise
    env = make_vec_env(lambda: kind(*copy.deepcopy([observations, actions])), 3)
    arguments = BASE[name].get("policy_kwargs", {}) | settings.get("policy_kwargs", {})
    settings = copy.deepcopy(BASE[name] | settings | policy_with(**arguments))
    policy = "MultiInputPolicy" if isinstance(observations, spaces.Dict) else "MlpPolicy"
    if name == "RecurrentPPO":
        policy = policy.replace("Policy", "LstmPolicy")
    model = getattr(library, name)(
        policy, VecNormalize(env) if normalize else env, seed=0, **settings
    )
    model.set_logger(Logger(None, []))
    return model


DECAY = {"weight_decay": 0.3}
SQUASHED_SDE = {"actions": BOX, "use_sde": True, "sde_sample_freq": 4, "ent_coef": 0.05}
SQUASHED_SDE |= policy_with(squash_output=True, use_expln=True, log_std_init=0.001, net_arch=[3])


def assert_same_updates(ours, stock, train):
    for round_ in range(3):
        for model in (ours, stock):
            set_random_seed(round_)
            model._current_progress_remaining = 1 - round_ / 4
            model.logger.dump()
            train(model)
        logged = dict(stock.logger.name_to_value)
        assert dict(ours.logger.name_to_value) == pytest.approx(logged, rel=1e-3, abs=1e-5)
    torch.testing.assert_close(
        ours.policy.state_dict(), stock.policy.state_dict(), rtol=0, atol=2e-5
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PPO", {}),
        ("PPO", {"clip_range": 0.02, "clip_range_vf": 0.05, "ent_coef": 0.1, "vf_coef": 0.9}),
        ("PPO", {"normalize_advantage": False, "max_grad_norm": 100}),
        ("PPO", {"target_kl": 2e-4, "n_epochs": 10}),
        (
            "PPO",
            {"learning_rate": LinearSchedule(1e-2, 0, 1), "clip_range": LinearSchedule(0.1, 0, 1)},
        ),
        ("PPO", {"actions": BOX, "ent_coef": 0.05, "normalize": True}),
        ("PPO", {"observations": spaces.Discrete(11), "batch_size": 95}),
        ("PPO", {"policy_kwargs": {"net_arch": {"pi": [], "vf": [9, 8, 7]}}}),
        ("PPO", {"policy_kwargs": {"activation_fn": torch.nn.ReLU, "net_arch": [200, 200]}}),
        ("PPO", {"observations": PARTS}),
        ("PPO", {"actions": spaces.MultiDiscrete([2, 4, 3]), "ent_coef": 0.1}),
        ("PPO", {"actions": spaces.MultiBinary(3), "ent_coef": 0.1}),
        ("PPO", policy_with(activation_fn=nn.SiLU, optimizer_class=torch.optim.AdamW)),
        ("PPO", policy_with(features_extractor_class=Trunk)),
        ("PPO", policy_with(features_extractor_class=Trunk, share_features_extractor=False)),
        ("PPO", {"actions": BOX, "use_sde": True, "ent_coef": 0.05}),
        ("PPO", SQUASHED_SDE),
        ("A2C", {"actions": BOX, "use_sde": True} | policy_with(full_std=False)),
        ("A2C", policy_with(optimizer_class=torch.optim.RMSprop, optimizer_kwargs=DECAY)),
        ("MaskablePPO", {"ent_coef": 0.1, "batch_size": None}),
        ("MaskablePPO", {"actions": spaces.MultiDiscrete([2, 4]), "observations": PARTS}),
        ("MaskablePPO", {"actions": spaces.MultiBinary(3), "ent_coef": 0.1}),
        ("RecurrentPPO", {"ent_coef": 0.1, "clip_range_vf": 0.05}),
        ("RecurrentPPO", {"actions": BOX} | policy_with(n_lstm_layers=2)),
        ("RecurrentPPO", {"actions": BOX, "use_sde": True, "batch_size": 96}),
        ("RecurrentPPO", {"observations": BOXES} | policy_with(enable_critic_lstm=False)),
        ("RecurrentPPO", policy_with(enable_critic_lstm=False, shared_lstm=True)),
        ("A2C", {}),
        ("A2C", {"actions": spaces.MultiBinary(1)}),
        ("A2C", {"use_rms_prop": False, "normalize_advantage": True, "ent_coef": 0.1}),
        ("A2C", {"actions": BOX, "gae_lambda": 0.9}),
    ],
    ids=str,
)
def test_on_policy_updates(name, options):
    ours, stock = build(agents, name, **options), build(parents, name, **options)
    before = ours.policy.parameters_to_vector()
    stock.learn(1)  # leaves an optimizer state and a full buffer to carry on from
    ours.set_parameters(copy.deepcopy(stock.get_parameters()))
    ours.rollout_buffer, ours._n_updates = stock.rollout_buffer, stock._n_updates
    assert_same_updates(ours, stock, lambda model: model.train())
    assert ours.path == "compiled"
    assert np.abs(ours.policy.parameters_to_vector() - before).max() > 1e-3


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("DQN", {}),
        ("DQN", {"n_steps": 4, "buffer_size": 60, "max_grad_norm": 0.1}),
        ("DQN", {"normalize": True, "n_steps": 2}),
        ("DQN", {"observations": spaces.Discrete(11)}),
        (
            "DQN",
            {
                "optimize_memory_usage": True,
                "buffer_size": 60,
                "replay_buffer_kwargs": {"handle_timeout_termination": False},
            },
        ),
        ("DQN", {"observations": PARTS}),
        ("TD3", {"observations": PARTS}),
        ("DDPG", {}),
        ("DDPG", {"observations": spaces.Discrete(5), "tau": 0.3}),
        ("TD3", {}),
        ("TD3", {"policy_delay": 3, "n_steps": 3, "normalize": True, "target_policy_noise": 0.9}),
        ("TD3", {"policy_kwargs": {"n_critics": 3, "net_arch": {"pi": [7], "qf": [9, 9]}}}),
        ("TD3", policy_with(optimizer_kwargs=DECAY, activation_fn=nn.LeakyReLU)),
        ("DQN", policy_with(features_extractor_class=Trunk, activation_fn=nn.ELU)),
        ("SAC", {}),
        ("SAC", {"ent_coef": 0.3, "target_update_interval": 3, "n_steps": 3, "normalize": True}),
        ("SAC", {"ent_coef": "auto_0.1", "target_entropy": 1, "observations": PARTS}),
        ("SAC", {"learning_rate": LinearSchedule(1e-2, 0, 1)} | policy_with(n_critics=3)),
        ("SAC", {"use_sde": True} | policy_with(log_std_init=-1, clip_mean=0.2)),
        ("TQC", {}),
        ("TQC", {"top_quantiles_to_drop_per_net": 0, "use_sde": True}),
        ("TQC", {"n_steps": 2, "ent_coef": 0.2} | policy_with(n_critics=3)),
        ("QRDQN", {}),
        ("QRDQN", {"n_steps": 3, "max_grad_norm": 0.1, "observations": spaces.Discrete(5)}),
    ],
    ids=str,
)
def test_off_policy_updates(name, options):
    ours, stock = build(agents, name, **options), build(parents, name, **options)
    stock.learn(100)
    ours.set_parameters(copy.deepcopy(stock.get_parameters()))
    ours.replay_buffer, ours._n_updates = stock.replay_buffer, stock._n_updates
    ours._vec_normalize_env = stock._vec_normalize_env
    if getattr(stock, "log_ent_coef", None) is not None:
        ours.log_ent_coef.data = stock.log_ent_coef.data.clone()
    assert_same_updates(ours, stock, lambda model: model.train(4, 16))
    assert ours.path == "compiled"


class TwoForbidden(Forbidden):
    """Two parts: the choice in `Forbidden`, and one of three of which the second is illegal."""

    action_space = spaces.MultiDiscrete([4, 3])

    def action_masks(self):
        return np.append(super().action_masks(), [True, False, True])

    def step(self, action):
        return super().step(action[0])


@pytest.mark.parametrize("kind", [Forbidden, TwoForbidden])
@pytest.mark.parametrize("policy", ["MlpPolicy", "MultiInputPolicy"])
def test_masked_updates_match_maskable_ppo(policy, kind):
    settings = BASE["PPO"] | {"ent_coef": 0.1, "seed": 0}
    env = kind(as_dict=policy != "MlpPolicy")
    if policy != "MlpPolicy":  # an activation that is not compiled
        settings["policy_kwargs"] = {"activation_fn": torch.nn.Mish}
    stock = sb3_contrib.MaskablePPO(policy, env, **settings).learn(1)
    ours = agents.PPO(policy, env, use_masks=True, **settings).learn(1)
    ours.set_parameters(copy.deepcopy(stock.get_parameters()))
    ours.rollout_buffer.__dict__.update(copy.deepcopy(vars(stock.rollout_buffer)))
    ours.rollout_buffer.action_masks = stock.rollout_buffer.action_masks.astype(bool)
    assert_same_updates(ours, stock, lambda model: model.train())
    assert ours.path.split()[0] == ("compiled" if policy == "MlpPolicy" else "torch")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalize": True},
        {"observations": spaces.Discrete(6)},
        {"actions": BOX},
        {"actions": spaces.MultiDiscrete([2, 3])},
        {"actions": spaces.MultiBinary(2)},
    ],
    ids=str,
)
def test_rollouts_store_and_bootstrap_alike(options):
    # The env ignores actions, and the weights stay put, so all but the actions must agree.
    models = [
        build(library, "PPO", learning_rate=0, **options).learn(150)
        for library in (agents, parents)
    ]
    next(models[0].rollout_buffer.get())
    ours, stock = (model.rollout_buffer for model in models)
    for name in ("observations", "rewards", "episode_starts", "values", "advantages", "returns"):
        np.testing.assert_allclose(getattr(ours, name), getattr(stock, name), atol=1e-4)
    actions = torch.as_tensor(ours.actions).float().squeeze(-1)
    log_probs = models[1].policy.evaluate_actions(torch.as_tensor(ours.observations), actions)[1]
    np.testing.assert_allclose(ours.log_probs.ravel(), log_probs.detach(), atol=1e-4)
    returns = [[episode["r"] for episode in model.ep_info_buffer] for model in models]
    assert returns[0] == returns[1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("DQN", {"buffer_size": 90}),
        ("DQN", {"normalize": True}),
        ("DQN", {"observations": spaces.Discrete(6)}),
        ("TD3", {"action_noise": NormalActionNoise(np.zeros(2), np.ones(2))}),
    ],
    ids=str,
)
def test_replay_buffers_fill_alike(name, options):
    ours, stock = (build(library, name, **options).learn(150) for library in (agents, parents))
    for part in (
        "observations",
        "next_observations",
        "rewards",
        "dones",
        "timeouts",
        "pos",
        "full",
    ):
        stored = getattr(ours.replay_buffer, part), getattr(stock.replay_buffer, part)
        if part == "next_observations" and options.get("normalize"):
            # An episode's last is normalised and back again, by statistics that round otherwise.
            np.testing.assert_allclose(*stored, atol=1e-6)
        else:
            np.testing.assert_equal(*stored)
    for counter in ("num_timesteps", "_episode_num", "_n_updates"):
        assert getattr(ours, counter) == getattr(stock, counter)
    assert stock.replay_buffer.timeouts.any()
    assert name == "DQN" or np.abs(ours.replay_buffer.actions).max() == 1  # stored scaled


def test_dqns_target_network_follows_on_sb3s_schedule():
    def moves(library):
        model, seen = build(library, "DQN", tau=0.5, train_freq=1, learning_starts=0), []
        bias = model.q_net_target.q_net[-1].bias
        model.learn(90, lambda *_: seen.append(bias.sum().item()) or True)
        return np.flatnonzero(np.diff(seen)).tolist()

    assert moves(agents) == moves(parents) != []


class Diary(BaseCallback):
    WATCHED = ("actions", "new_obs", "rewards", "dones", "infos", "values", "log_probs")
    WATCHED += ("obs_tensor", "clipped_actions", "buffer_actions", "n_steps", "num_collected_steps")
    WATCHED += ("lstm_states", "episode_starts")

    def __init__(self):
        super().__init__()
        self.events = []

    def _on_rollout_start(self):
        self.events.append(("start", sorted(self.logger.name_to_value)))

    def _on_rollout_end(self):
        self.events.append("end")

    def _on_step(self):
        seen = {name: self.locals[name] for name in self.WATCHED if name in self.locals}
        if isinstance(self.model, sb3_contrib.MaskablePPO):
            seen.pop("clipped_actions", None)  # which only ours has
        kinds = {name: (type(each), getattr(each, "shape", None)) for name, each in seen.items()}
        self.events.append((self.num_timesteps, kinds, seen.get("n_steps")))
        return self.num_timesteps < 200


@every_algorithm
def test_callbacks_see_the_same_and_can_stop(name):
    diaries = Diary(), Diary()
    for library, diary in zip((agents, parents), diaries, strict=True):
        assert build(library, name).learn(1000, diary, log_interval=None).num_timesteps == 201
    assert diaries[0].events == diaries[1].events


@every_algorithm
def test_the_arguments_and_defaults_are_sb3s(name):
    ours, stock = getattr(agents, name), getattr(parents, name)
    assert issubclass(ours, stock)
    for method in ("__init__", "predict"):
        own, theirs = (
            inspect.signature(getattr(each, method)).parameters for each in (ours, stock)
        )
        assert [(each.name, each.default) for each in theirs.values()] == [
            (each.name, each.default) for each in own.values()
        ][: len(theirs)]


def test_saved_models_open_in_stock_sb3_without_rlsuite_and_back(tmp_path):
    observations = np.random.default_rng(0).uniform(-2, 2, (50, 3)).astype(np.float32)
    np.save(tmp_path / "observations.npy", observations)
    models = {name: build(agents, name).learn(100) for name in BASE}
    for name, model in models.items():
        model.save(tmp_path / name)
    code = f"""
import sys, numpy, sb3_contrib, stable_baselines3
sys.modules["rlsuite"] = None
for name in {list(BASE)}:
    model = (vars(sb3_contrib) | vars(stable_baselines3))[name].load(name)
    numpy.save(name, model.predict(numpy.load("observations.npy"), deterministic=True)[0])
    model.save(name + "-stock")
"""
    subprocess.run([sys.executable, "-W", "error", "-c", code], cwd=tmp_path, check=True)
    for name, model in models.items():
        back = getattr(agents, name).load(tmp_path / f"{name}-stock", model.get_env())
        for each in (model, back):
            actions = each.predict(observations, deterministic=True)[0]
            np.testing.assert_allclose(actions, np.load(tmp_path / f"{name}.npy"), atol=1e-5)
        torch.testing.assert_close(
            *(
                {key: part.get("state", part) for key, part in each.get_parameters().items()}
                for each in (model, back)
            )
        )
        assert back.learn(50).path == "compiled"


@every_algorithm
def test_predict_has_sb3s_shapes_and_follows_replaced_weights(name):
    ours, stock = build(agents, name).learn(50), build(parents, name)
    vector = np.random.default_rng(0).normal(size=stock.policy.parameters_to_vector().shape)
    for model in (ours, stock):
        model.policy.load_from_vector(vector)
    for shape in [(3,), (1, 3), (20, 3)]:
        observation = np.random.default_rng(1).normal(size=shape)
        expected = stock.predict(observation, deterministic=True)[0]
        np.testing.assert_allclose(
            ours.predict(observation, deterministic=True)[0], expected, atol=1e-4, strict=True
        )
        assert ours.predict(observation)[0].shape == expected.shape
    with pytest.raises(ValueError, match="shape"):
        ours.predict(np.zeros(6))


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("SAC", policy_with(features_extractor_class=Trunk), "Trunk"),
        ("MaskablePPO", policy_with(activation_fn=nn.Mish), "Mish"),
        ("RecurrentPPO", policy_with(n_lstm_layers=2, lstm_kwargs={"dropout": 0.1}), "dropout"),
        ("RecurrentPPO", SQUASHED_SDE, "squash_output"),
        ("QRDQN", policy_with(activation_fn=nn.Mish), "Mish"),
        ("A2C", {"policy_kwargs": {"activation_fn": torch.nn.Mish}}, "Mish"),
        (
            "DQN",
            {"policy_kwargs": {"optimizer_class": torch.optim.SGD}, "learning_starts": 99},
            "SGD",
        ),
        (
            "TD3",
            {"policy_kwargs": {"optimizer_kwargs": {"amsgrad": True}, "net_arch": [8]}},
            "amsgrad",
        ),
    ],
    ids=str,
)
def test_everything_else_runs_sb3s_own_methods(name, options, reason):
    ours, stock = (build(library, name, **options).learn(100) for library in (agents, parents))
    assert ours.path.startswith("sb3")
    assert reason in ours.path
    torch.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "actions",
    [None, BOX, spaces.Box(-1, 1, (2, 3)), spaces.MultiDiscrete([2, 5]), spaces.MultiBinary(4)],
    ids=str,
)
@pytest.mark.parametrize("name", ["PPO", "A2C"])
def test_one_seed_gives_sb3s_own_run(name, actions):
    results = []
    for library in (agents, parents):
        model = build(library, name, actions=actions).learn(150)
        sampled = model.predict(np.ones((20, 3)))[0]
        results.append((model.policy.parameters_to_vector(), sampled))
    np.testing.assert_allclose(results[0][0], results[1][0], atol=1e-4)
    np.testing.assert_allclose(results[0][1], results[1][1], atol=1e-3, strict=True)


def test_predict_gives_sb3s_advice_on_the_pair_that_reset_returns():
    with pytest.raises(ValueError, match="mixing Gym API"):
        build(agents, "PPO").predict(Noise().reset())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PPO", {"actions": BOX, "use_sde": True}),
        ("PPO", SQUASHED_SDE),
        ("MaskablePPO", {"normalize": True}),
        ("MaskablePPO", {"actions": spaces.MultiDiscrete([2, 3])}),
        ("RecurrentPPO", {}),
        ("RecurrentPPO", {"actions": BOX} | policy_with(n_lstm_layers=2, enable_critic_lstm=False)),
    ],
    ids=str,
)
def test_one_seed_gives_the_parents_own_rollouts(name, options):
    ours, stock = (build(library, name, **options).learn(150) for library in (agents, parents))
    assert ours.path == "compiled"
    next(ours.rollout_buffer.get())
    for key, theirs in vars(stock.rollout_buffer).items():
        if isinstance(theirs, np.ndarray) and not key.startswith("seq_"):
            own = getattr(ours.rollout_buffer, key)
            np.testing.assert_allclose(own, theirs, atol=2e-3, rtol=1e-3, err_msg=key)
    np.testing.assert_allclose(
        *(each.policy.parameters_to_vector() for each in (ours, stock)), atol=2e-4
    )


def test_an_lstms_predictions_carry_and_wipe_its_memory_alike():
    models = [build(library, "RecurrentPPO", actions=BOX) for library in (agents, parents)]
    random, states = np.random.default_rng(0), [None, None]
    for _ in range(5):
        seen, starts = random.normal(size=(4, 3)), random.random(4) < 0.3
        pairs = zip(models, states, strict=True)
        actions, states = zip(
            *(each.predict(seen, own, starts, True) for each, own in pairs), strict=True
        )
        np.testing.assert_allclose(*actions, atol=1e-5, strict=True)
        np.testing.assert_allclose(*states, atol=1e-5, strict=True)
    one_episode = tuple(half[:, :1] for half in states[0])
    np.testing.assert_allclose(*(each.predict(seen, one_episode, None, True)[0] for each in models))
    with pytest.raises(RuntimeError, match="size"):
        models[0].predict(seen, tuple(half[..., :3] for half in one_episode))
    with pytest.raises(ValueError, match="state should be"):
        models[0].predict(seen, tuple(half[..., :3] for half in states[0]))


def test_maskable_ppo_can_learn_without_masks_and_refuses_an_env_that_lacks_them():
    models = [build(each, "MaskablePPO").learn(1, use_masking=False) for each in (agents, parents)]
    np.testing.assert_allclose(*(each.policy.parameters_to_vector() for each in models), atol=1e-4)
    with pytest.raises(ValueError, match="does not support action masking"):
        agents.MaskablePPO("MlpPolicy", Noise()).learn(1)


@pytest.mark.parametrize("name", ["PPO", "RecurrentPPO"])
def test_frozen_parameters_neither_move_nor_decay_nor_count_in_the_norm(name):
    options = policy_with(optimizer_class=torch.optim.AdamW, optimizer_kwargs=DECAY)
    models = [build(library, name, **options).learn(1) for library in (agents, parents)]
    for model in models:
        frozen = model.policy.mlp_extractor.value_net[0].requires_grad_(False).weight
        before = frozen.clone()
        set_random_seed(0)
        model.train()
        assert torch.equal(frozen, before)
        assert frozen.grad is None
    assert models[0].path == "compiled"
    np.testing.assert_allclose(*(each.policy.parameters_to_vector() for each in models), atol=1e-4)
