import copy
import subprocess
import sys

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from rlsuite.agents import A2C, DQN, PPO, SAC, TD3, RecurrentPPO
from rlsuite.agents.deep import quick_start
from rlsuite.agents.deep.features import Features
from rlsuite.agents.torch_state import to_arrays
from rlsuite.networks.autograd import TorchNetwork
from rlsuite.networks.compiled import threads as sharding
from rlsuite.networks.compiled.lstm import CompiledLSTM
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatParameters

widths = st.lists(st.integers(1, 70), max_size=4)
activations = st.sampled_from([nn.Tanh, nn.ReLU])
SPACES = [
    spaces.Box(-2, 2, (5,)),
    spaces.Box(-2, 2, (2, 3), np.float64),
    spaces.Box(0, 255, (3, 4, 4), np.uint8),
    spaces.Discrete(9),
    spaces.MultiDiscrete([3, 4]),
    spaces.MultiBinary(4),
]


def assert_close(ours, theirs):
    theirs = theirs.detach().numpy()
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5 * max(1, np.abs(theirs).max()))


def compiled(*arguments, two_shards):
    with pytest.MonkeyPatch.context() as patch:
        limit = 0 if two_shards else 10**9
        patch.setattr("rlsuite.networks.compiled.network._WORTH_TWO_SHARDS", limit)
        return CompiledNetwork(*arguments)


def assert_gradients_are_autograds(parameters):
    for tensor, gradient in parameters.views(parameters.gradient()).items():
        assert_close(gradient, tensor.grad)


@given(widths, activations, st.sampled_from(SPACES), st.integers(1, 600), st.booleans())
def test_outputs_and_gradients_match_autograd(arch, activation, space, rows, two_shards):
    torch.manual_seed(rows)
    space.seed(rows)
    policy = DQNPolicy(space, spaces.Discrete(3), lambda _: 0.0, arch, activation)
    module = policy.q_net
    observations, delta = np.array([space.sample() for _ in range(rows)]), torch.randn(rows, 3)
    expected = module(torch.as_tensor(observations))
    expected.backward(delta)

    parameters = FlatParameters(module)
    network = compiled(parameters, [module.q_net], Features.of(module), two_shards=two_shards)
    outputs, tape = network.forward(observations)
    assert_close(outputs, expected)
    assert_close(network.infer(observations[:1]), expected[:1])
    network.backward(tape, delta.numpy())
    assert_gradients_are_autograds(parameters)


@given(widths, activations, st.integers(1, 300), st.booleans(), st.booleans())
def test_the_delta_at_the_input_of_twin_towers(arch, activation, rows, weights, two_shards):
    torch.manual_seed(rows)
    twins = nn.ModuleList(nn.Sequential(*create_mlp(4, 2, arch, activation, True)) for _ in "ab")
    untouched = copy.deepcopy(twins)
    inputs, delta = torch.randn(rows, 4, requires_grad=True), torch.randn(rows, 4)
    torch.cat([each(inputs) for each in twins], dim=1).backward(delta)

    parameters = FlatParameters(twins)
    on_torch = TorchNetwork(
        untouched, lambda x: torch.cat([each(x) for each in untouched], 1), untouched.train, True
    )
    for network in (compiled(parameters, [*twins], two_shards=two_shards), on_torch):
        _, tape = network.forward(inputs.detach().numpy())
        assert_close(network.backward(tape, delta.numpy(), weights, inputs=True), inputs.grad)
    assert all((each.grad is not None) == weights for each in untouched.parameters())
    if weights:
        assert_gradients_are_autograds(parameters)
    else:
        assert not parameters.gradient().any()


