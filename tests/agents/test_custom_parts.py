"""A program's own code runs as it does in SB3, whatever part of a model it is attached to."""

import copy
import functools

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common import buffers, distributions, policies
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn
from torch.nn.utils import parametrizations, prune
from toy_envs import Forbidden, Noise

from rlsuite import agents
from rlsuite.core.errors import InputError

OFF_POLICY = {"learning_starts": 4, "buffer_size": 50, "batch_size": 4, "train_freq": 4}
SETTINGS = {
    "PPO": {"n_steps": 8, "batch_size": 8, "n_epochs": 1},
    "A2C": {"n_steps": 8},
    "DQN": OFF_POLICY | {"learning_rate": 1e-2, "target_update_interval": 8},
    "TD3": OFF_POLICY,
    "SAC": OFF_POLICY,
}
every_algorithm = pytest.mark.parametrize("name", list(SETTINGS))


def build(name, library=agents, kind=None, env=None, **settings):
    env = env or Noise(action_space=spaces.Box(-1, 3, (2,)) if name in ("TD3", "SAC") else None)
    settings = SETTINGS[name] | {"policy_kwargs": {"net_arch": [6, 6]}, "seed": 0} | settings
    model = (kind or getattr(library, name))("MlpPolicy", env, **settings)
    model.set_logger(Logger(None, []))
    return model


def layers(model):
    """The `Sequential` that the model acts with."""
    if isinstance(model, sb3.DQN):
        return model.q_net.q_net
    if isinstance(model, sb3.SAC):
        return model.actor.latent_pi
    return model.actor.mu if isinstance(model, sb3.TD3) else model.policy.mlp_extractor.policy_net


def optimizer(model):
    return (model.actor if isinstance(model, sb3.TD3 | sb3.SAC) else model.policy).optimizer


def buffer(model):
    return getattr(model, "replay_buffer", None) or model.rollout_buffer


def spy(owner, name, calls):
    original = getattr(owner, name)

    @functools.wraps(original)
    def counted(*args, **kwargs):
        calls.append(name)
        return original(*args, **kwargs)

    return counted


def wrap(owner, name, calls):
    setattr(owner, name, spy(owner, name, calls))


class Doubled(nn.Linear):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


def noting(calls):
    return lambda *_: calls.append("hook")


# Each alters a model, and may report to `calls`.
CHANGES = {
    "forward hook": lambda m, calls: layers(m)[0].register_forward_hook(noting(calls)),
    "pre-hook": lambda m, calls: layers(m)[1].register_forward_pre_hook(noting(calls)),
    "backward hook": lambda m, calls: layers(m)[2].register_full_backward_hook(noting(calls)),
    "tensor hook": lambda m, calls: layers(m)[0].bias.register_hook(noting(calls)),
    "accumulation hook": lambda m, calls: layers(m)[0].bias.register_post_accumulate_grad_hook(
        noting(calls)
    ),
    "optimizer hook": lambda m, calls: optimizer(m).register_step_post_hook(noting(calls)),
    "scheduler": lambda m, _: torch.optim.lr_scheduler.StepLR(optimizer(m), 1),
    "maximize": lambda m, _: optimizer(m).param_groups[0].update(maximize=True),
    "new group": lambda m, _: optimizer(m).add_param_group({"params": nn.Parameter(torch.ones(1))}),
    "new layer": lambda m, _: layers(m).__setitem__(2, nn.Linear(6, 6)),
    "new activation": lambda m, _: layers(m).__setitem__(1, nn.Sigmoid()),
    "added layer": lambda m, _: layers(m).append(nn.Softsign()),
    "new weight": lambda m, _: setattr(layers(m)[2], "weight", nn.Parameter(torch.eye(6))),
    "new class": lambda m, _: setattr(layers(m)[2], "__class__", Doubled),
    "pruned": lambda m, _: prune.l1_unstructured(layers(m)[2], "bias", 2),
    "layer's method": lambda m, calls: wrap(layers(m)[0], "forward", calls),
    "policy's method": lambda m, calls: wrap(m.policy, "set_training_mode", calls),
    "buffer's method": lambda m, calls: wrap(buffer(m), "add", calls),
    "model's method": lambda m, calls: wrap(m, "_update_info_buffer", calls),
    "env's method": lambda m, calls: wrap(m.env, "step_wait", calls),
}


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["PPO", "DQN", "TD3"])
def test_a_changed_model_learns_exactly_as_sb3s(name, change):
    results = []
    for library in (agents, sb3):
        model, calls = build(name, library), []
        model.predict(np.zeros(3), deterministic=True)  # ours is compiled before the change
        CHANGES[change](model, calls)
        results.append((model.learn(16), calls))
    (ours, our_calls), (stock, stock_calls) = results
    assert ours.path.startswith("sb3 (")
    assert our_calls == stock_calls
    torch.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict(), rtol=0, atol=0)


