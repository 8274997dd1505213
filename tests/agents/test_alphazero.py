import functools
import signal

import numpy as np
import pytest
import torch
from scipy.special import softmax

from rlsuite.agents.alphazero.evaluator import PositionEvaluator
from rlsuite.agents.alphazero.learner import has_bfloat16
from rlsuite.agents.alphazero.network import BoardNetwork
from rlsuite.agents.alphazero.replay import GameReplay, lambda_returns
from rlsuite.agents.alphazero.search import gumbel_search, halving_rounds, puct_search
from rlsuite.envs.go import rules
from rlsuite.envs.go.game import Go

SEARCHES = [gumbel_search, puct_search]


class Takeaway:
    """Take one to three counters. Whoever takes the last wins, so a multiple of 4 is lost."""

    def legal(self, states):
        return states >= np.arange(1, 4)

    def play(self, states, actions):
        return states - actions[:, None] - 1


def knowing_nothing(outcomes):
    return lambda states, legal: (np.zeros(legal.shape), outcomes(states) * ~legal.any(axis=1))


@pytest.mark.parametrize("search", SEARCHES)
def test_search_alone_solves_another_game(search):
    piles = np.array([1, 2, 3, 5, 6, 7, 9, 10, 11])
    found = search(Takeaway(), knowing_nothing(lambda _: -1.0), piles[:, None], 800)
    np.testing.assert_equal(found.actions + 1, piles % 4)
    assert found.values.min() > 0.5


@pytest.mark.parametrize("search", SEARCHES)
def test_search_alone_finds_the_moves_that_minimax_does_in_go(search):
    game, random = Go(3, 0.5, max_moves=9), np.random.default_rng(0)
    states = game.start(80)
    rules.play_at_random(states, random.integers(2**63, size=80, dtype=np.uint64), np.full(80, 5))

    def outcomes(states):
        return np.sign(game.scores(states)) * game.movers(states)

    def action_values(state):
        values, moves = np.full(10, -np.inf), np.flatnonzero(game.legal(state)[0])
        following = game.play(state.repeat(len(moves), axis=0), moves)
        values[moves] = [-value(each.tobytes()) for each in following]
        return values

    @functools.cache
    def value(packed):
        state = np.frombuffer(packed, np.int64)[None].copy()
        return outcomes(state)[0] if game.is_over(state)[0] else action_values(state).max()

    exact = np.array([action_values(each[None]) for each in states])
    assert ((exact == 1).any(axis=1) & (exact == -1).any(axis=1)).sum() > 30
    found = search(game, knowing_nothing(outcomes), states, 2000)
    np.testing.assert_equal(exact[np.arange(80), found.actions], exact.max(axis=1))


class Bandit:
    """One move, whose number is the next state."""

    def legal(self, states):
        return np.tile(states < 0, 6)

    def play(self, states, actions):
        return actions[:, None]


def test_gumbel_search_improves_a_policy_with_two_simulations():
    logits, payoffs = np.array([2, 1, 0, 0, -1, 1.0]), np.array([0, 0.5, 1, -1, 0.8, -0.5])
    roots, random = np.full((20_000, 1), -1), np.random.default_rng(0)

    def search(payoffs):
        def evaluate(states, legal):
            return np.tile(logits, (len(states), 1)), -payoffs[states[:, 0]] * (states[:, 0] >= 0)

        return gumbel_search(Bandit(), evaluate, roots, 2, random)

    found, before = search(payoffs), softmax(logits) @ payoffs
    assert payoffs[found.actions].mean() > before + 0.2
    assert (found.policies @ payoffs).mean() > before + 0.2
    # With nothing to choose between, it samples the policy itself.
    shares = np.bincount(search(0 * payoffs).actions) / len(roots)
    np.testing.assert_allclose(shares, softmax(logits), atol=0.01)


def test_halving_spends_exactly_its_budget():
    assert halving_rounds(200, 16) == [(16, 48), (8, 48), (4, 52), (2, 52)]
    for simulations in range(2, 70):
        for candidates in range(2, 40):
            counts, spent = np.transpose(halving_rounds(simulations, candidates))
            assert spent.sum() == simulations
            assert spent[0] >= counts[0] == min(candidates, simulations)


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = BoardNetwork(8, 8, 2)
    for block in network.blocks:
        torch.nn.init.normal_(block.second.weight, std=0.1)
    return network


