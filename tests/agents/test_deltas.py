"""Each algorithm's δ against autograd of its loss, written out naively."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution
from torch.distributions import Bernoulli, Categorical, Independent, Normal
from torch.nn import functional

from rlsuite.agents.batches import NO_MASKS
from rlsuite.agents.losses import categorical, gaussian
from rlsuite.agents.losses import policy_gradient as pg
from rlsuite.agents.losses import temporal_difference as td
from rlsuite.agents.losses.distributions import SquashedGaussian, distribution_for
from rlsuite.agents.replay import priorities

seeds, flags = st.integers(0, 10**6), st.booleans()
ranges = st.sampled_from([pg.OFF, 0.1, 0.7])


def random_masks(rows, actions):
    masks = torch.rand(rows, actions) < 0.5
    masks[torch.arange(rows), torch.randint(actions, (rows,))] = True
    return masks


SPACES = {
    "plain": spaces.Discrete(4),
    "masked": spaces.Discrete(4),
    "masked parts": spaces.MultiDiscrete([2, 2]),
    "bits": spaces.MultiBinary(4),
    "gaussian": spaces.Box(-1, 1, (2,)),
}
kinds = st.sampled_from(list(SPACES))


def drawn(kind, outputs):
    """Torch's distribution over four of `outputs`, actions from it, and our evaluation of them."""
    logits, masks = outputs[:, :4], NO_MASKS
    if kind == "gaussian":
        policy = Independent(Normal(logits[:, :2], logits[:, 2:].exp()), 1)
    elif kind == "bits":
        policy = Independent(Bernoulli(logits=logits), 1)
    else:
        parts = 2 if kind == "masked parts" else 1
        if kind != "plain":
            masks = random_masks(12 * parts, 4 // parts).reshape(12, 4).numpy()
            logits = logits.masked_fill(torch.tensor(~masks), -1e9)
        policy = Independent(Categorical(logits=logits.reshape(12, parts, -1)), 1)
    actions = policy.sample()
    ours = distribution_for(SPACES[kind])
    return policy, actions, ours.evaluate(outputs.detach().numpy(), masks, actions.float().numpy())


@given(seeds, kinds)
def test_log_probabilities_and_entropies_and_their_deltas(seed, kind):
    torch.manual_seed(seed)
    outputs = torch.randn(12, 5, requires_grad=True)
    policy, actions, (values, deltas) = drawn(kind, outputs)
    for which, expected in {
        pg.LOG_PROB: policy.log_prob(actions),
        pg.ENTROPY: policy.entropy(),
    }.items():
        [slopes] = torch.autograd.grad(expected.sum(), outputs, retain_graph=True)
        np.testing.assert_allclose(values[which], expected.detach(), atol=1e-4)
        np.testing.assert_allclose(deltas[which], slopes[:, :4], rtol=1e-3, atol=1e-4)


@given(seeds)
def test_the_reparameterised_squashed_gaussian_is_sb3s(seed):
    torch.manual_seed(seed)
    outputs = (0.4 * torch.randn(12, 4)).requires_grad_()
    normal, by_action = torch.randn(2, 12, 2).clamp(-1.5, 1.5)
    policy = SquashedDiagGaussianDistribution(2).proba_distribution(*outputs.chunk(2, dim=1))
    unsquashed = outputs[:, :2] + outputs[:, 2:].exp() * normal
    log_prob = policy.log_prob(unsquashed.tanh(), unsquashed)
    ((by_action * unsquashed.tanh()).sum() + 0.3 * log_prob.sum()).backward()

    ours, given = SquashedGaussian(SPACES["gaussian"]), outputs.detach().numpy()
    _, log_probs = ours.sample(given, NO_MASKS, normal.numpy())
    np.testing.assert_allclose(log_probs, log_prob.detach(), atol=1e-2)
    delta = ours.delta_through_sample(given, normal.numpy(), by_action.numpy(), 0.3)
    np.testing.assert_allclose(delta, outputs.grad, rtol=1e-2, atol=1e-3)


@given(seeds)
def test_the_squashed_gaussian_evaluates_stored_actions_as_sb3s_does(seed):
    torch.manual_seed(seed)
    outputs = (0.4 * torch.randn(12, 4)).requires_grad_()
    actions = 1.98 * torch.rand(12, 2) - 0.99
    policy = SquashedDiagGaussianDistribution(2).proba_distribution(*outputs.chunk(2, dim=1))
    (log_prob := policy.log_prob(actions)).sum().backward()

    ours = SquashedGaussian(spaces.Box(2, 6, (2,)))
    values, deltas = ours.evaluate(outputs.detach().numpy(), NO_MASKS, actions.numpy())
    np.testing.assert_allclose(values[pg.LOG_PROB], log_prob.detach(), rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(deltas[pg.LOG_PROB], outputs.grad, rtol=1e-3, atol=1e-3)
    mode = ours.for_env(ours.mode(outputs.detach().numpy(), NO_MASKS))
    np.testing.assert_allclose(mode, 4 + 2 * policy.mode().detach(), rtol=1e-5)


def clipped_gain(log_prob, old_log_prob, advantage, clip):
    if clip == pg.OFF:
        return advantage * log_prob
    ratio = (log_prob - old_log_prob).exp()
    return torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def clipped_error(value, old, target, clip):
    if clip != pg.OFF:
        value = old + (value - old).clamp(-clip, clip)
    return (value - target) ** 2


@pytest.mark.parametrize(
    ("ours", "naive"),
    [(pg.surrogate, lambda *given: -clipped_gain(*given)), (pg.value_loss, clipped_error)],
)
@given(seed=seeds, clip=ranges)
def test_one_rows_loss_and_its_slope(ours, naive, seed, clip):
    torch.manual_seed(seed)
    given = (0.5 * torch.randn(3, dtype=float)).requires_grad_()
    (expected := naive(*given, clip)).backward()
    loss, slope, *_ = ours(*given.tolist(), clip)
    assert (loss, slope) == pytest.approx((expected.item(), given.grad[0].item()), abs=1e-5)


@given(seeds, kinds, flags, ranges, ranges)
def test_actor_critic_delta(seed, kind, normalize, clip, clip_vf):
    torch.manual_seed(seed)
    outputs, targets = torch.randn(12, 5, requires_grad=True), torch.randn(12, 4)
    policy, actions, evaluation = drawn(kind, outputs)
    log_prob = policy.log_prob(actions)
    targets[:, pg.OLD_LOG_PROB] = log_prob.detach() + 0.3 * torch.randn(12)
    old_value, old_log_prob, advantage, returns = targets.T
    if normalize:
        advantage = (advantage - advantage.mean()) / advantage.std()
    policy_loss = -clipped_gain(log_prob, old_log_prob, advantage, clip).mean()
    value_loss = clipped_error(outputs[:, 4], old_value, returns, clip_vf).mean()
    parts = policy_loss, value_loss, -policy.entropy().mean()
    (parts[0] + 0.4 * parts[1] + 0.2 * parts[2]).backward()

    delta, losses = pg.actor_critic_delta(
        outputs.detach().numpy(), evaluation, targets.numpy(), normalize, clip, clip_vf, 0.2, 0.4
    )
    np.testing.assert_allclose(delta, outputs.grad, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(losses[:3], [part.item() for part in parts], rtol=1e-4, atol=1e-5)


@given(seeds, flags, flags)
def test_q_learning_delta(seed, huber, double):
    torch.manual_seed(seed)
    q, next_q = torch.randn(9, 4, requires_grad=True), torch.randn(9, 4)
    chooser, masks = torch.randn(9, 4) if double else next_q, random_masks(9, 4)
    actions, rewards = torch.randint(4, (9, 1)), torch.randn(9, 3)
    discounts, weights = torch.rand(2, 9, dtype=float)
    best = chooser.masked_fill(~masks, -torch.inf).argmax(1, keepdim=True)
    target = rewards @ 0.9 ** torch.arange(3) + discounts.float() * next_q.gather(1, best)[:, 0]
    cost = functional.huber_loss if huber else functional.mse_loss
    expected = (weights * cost(q.gather(1, actions)[:, 0], target, reduction="none")).mean()
    expected.backward()

    arrays = [each.detach().numpy() for each in (q, actions, rewards, discounts)]
    later = [each.numpy() for each in (next_q, chooser, masks, weights)]
    delta, _, loss = td.q_learning_delta(*arrays, 0.9, *later, huber)
    np.testing.assert_allclose(delta, q.grad, atol=1e-5)
    assert loss == pytest.approx(expected.item(), rel=1e-4)


def test_sampling_follows_the_distributions():
    random, count = np.random.default_rng(0), 50_000
    outputs = np.tile(np.log([1, 9, 2, 5, 1], dtype=np.float32), (count, 1))
    masks = np.tile([True, False, True, True], (count, 1))
    chances = np.array([1, 0, 2, 5]) / 8
    found = categorical.softmax(outputs[:, :4], masks)
    np.testing.assert_allclose(found[0], chances, rtol=1e-5)
    actions = categorical.draw(found, random.random(count))
    np.testing.assert_allclose(np.bincount(actions) / count, chances, atol=0.01)

    actions, _ = gaussian.sample(outputs, random.standard_normal((count, 2)))
    np.testing.assert_allclose(actions.mean(axis=0), np.log([1, 9]), atol=0.1)
    np.testing.assert_allclose(actions.std(axis=0), [2, 5], rtol=0.02)

    actions = td.epsilon_greedy(outputs[:, :4].copy(), masks, 0.3, random.random((count, 2)), True)
    np.testing.assert_allclose(np.bincount(actions) / count, [0.1, 0, 0.1, 0.8], atol=0.01)


@given(seeds, st.integers(1, 40))
def test_the_sum_tree_against_a_cumulative_sum(seed, size):
    random, tree, naive = np.random.default_rng(seed), priorities.new_tree(size), np.zeros(size)
    for _ in range(3):
        leaves, values = random.permutation(size)[: size // 2 + 1], random.random(size)
        priorities.set_priorities(tree, leaves, values)
        naive[leaves] = values[: len(leaves)]
    uniform = random.random(16)
    leaves, weights = priorities.sample_leaves(tree, uniform, 0.7)
    masses = (np.arange(16) + uniform) / 16 * naive.sum()
    np.testing.assert_array_equal(leaves, np.searchsorted(naive.cumsum(), masses, "right"))
    expected = (size * naive[leaves] / naive.sum()) ** -0.7
    np.testing.assert_allclose(weights, expected / expected.max())
