"""Each algorithm's δ against autograd of its loss, written out naively."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical, Normal
from torch.nn import functional

from rlsuite.agents.batches import NO_MASKS
from rlsuite.agents.losses import policy_gradient as pg
from rlsuite.agents.losses import temporal_difference as td
from rlsuite.agents.replay import priorities

seeds, flags = st.integers(0, 10**6), st.booleans()
ranges = st.sampled_from([pg.OFF, 0.1, 0.7])


def random_masks(rows, actions):
    masks = torch.rand(rows, actions) < 0.5
    masks[torch.arange(rows), torch.randint(actions, (rows,))] = True
    return masks


@given(seeds, st.sampled_from(["plain", "masked", "gaussian"]), flags, ranges, ranges)
def test_actor_critic_delta(seed, kind, normalize, clip, clip_vf):
    torch.manual_seed(seed)
    outputs, targets = torch.randn(12, 5, requires_grad=True), torch.randn(12, 4)
    masks = random_masks(12, 4) if kind == "masked" else torch.ones(12, 4, dtype=bool)
    if kind == "gaussian":
        policy = torch.distributions.Independent(Normal(outputs[:, :2], outputs[:, 2:4].exp()), 1)
    else:
        policy = Categorical(logits=outputs[:, :4].masked_fill(~masks, -1e9))
    actions = policy.sample()
    log_prob = policy.log_prob(actions)
    targets[:, pg.OLD_LOG_PROB] = log_prob.detach() + 0.3 * torch.randn(12)
    old_value, old_log_prob, advantage, returns = targets.T
    if normalize:
        advantage = (advantage - advantage.mean()) / advantage.std()
    ratio, value, gain = (log_prob - old_log_prob).exp(), outputs[:, 4], advantage * log_prob
    if clip != pg.OFF:
        gain = torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
    if clip_vf != pg.OFF:
        value = old_value + (value - old_value).clamp(-clip_vf, clip_vf)
    parts = -gain.mean(), functional.mse_loss(value, returns), -policy.entropy().mean()
    (parts[0] + 0.4 * parts[1] + 0.2 * parts[2]).backward()

    delta, losses = pg.actor_critic_delta(
        outputs.detach().numpy(),
        actions.reshape(12, -1).float().numpy(),
        masks.numpy() if kind == "masked" else NO_MASKS,
        targets.numpy(),
        *(kind == "gaussian", normalize, clip, clip_vf, 0.2, 0.4),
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
    actions, log_probs = pg.sample_categorical(outputs, masks, random.random(count))
    chances = np.array([1, 0, 2, 5]) / 8
    np.testing.assert_allclose(np.bincount(actions) / count, chances, atol=0.01)
    np.testing.assert_allclose(np.exp(log_probs), chances[actions], rtol=1e-5)

    actions, _ = pg.sample_gaussian(outputs, random.standard_normal((count, 2)))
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
