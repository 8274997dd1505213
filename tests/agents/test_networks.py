import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from rlsuite.agents import DQN, PPO, TD3
from rlsuite.agents.deep.features import Features
from rlsuite.networks.compiled import lanes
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


@given(widths, activations, st.sampled_from(SPACES), st.integers(1, 600), st.booleans())
def test_outputs_and_gradients_match_autograd(arch, activation, space, rows, two_lanes):
    torch.manual_seed(rows)
    space.seed(rows)
    policy = DQNPolicy(space, spaces.Discrete(3), lambda _: 0.0, arch, activation)
    module = policy.q_net
    observations, delta = np.array([space.sample() for _ in range(rows)]), torch.randn(rows, 3)
    expected = module(torch.as_tensor(observations))
    expected.backward(delta)

    parameters = FlatParameters(module)
    network = CompiledNetwork(parameters, [module.q_net], Features.of(module), policy)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "rlsuite.networks.compiled.network._WORTH_TWO_LANES", 0 if two_lanes else 10**9
        )
        assert_close(network.forward(observations), expected)
        assert_close(network.infer(observations[:1]), expected[:1])
        network.update(delta.numpy())
    for tensor in module.parameters():
        assert_close(parameters.view(network.optimizer.gradients[0], tensor), tensor.grad)


@given(widths, activations, st.integers(1, 300))
def test_the_delta_at_the_input_matches_autograd(arch, activation, rows):
    torch.manual_seed(rows)
    module = nn.Sequential(*create_mlp(4, 2, arch, activation, squash_output=True))
    inputs, delta = torch.randn(rows, 4, requires_grad=True), torch.randn(rows, 2)
    module(inputs).backward(delta)
    network = CompiledNetwork(FlatParameters(module), [module])
    network.forward(inputs.detach().numpy())
    assert_close(network.input_delta(delta.numpy()), inputs.grad)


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
        (PPO, "CartPole-v1", {"n_steps": 250, "batch_size": 250}),
        (DQN, "CartPole-v1", {"target_update_interval": 10, "tau": 0.5}),
        (TD3, "Pendulum-v1", {"batch_size": 50, "train_freq": 4}),
    ],
)
def test_results_do_not_depend_on_threads(monkeypatch, algorithm, env, settings):
    threaded_calls = []
    monkeypatch.setattr(lanes._threads, "account", threaded_calls.append)
    monkeypatch.setattr(lanes._threads, "resting_until", 0)

    def weights(threads):
        torch.set_num_threads(1)
        model = algorithm(
            "MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [250, 250]}, **settings
        )
        torch.set_num_threads(threads)
        model.learn(500)
        assert torch.get_num_threads() == threads
        return model.policy.parameters_to_vector()

    alone = weights(1)
    assert not threaded_calls
    np.testing.assert_array_equal(weights(2), alone)
    assert threaded_calls or lanes.numba.config.NUMBA_NUM_THREADS == 1