def test_the_batch_last_layout_changes_neither_outputs_nor_gradients(network):
    boards, found = torch.rand(16, 5, 5, 8), []
    for parts in ([boards], boards.split(1)):
        outputs = torch.cat([torch.column_stack(network(part)) for part in parts])
        weighted = (outputs * torch.arange(16.0)[:, None]).square().mean()
        found.append([outputs, *torch.autograd.grad(weighted, network.parameters())])
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


def test_the_judge_remembers_without_changing_an_answer(network):
    game, random = Go(5, 7.5), np.random.default_rng(0)
    evaluator, states, asked = PositionEvaluator(game, network, 0.5), game.start(200), []
    for _ in range(75):
        legal, over = game.legal(states), game.is_over(states)
        with network.register_forward_hook(lambda _, inputs, __: asked.append(len(inputs[0]))):
            logits, values = evaluator(states, legal)
        wanted = [each.detach().numpy() for each in network(torch.tensor(game.observe(states)))]
        np.testing.assert_allclose(logits[~over], wanted[0][~over], atol=1e-5)
        np.testing.assert_allclose(values[~over], wanted[1][~over], atol=1e-5)
        states = game.play(states, (random.random(legal.shape) * legal).argmax(axis=1))
    assert asked[:2] == [1, 32]
    leads = (game.scores(states) * game.movers(states))[over]
    np.testing.assert_allclose(values[over], np.sign(leads) / 2 + leads / 65, atol=1e-6)


def test_lambda_returns_by_hand():
    searched = np.array([0.2, -0.4, 0.6])
    np.testing.assert_equal(lambda_returns(searched, np.ones(3), -1.0), [1, -1, 1])
    np.testing.assert_allclose(lambda_returns(searched, np.full(3, 0.5), -1.0), [0.4, -0.6, 0.8])
    np.testing.assert_allclose(lambda_returns(searched, np.array([1, 0, 1]), -1.0), [0.4, -0.4, 1])


def test_replay_turns_a_position_and_its_targets_together():
    game = Go(5, 0.5)
    replay, state = GameReplay(game, 1, 100), game.start()
    for action in (1, 25, 25):
        replay.add(game.observe(state), np.eye(26)[[1]], np.zeros(1), np.ones(1))
        assert len(replay) == 0
        state = game.play(state, [action])
    owners = -np.eye(25)[1]  # White is to move, and Black has that point
    replay.finish(0, 3, -1.0, owners)
    seen, policies, values, owned = replay.sample(300, np.random.default_rng(0))
    assert len(set(policies.argmax(axis=1))) == 8
    np.testing.assert_equal(values, 2 * seen[:, 0, 0, rules.AS_BLACK] - 1)
    np.testing.assert_equal(owned, policies[:, :-1] * values[:, None])
    stones = (seen[..., rules.OWN] - seen[..., rules.OTHER]).reshape(300, 25)
    np.testing.assert_equal(stones[stones.any(axis=1)], owned[stones.any(axis=1)])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_ctrl_c_at_any_moment_of_a_search_is_a_keyboard_interrupt():
    """Numba turns one into a `SystemError` if it comes while a kernel builds a tuple of arrays."""
    game = Go(5, 7.5)

    def indifferent(states, legal):
        return np.zeros(legal.shape, np.float32), np.zeros(len(states), np.float32)

    def search_until_interrupted(delay):
        signal.setitimer(signal.ITIMER_REAL, delay)
        for _ in range(10_000):
            gumbel_search(game, indifferent, game.start(64), 8)

    gumbel_search(game, indifferent, game.start(64), 8)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(1e-3, 5e-3, 200):
            with pytest.raises(KeyboardInterrupt):
                search_until_interrupted(delay)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("has", [False, True])
def test_bfloat16_is_used_where_torch_says_that_the_processor_has_it(monkeypatch, has):
    cpu = torch.device("cpu")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has}, raising=False)
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported", raising=False)
    assert has_bfloat16(cpu) is has
    monkeypatch.delattr(torch.cpu, "get_capabilities")
    assert has_bfloat16(cpu) is False
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has, raising=False)
    assert has_bfloat16(cpu) is has
