"""`Network` and `Distribution` can carry methods that rlsuite does not compile.

Each test composes one from those pieces, and sets its gradient against autograd of SB3's version.
"""

import copy

import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.utils import quantile_huber_loss
from stable_baselines3.common.distributions import (
    SquashedDiagGaussianDistribution,
    StateDependentNoiseDistribution,
)
from torch import nn

from rlsuite.agents.batches import NO_MASKS
from rlsuite.agents.losses.distributions import Categorical, Gaussian, SquashedGaussian
from rlsuite.agents.losses.policy_gradient import LOG_PROB
from rlsuite.networks.autograd import TorchNetwork
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatParameters

BOX = spaces.Box(-1, 1, (2,))
ROWS = 12


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def perceptron(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 8), nn.Tanh(), nn.Linear(8, outputs))


def compiled(module):
    return CompiledNetwork(FlatParameters(module), [module])


def assert_gradients_are_autograds(parameters):
    for tensor, gradient in parameters.views(parameters.gradient()).items():
        assert tensor.grad.abs().max() > 1e-4
        np.testing.assert_allclose(gradient, tensor.grad, rtol=1e-3, atol=1e-4)


def test_sacs_actor_learns_through_its_critic_and_its_own_sample():
    actor, critic = perceptron(3, 4), perceptron(5, 1)
    seen, normal = torch.randn(ROWS, 3), torch.randn(ROWS, 2).clamp(-1.5, 1.5)
    mean, log_std = actor(seen).chunk(2, dim=1)
    unsquashed = mean + log_std.exp() * normal
    policy = SquashedDiagGaussianDistribution(2).proba_distribution(mean, log_std)
    q = critic(torch.hstack([seen, unsquashed.tanh()]))[:, 0]
    (0.2 * policy.log_prob(unsquashed.tanh(), unsquashed) - q).sum().backward()

    actor, critic, policy = compiled(actor), compiled(critic), SquashedGaussian(BOX)
    outputs, tape = actor.forward(seen.numpy())
    actions, _ = policy.sample(outputs, NO_MASKS, normal.numpy())
    q, critic_tape = critic.forward(np.hstack([seen.numpy(), actions]))
    at_input = critic.backward(critic_tape, -np.ones_like(q), weights=False, inputs=True)
    actor.backward(tape, policy.delta_through_sample(outputs, normal.numpy(), at_input[:, 3:], 0.2))
    assert_gradients_are_autograds(actor.parameters)


def test_quantiles_are_further_outputs():
    module, seen, targets = perceptron(3, 5), torch.randn(ROWS, 3), 2 * torch.randn(ROWS, 5)
    quantile_huber_loss(module(seen), targets, sum_over_quantiles=True).backward()

    network = compiled(module)
    quantiles, tape = network.forward(seen.numpy())
    errors = targets.numpy()[:, None, :] - quantiles[:, :, None]
    levels = (np.arange(5)[:, None] + 0.5) / 5
    delta = -(np.abs(levels - (errors < 0)) * errors.clip(-1, 1)).mean(axis=2) / ROWS
    network.backward(tape, delta.astype(np.float32))
    assert_gradients_are_autograds(network.parameters)


def test_gsde_is_a_gaussian_whose_spread_comes_from_the_hidden_features():
    policy = StateDependentNoiseDistribution(2)
    last_layer, log_std = policy.proba_distribution_net(8, log_std_init=-1.0)
    whole = nn.Sequential(nn.Sequential(nn.Linear(3, 8), nn.Tanh()), nn.Sequential(last_layer))
    seen, actions = torch.randn(ROWS, 3), torch.randn(ROWS, 2)
    log_prob = policy.proba_distribution(whole(seen), log_std, whole[0](seen)).log_prob(actions)
    log_prob.sum().backward()

    parameters = FlatParameters(whole)
    trunk, head = (CompiledNetwork(parameters, [tower]) for tower in whole)
    features, trunk_tape = trunk.forward(seen.numpy())
    means, head_tape = head.forward(features)
    weight_variances = np.exp(2 * log_std.detach().numpy())
    variances = features**2 @ weight_variances + policy.epsilon
    outputs = np.hstack([means, np.log(variances) / 2])
    values, deltas = Gaussian(BOX).evaluate(outputs, NO_MASKS, actions.numpy())
    by_mean, by_log_std = np.split(deltas[LOG_PROB].astype(np.float32), 2, axis=1)
    trunk.backward(trunk_tape, head.backward(head_tape, by_mean.copy(), inputs=True))

    np.testing.assert_allclose(values[LOG_PROB], log_prob.detach(), rtol=1e-4)
    assert_gradients_are_autograds(parameters)
    at_log_std = weight_variances * ((features**2).T @ (by_log_std / variances))
    np.testing.assert_allclose(at_log_std, log_std.grad, rtol=1e-3, atol=1e-4)


def through_time(lstm, batch):
    """The outputs, and beside each copy's rows its last memory."""
    memory = batch["memory"].split(4, dim=2)
    outputs, memory = RecurrentActorCriticPolicy._process_sequence(
        batch["seen"], memory, batch["starts"], lstm
    )
    last = torch.hstack([each[0] for each in memory])
    return torch.hstack([outputs, last.repeat_interleave(4, dim=0)])


def test_an_lstm_takes_its_memory_and_starts_as_inputs_and_feeds_a_compiled_head():
    lstm, head, actions = nn.LSTM(3, 4), perceptron(4, 3), torch.randint(3, (ROWS,))
    own_lstm = copy.deepcopy(lstm)
    batch = {
        "seen": torch.randn(ROWS, 3),
        "memory": torch.randn(1, 3, 8),
        "starts": (torch.arange(ROWS) % 5 == 2).float(),
    }
    expected = through_time(lstm, batch)
    torch.distributions.Categorical(logits=head(expected[:, :4])).log_prob(actions).sum().backward()

    trunk = TorchNetwork(own_lstm, lambda given: through_time(own_lstm, given), own_lstm.train)
    head = compiled(head)
    outputs, trunk_tape = trunk.forward({name: each.numpy() for name, each in batch.items()})
    features, memory = np.split(outputs, [4], axis=1)
    logits, head_tape = head.forward(features.copy())
    _, deltas = Categorical([3]).evaluate(logits, NO_MASKS, actions[:, None].float().numpy())
    by_features = head.backward(head_tape, deltas[LOG_PROB].astype(np.float32), inputs=True)
    trunk.backward(trunk_tape, np.hstack([by_features, np.zeros_like(memory)]))

    assert_gradients_are_autograds(head.parameters)
    for ours, theirs in zip(own_lstm.parameters(), lstm.parameters(), strict=True):
        np.testing.assert_allclose(ours.grad, theirs.grad, rtol=1e-3, atol=1e-5)