class Meddler(BaseCallback):
    """Makes a change at the tenth step, or before the rollout after the eighth."""

    def __init__(self, change, at_start):
        super().__init__()
        self.change, self.at_start, self.calls = change, at_start, []

    def _on_rollout_start(self):
        if self.at_start and self.num_timesteps == 8:
            self.change(self.model, self.calls)

    def _on_step(self):
        if not self.at_start and self.num_timesteps == 10:
            self.change(self.model, self.calls)
        return True


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("name", "at_start"), [("PPO", False), ("A2C", True), ("TD3", False)])
def test_a_change_by_a_callback_counts_from_that_step(name, at_start, change):
    meddlers = [Meddler(CHANGES[change], at_start) for _ in range(2)]
    ours = build(name).learn(24, meddlers[0])
    build(name, sb3).learn(24, meddlers[1])
    assert ours.path.startswith("sb3 (")
    if change == "policy's method":  # which SB3 calls before `on_rollout_start`, and we after it
        assert meddlers[0].calls
    else:
        assert meddlers[0].calls == meddlers[1].calls


@pytest.mark.parametrize(
    "change",
    [
        lambda m, _: optimizer(m).param_groups[0].update(weight_decay=5),
        lambda m, _: layers(m)[0].requires_grad_(False),
        lambda m, _: setattr(layers(m)[1], "negative_slope", 0.9),
    ],
    ids=["weight decay", "frozen", "slope"],
)
def test_a_change_that_can_be_compiled_counts_from_that_step_too(change):
    arguments = {"net_arch": [6, 6], "activation_fn": nn.LeakyReLU}
    models = [build("PPO", library, policy_kwargs=arguments) for library in (agents, sb3, sb3)]
    for model, callback in zip(
        models, [Meddler(change, False), Meddler(change, False), None], strict=True
    ):
        model.set_random_seed(0)
        model.learn(32, callback)
    ours, stock, unchanged = (each.policy.parameters_to_vector() for each in models)
    assert models[0].path == "compiled"
    assert np.abs(ours - stock).max() < 1e-5 < 1e-4 < np.abs(ours - unchanged).max()


def _noisy(self, observations):
    print("called")
    return self.net(observations)


def _skipping(self, observations):
    self.spare(observations)
    return self.net(observations)


@pytest.mark.parametrize(
    ("forward", "path"),
    [
        (lambda self, seen: self.spare(self.net(seen)), "compiled"),
        (lambda self, seen: self.net(self.net(seen)), "sb3 (its layers share parameters)"),
        (lambda self, seen: self.spare(seen), "sb3 (it has parameters that no layer uses)"),
        (lambda self, seen: self.net(seen) + seen, "sb3 (it uses Mine)"),
        (lambda self, seen: self.net(seen).relu(), "sb3 (it uses Mine)"),
        (lambda self, seen: self.net(seen) if self.training else seen, "sb3 (it uses Mine)"),
        (_skipping, "sb3 (it uses Mine)"),
        (_noisy, "sb3 (it uses Mine)"),
    ],
)
def test_only_an_extractor_that_is_a_plain_chain_is_compiled(forward, path):
    class Mine(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 3)
            self.net, self.spare = nn.Linear(3, 3), nn.Identity()

    Mine.forward = forward
    assert build("A2C", policy_kwargs={"features_extractor_class": Mine}).path == path


@pytest.mark.parametrize("change", ["new activation", "new class", "new weight", "added layer"])
@every_algorithm
def test_predict_follows_a_change_at_once(name, change):
    model, observations = build(name), np.random.default_rng(0).normal(size=(200, 3))
    assert model.path == "compiled"
    CHANGES[change](model, [])
    expected = model.policy.predict(observations, deterministic=True)[0]
    np.testing.assert_array_equal(model.predict(observations, deterministic=True)[0], expected)
    assert model.path != "compiled"