@pytest.mark.parametrize("shards", [(False, False), (True, False), (False, True)])
def test_a_trunk_and_its_head_chain_and_each_tape_is_its_own(shards):
    torch.manual_seed(0)
    whole = nn.Sequential(nn.Sequential(nn.Linear(3, 8), nn.Tanh()), nn.Sequential(nn.Linear(8, 2)))
    parameters = FlatParameters(whole)
    trunk, head = (
        compiled(parameters, [tower], two_shards=two)
        for tower, two in zip(whole, shards, strict=True)
    )
    for inputs in torch.randn(2, 300, 3):
        whole.zero_grad()
        whole(inputs).backward(delta := torch.randn(300, 2))
        hidden, trunk_tape = trunk.forward(inputs.numpy())
        _, head_tape = head.forward(hidden)
        trunk.forward(-inputs.numpy())
        trunk.backward(trunk_tape, head.backward(head_tape, delta.numpy(), inputs=True))
        assert_gradients_are_autograds(parameters)


FUNCTIONS = [nn.Tanh(), nn.ReLU(), nn.LeakyReLU(0.3), nn.ELU(0.7), nn.SiLU(), nn.GELU()]
FUNCTIONS += [nn.GELU("tanh"), nn.Hardtanh(-0.3, 0.8)]


@pytest.mark.parametrize("function", FUNCTIONS, ids=str)
def test_each_activation_and_its_slope_are_torchs_far_out_and_keep_nan(function):
    module = nn.Sequential(nn.Linear(1, 1), nn.Hardtanh(-1e9, 1e9), function)
    module.load_state_dict({"0.weight": torch.ones(1, 1), "0.bias": torch.zeros(1)})
    x = np.append(np.linspace(-20, 20, 4000), [-1e4, 1e4]).astype(np.float32)[:, None]
    exact = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    (expected := function(exact)).sum().backward()
    network = CompiledNetwork(FlatParameters(module), [module])
    y, tape = network.forward(x)
    np.testing.assert_allclose(y, expected.detach(), atol=1e-6, rtol=1e-6)
    slopes = network.backward(tape, np.ones_like(y), inputs=True)
    np.testing.assert_allclose(slopes, exact.grad, atol=5e-6)
    assert np.isnan(network.infer(np.full((1, 1), np.nan, np.float32))).all()


# Normalising a few units that are nearly equal magnifies rounding, in torch as much as here.
@given(st.sampled_from(FUNCTIONS), st.integers(11, 40), st.integers(1, 300), st.booleans())
def test_a_shared_trunk_with_its_own_features_read_matches_autograd(function, width, rows, two):
    torch.manual_seed(rows)
    trunk = nn.Sequential(
        nn.LayerNorm(5), nn.Linear(5, width + 1), nn.LayerNorm(width + 1), function
    )
    heads = nn.ModuleList(
        [nn.Linear(width + 1, 2), nn.Sequential(nn.SiLU(), nn.Linear(width + 1, 20))]
    )
    whole = nn.ModuleList([trunk, heads])
    for norm in trunk[0], trunk[2]:
        nn.init.normal_(norm.weight)
    inputs = torch.randn(rows, 5, requires_grad=True)
    hidden = trunk(inputs)
    expected = torch.hstack([heads[0](hidden), hidden, heads[1](hidden)])
    expected.backward(delta := torch.randn_like(expected))

    parameters = FlatParameters(whole)
    network = compiled(parameters, [[trunk, heads[0]], trunk, [trunk, heads[1]]], two_shards=two)
    outputs, tape = network.forward(inputs.detach().numpy())
    assert_close(outputs, expected)
    assert_close(network.backward(tape, delta.numpy(), inputs=True), inputs.grad)
    assert_gradients_are_autograds(parameters)


@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=7),
    st.integers(1, 40),
    st.integers(1, 3),
    st.integers(1, 2),
)
def test_an_lstm_goes_back_through_time_as_autograd_does(lengths, size, layers, count):
    torch.manual_seed(size)
    lstms = nn.ModuleList(nn.LSTM(3, size, layers) for _ in range(count))
    inputs, memory = torch.randn(sum(lengths), 3), torch.randn(count, layers, 2, len(lengths), size)
    expected = torch.stack([
        torch.cat([
            lstm(steps, first[:, :, index].unbind(1))[0]
            for index, steps in enumerate(inputs.split(lengths))
        ])
        for lstm, first in zip(lstms, memory, strict=True)
    ])  # fmt: skip
    expected.backward(delta := torch.randn_like(expected))

    network = CompiledLSTM(FlatParameters(lstms), lstms, 3)
    firsts = np.cumsum([0, *lengths[:-1]])
    outputs, tape = network.forward(inputs.numpy(), firsts, memory.numpy())
    assert_close(outputs, expected)
    assert_close(network.step(inputs.numpy()[firsts], memory.numpy())[0], expected[:, firsts])
    network.backward(tape, delta.numpy())
    assert_gradients_are_autograds(network.parameters)


