"""The estimator's expectation, over every outcome of a tiny game, is the exact gradient."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from toy_models import network, plain_log_probability, plain_model

from rlsuite.agents.dialogue.estimator import advantages, leave_one_out, policy_delta
from rlsuite.agents.dialogue.phrases import TokenCosts
from rlsuite.agents.dialogue.self_play import SelfPlay
from rlsuite.agents.dialogue.settings import Settings
from rlsuite.envs.dialogue.chats import Chat, DialogueSimulator, Options
from rlsuite.envs.dialogue.words import ending
from rlsuite.networks.language.chat_model import ChatModel


def test_the_baseline_leaves_its_own_sample_out():
    found = leave_one_out(np.array([[1.0, 2, 6], [5, 9, 9]]), np.array([[1, 1, 1], [1, 0, 0]]) > 0)
    np.testing.assert_allclose(found, [[-3, -1.5, 4.5], [5, 0, 0]])


def test_repeats_and_stock_phrases_cost_and_so_does_ending():
    costs = TokenCosts([(1, 2, 0), (1, 3, 0)], {0}, repeat=10, phrase=1)
    first, second, third, fourth = costs.along([(7, 1, 2, 0)], (1, 2, 1, 0))
    assert first == {1: pytest.approx(np.log(3)), 7: 20, 0: 20}
    assert second == pytest.approx({2: 10 + np.log(2), 3: np.log(2), 0: 40 / 3})
    assert (third, fourth) == ({0: 10}, {2: 10, 0: 8})


def test_the_policys_delta_is_autograds():
    torch.manual_seed(0)
    logits, reference, costs = torch.randn(3, 4, 6, dtype=torch.double)
    logits, tokens, weights = (
        logits.clone().requires_grad_(),
        torch.tensor([0, 5, 2, 2]),
        costs[:, 0],
    )
    own, other = (
        torch.distributions.Categorical(logits=each / 0.7) for each in (logits, reference)
    )
    kl, costs = torch.distributions.kl_divergence(own, other), costs.relu()
    (-weights * own.log_prob(tokens) + 0.3 * (kl + (own.probs * costs).sum(1))).sum().backward()
    found = policy_delta(
        logits.detach().clone(), reference, tokens, weights, costs.to_sparse(), 0.3, 0.7
    )
    torch.testing.assert_close(found, (logits.grad, kl.detach()))


@pytest.mark.parametrize("gamma", [1.0, 0.5])
def test_the_expected_estimate_is_the_gradient(gamma):
    """Two conversations of up to two turns, with two draws of two replies. Reply 0 ends one."""
    torch.manual_seed(0)
    logits = torch.randn(2, 2, dtype=torch.double, requires_grad=True)
    logs, pay = logits.log_softmax(1), torch.tensor([[0.3, -1.0], [2.0, 0.5]], dtype=torch.double)
    first, second = logs.exp()
    reach = gamma * first[1] + (1 - gamma) * first[1].detach()
    [exact] = torch.autograd.grad(
        first @ pay[0] + reach * second @ pay[1], logits, retain_graph=True
    )
    total = 0
    for outcome in itertools.product((0, 1), repeat=8):
        drawn = np.reshape(outcome, (2, 2, 2))
        picked = np.arange(2)[:, None, None], drawn
        weights = advantages(pay[picked].numpy(), np.array([[1, 1], drawn[0, :, 0]]) > 0, gamma)
        total += logs[picked].sum().exp().detach() * (torch.tensor(weights) * logs[picked]).sum()
    np.testing.assert_allclose(torch.autograd.grad(total / 2, logits)[0], exact, atol=1e-12)


def test_self_play_on_a_transformer_estimates_the_gradient_of_return_less_kl(monkeypatch):
    """Replies are up to two tokens of three, so all conversations of two turns can be listed."""
    monkeypatch.setattr("rlsuite.networks.language.sampling._BATCH_ROWS", 3000)
    monkeypatch.setattr("rlsuite.networks.language.likelihood._BATCH_NODES", 10**6)
    spelt, heat, penalty = ["", "red", "blue"], 1.5, 0.4

    def text(reply):
        return " ".join(spelt[token] for token in reply).strip()

    def prompt(turns):
        return tuple(t for turn in turns for t in (*map(spelt.index, turn.split()), 0))

    def reward(turns, reply):
        return 1 + len(turns) * reply.count("blue") - 2.0 * (len(turns) == 1) * reply.count("blue")

    plain, plain_reference = plain_model(vocabulary=8), plain_model(vocabulary=8, seed=1)
    allowed = torch.tensor([0, 0, 0, *[-1e4] * 5])
    models = [ChatModel.__new__(ChatModel) for _ in range(2)]
    for seed, model in enumerate(models):
        model.network, model.memory, model._positions = network(vocabulary=8, seed=seed), 3, 99
        model.template = SimpleNamespace(prompt=prompt, text=text, reply=lambda _: (), stops={0})
    for model in (plain, plain_reference, *(each.network.model for each in models)):
        model.lm_head.register_forward_hook(lambda _, __, logits: logits + allowed)

    def token_kl(tokens):
        logits = (
            each(torch.tensor([tokens])).logits[0, -1, :3] for each in (plain, plain_reference)
        )
        own, other = ((each / heat).log_softmax(0) for each in logits)
        return own.exp() @ (own - other)

    def value(turns, reach=1.0):
        """The return's own gradient, and the KL's at each place that is reached."""
        total = 0
        for reply in [(0,), *itertools.product((1, 2), (0, 1, 2))]:
            chance = plain_log_probability(plain, prompt(turns), reply, heat).exp()
            kl = sum(token_kl(prompt(turns) + reply[:place]) for place in range(len(reply)))
            (-penalty * reach * chance.item() * kl).backward()
            goes_on = len(turns) == 1 and not ending(turns, text(reply))
            later = value([*turns, text(reply)], chance.item()) if goes_on else 0
            total += chance * (reward(turns, text(reply)) + later)
        return total

    value(["red"]).backward()
    corpus = [["a", "b"], ["c", "d"], ["e", "f"]]
    simulator = DialogueSimulator(
        Options(corpus=corpus, partner="self", rewards={"own": reward}, normalize=False)
    )
    settings = Settings(
        gamma=1, temperature=heat, kl_penalty=penalty, repeat_penalty=0, max_reply_tokens=2
    )
    game = SelfPlay(*models, simulator, settings, np.random.default_rng(0), [])
    game.add_gradient(game.play([Chat("red") for _ in range(6000)], 2, None))
    trained = models[0].network.trained()
    found = torch.cat([-each.grad.flatten() for each in trained.values()])
    exact = torch.cat([plain.get_parameter(name).grad.flatten() for name in trained])
    assert (found - exact).norm() < 0.1 * exact.norm()