SKIPPED = ["train", "collect_rollouts", "_update_learning_rate", "_update_info_buffer"]
SKIPPED_OFF_POLICY = ["_sample_action", "_store_transition", "_on_step", "predict"]


@pytest.mark.parametrize(
    ("name", "method"),
    [("PPO", each) for each in SKIPPED]
    + [(name, each) for name in ("DQN", "TD3") for each in SKIPPED + SKIPPED_OFF_POLICY],
)
def test_a_subclasss_overrides_are_called_as_in_sb3(name, method):
    calls = [], []
    for library, seen in zip((agents, sb3), calls, strict=True):
        base = getattr(library, name)
        kind = type("Mine", (base,), {method: spy(base, method, seen)})
        model = build(name, kind=kind).learn(16)
        assert getattr(model, "path", None) in (None, f"sb3 (Mine.{method} is overridden)")
    assert calls[0] == calls[1] != []


@pytest.mark.parametrize("method", SKIPPED + SKIPPED_OFF_POLICY)
def test_overrides_are_called_beside_dqns_switches(method):
    calls = []
    kind = type("Mine", (agents.DQN,), {method: spy(agents.DQN, method, calls)})
    model = build("DQN", kind=kind, env=Forbidden(), use_masks=True, prioritized_replay=True)
    assert model.learn(16).path == f"torch (Mine.{method} is overridden)"
    assert calls
    stored = model.replay_buffer
    np.testing.assert_array_equal(stored.next_masks[:16], stored.next_observations[:16])


@pytest.mark.parametrize(
    ("owner", "method"),
    [
        (sb3.PPO, "train"),
        (policies.ActorCriticPolicy, "evaluate_actions"),
        (buffers.RolloutBuffer, "add"),
        (distributions.CategoricalDistribution, "entropy"),
        (DummyVecEnv, "step_wait"),
        (nn.Tanh, "forward"),
    ],
)
def test_a_patched_class_is_noticed(monkeypatch, owner, method):
    model, calls = build("PPO").learn(8), []
    monkeypatch.setattr(owner, method, spy(owner, method, calls))
    assert method in model.learn(8).path
    assert calls


@every_algorithm
def test_a_global_hook_fires_and_the_path_is_fast_again_without_it(name):
    model, calls = build(name).learn(8), []
    with nn.modules.module.register_module_forward_hook(noting(calls)):
        assert model.learn(8).path == "sb3 (torch has a global hook)"
    assert calls
    assert model.path == "compiled"


def test_a_policy_written_from_scratch_takes_the_slower_path():
    class Mine(policies.BasePolicy):
        def __init__(self, observations, actions, schedule, **_):
            super().__init__(observations, actions)
            self.logits = nn.Linear(3, 3)

        def _predict(self, observation, deterministic=False):
            return self.logits(observation).argmax(dim=1)

    model = agents.A2C(Mine, Noise())
    assert model.predict(np.zeros(3, np.float32))[0] in model.action_space
    assert model.path == "sb3 (it uses Mine)"


def test_other_parts_of_a_users_take_the_slower_path():
    class Tempered(distributions.CategoricalDistribution):
        pass

    class Pink(NormalActionNoise):
        pass

    model = build("PPO").learn(8)
    model.policy.action_dist = Tempered(3)
    assert model.path == "sb3 (it uses Tempered)"
    assert build("TD3", action_noise=Pink(np.zeros(2), np.ones(2))).path == "sb3 (it uses Pink)"
    parametrizations.weight_norm(layers(model := build("A2C").learn(8))[0])
    assert "ParametrizedLinear" in model.path
    (model := build("A2C").learn(8)).policy.double()
    assert "float64" in model.path
    model = build("A2C")
    layers(model)[2].weight = layers(model)[0].weight
    assert "do not fit" in model.path
    model = build("DQN")
    model.q_net_target = model.policy.q_net_target = model.q_net
    assert "share parameters" in model.learn(8).path


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_custom_sample_does_all_of_the_exploring(copies, masks):
    class OnlyLast(spaces.Discrete):
        def sample(self, mask=None):
            return self.n - 1 if mask is None else np.flatnonzero(mask)[-1]

    def make():
        env = Forbidden() if masks else Noise(spaces.MultiBinary(4))
        env.action_space = OnlyLast(4)
        return env

    model = build("DQN", env=make_vec_env(make, copies), use_masks=masks, exploration_final_eps=1)
    stored = model.learn(24).replay_buffer
    seen = stored.observations[: stored.pos].reshape(-1, 4)
    expected = [np.flatnonzero(each)[-1] for each in seen] if masks else 3
    np.testing.assert_array_equal(stored.actions[: stored.pos].ravel(), expected)