def test_tanh_is_accurate_bounded_and_keeps_nan():
    module = nn.Sequential(nn.Linear(1, 1), nn.Tanh())
    module.load_state_dict({"0.weight": torch.ones(1, 1), "0.bias": torch.zeros(1)})
    x = np.append(np.linspace(-20, 20, 100_001), [1e30, -np.inf, np.nan]).astype(np.float32)
    y = CompiledNetwork(FlatParameters(module), [module]).infer(x[:, None])[:, 0]
    np.testing.assert_allclose(y, np.tanh(x.astype(float)), atol=7e-7, rtol=0)
    assert np.nanmax(np.abs(y)) == 1


def test_an_observation_outside_a_discrete_space_is_refused():
    with pytest.raises(ValueError, match="outside"):
        PPO("MlpPolicy", "FrozenLake-v1").predict(np.array([3, 16]))


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        (PPO, "CartPole-v1", {"n_steps": 64, "batch_size": 64, "n_epochs": 4}),
        (DQN, "CartPole-v1", {"target_update_interval": 10, "tau": 0.5}),
        (TD3, "Pendulum-v1", {"batch_size": 50, "train_freq": 4}),
        (RecurrentPPO, "CartPole-v1", {"n_steps": 32, "batch_size": 32, "n_epochs": 1}),
    ],
)
def test_results_do_not_depend_on_threads(monkeypatch, algorithm, env, settings):
    threaded_calls = []
    monkeypatch.setattr(sharding._threads, "account", threaded_calls.append)
    monkeypatch.setattr(sharding._threads, "resting_until", 0)

    def weights(threads):
        torch.set_num_threads(1)
        model = algorithm(
            next(iter(algorithm.policy_aliases)),
            env,
            seed=0,
            policy_kwargs={"net_arch": [250, 250]},
            **settings,
        )
        torch.set_num_threads(threads)
        model.learn(128 if algorithm is PPO else 160)
        assert torch.get_num_threads() == threads
        return model.policy.parameters_to_vector()

    alone = weights(1)
    assert not threaded_calls
    np.testing.assert_array_equal(weights(2), alone)
    assert threaded_calls or sharding.numba.config.NUMBA_NUM_THREADS == 1


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN, TD3, SAC])
def test_a_quickly_built_model_is_the_usual_one(algorithm, tmp_path):
    settings = {"policy": "MlpPolicy", "env": "Pendulum-v1", "seed": 0}
    if algorithm is DQN:
        settings["env"] = "CartPole-v1"
    if algorithm is PPO:
        settings["n_steps"] = 64
    usual = algorithm(**settings).learn(104)
    quick = quick_start.build(algorithm, **settings).learn(104)
    assert quick.path == "compiled"
    np.testing.assert_equal(*(to_arrays(each.get_parameters()) for each in (quick, usual)))
    quick.save(tmp_path / "model")
    opened = getattr(sb3, algorithm.__name__).load(tmp_path / "model")
    assert opened.policy_kwargs == usual.policy_kwargs
    assert quick.policy.optimizer_class is usual.policy.optimizer_class


def test_a_quickly_built_model_learns_saves_and_loads_without_torchs_compiler():
    code = """
import sys
from rlsuite.agents import A2C, SAC
from rlsuite.agents.deep import quick_start
for algorithm in (A2C, SAC):
    model = quick_start.build(algorithm, policy="MlpPolicy", env="Pendulum-v1").learn(5)
    model.set_parameters(model.get_parameters())
stock = quick_start.build(A2C.__bases__[-1], policy="MlpPolicy", env="Pendulum-v1")
stock.set_parameters(stock.get_parameters())
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