@every_algorithm
def test_harmless_additions_stay_compiled(name, tmp_path):
    class Mine(getattr(agents, name)):
        def learn(self, steps, callback):
            return super().learn(steps, callback)

        def dump_logs(self, *args):
            super().dump_logs(*args)

        def describe(self):
            return "mine"

    def reinitialize(model, _):
        nn.init.constant_(layers(model)[0].weight, 7)
        optimizer(model).state.clear()

    model = build(name, kind=Mine)
    model.learn(16, [CheckpointCallback(8, tmp_path), Meddler(reinitialize, at_start=False)])
    assert model.path == "compiled"
    assert layers(model)[0].weight.min() > 6
    assert 1 <= optimizer(model).state[layers(model)[0].weight]["step"] <= 2


@pytest.mark.parametrize("max_grad_norm", [0.01, 1e9])
@every_algorithm
def test_gradients_are_left_as_sb3_leaves_them(name, max_grad_norm):
    ours, stock = build(name), build(name, sb3).learn(16)
    ours.set_parameters(copy.deepcopy(stock.get_parameters()))
    ours._n_updates = stock._n_updates
    if name == "SAC":
        ours.log_ent_coef.data = stock.log_ent_coef.data.clone()
    setattr(
        ours, "replay_buffer" if name in ("DQN", "TD3", "SAC") else "rollout_buffer", buffer(stock)
    )
    for model in (ours, stock):
        set_random_seed(0)
        model.max_grad_norm, model._current_progress_remaining = max_grad_norm, 0.5
        model.train(*([3, 4] if name in ("DQN", "TD3", "SAC") else []))
    assert ours.path == "compiled"
    gradients = [[each.grad for each in model.policy.parameters()] for model in (ours, stock)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-6)


@every_algorithm
def test_gradients_can_be_kept_by_a_callback_and_read_after_learning(name):
    model, kept = build(name), []
    bias = layers(model)[0].bias
    model.learn(32, lambda *_: kept.append(bias.grad) or True)
    assert len({each.numpy().tobytes() for each in kept if each is not None}) >= 3
    assert layers(build(name).learn(16))[0].bias.grad.abs().sum() > 0


@every_algorithm
def test_callbacks_find_sb3s_local_variables(name):
    class Reader(BaseCallback):
        def _on_step(self):
            return True

        def _on_rollout_end(self):
            self.seen = {
                key: (type(value), getattr(value, "shape", value if type(value) is int else None))
                for key, value in self.locals.items()
                if key not in ("self", "terminal_obs", "terminal_value", "num_collected_episodes")
            }

    readers = Reader(), Reader()
    for library, reader in zip((agents, sb3), readers, strict=True):
        build(name, library).learn(16, reader)
    assert {key: readers[0].seen.get(key) for key in readers[1].seen} == readers[1].seen


def test_code_that_would_drop_the_masks_is_refused():
    class Copied(agents.PPO):
        def train(self):
            self._n_updates += 1

    class Careless(agents.DQN):
        def _sample_action(self, *_):
            return np.zeros(1, int), np.zeros(1, int)

    with pytest.raises(InputError, match=r"Copied\.train replaces"):
        build("PPO", kind=Copied, env=Forbidden(), use_masks=True).learn(8)
    with pytest.raises(InputError, match="masks forbid"):
        build("DQN", kind=Careless, env=Forbidden(), use_masks=True).learn(40)
    model = build("A2C", env=Forbidden(), use_masks=True)
    wrap(model.policy, "evaluate_actions", [])
    with pytest.raises(InputError, match="evaluate_actions is overridden"):
        model.learn(8)
