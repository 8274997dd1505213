"""Tree search in many games at once, with one call of the evaluator for each simulation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlsuite.agents.alphazero.games import Game
from rlsuite.agents.alphazero.tree import at_root, back_up, descend, fill, new_tree
from rlsuite.agents.batches import NO_MASKS
from rlsuite.agents.losses.categorical import softmax
from rlsuite.core.kernels import Array

_NOISE_SHARE, _NOISE_CONCENTRATION = 0.25, 10.0  # AlphaZero's, with α = 10 / actions


Evaluator = Callable[[Array, Array], tuple[Array, Array]]
"""From states and their legal moves to logits [N, actions] and values [N].

A value is for the player to move, and is exact in a finished game.
"""


class Findings(NamedTuple):
    actions: Array
    policies: Array
    """[N, actions]: an improvement on the evaluator's."""
    values: Array
    """The value of following that policy."""


class _Search:
    def __init__(self, game: Game, evaluate: Evaluator, roots: Array, simulations: int) -> None:
        self._game = game
        self._evaluate = evaluate
        self._games = np.arange(len(roots))
        self.legal = game.legal(roots)
        self.tree = new_tree(len(roots), simulations + 1, self.legal.shape[1])
        self._states = np.empty((simulations + 1, *roots.shape), roots.dtype)
        self._newest = -1
        self._add(roots)

    def _add(self, states: Array) -> None:
        self._newest += 1
        self._states[self._newest] = states
        legal = self._game.legal(states)
        logits, values = self._evaluate(states, legal)
        fill(self.tree, self._newest, logits, legal, values)

    def simulate(self, first_actions: Array, gumbel: bool) -> None:
        parents, actions = descend(self.tree, first_actions, gumbel)
        self._add(self._game.play(self._states[parents, self._games], actions))
        back_up(self.tree, self._newest, parents, actions)


def halving_rounds(simulations: int, candidates: int) -> list[tuple[int, int]]:
    """Sequential halving: each round's number of candidates, and its simulations."""
    count, left = min(candidates, simulations), simulations
    rounds: list[tuple[int, int]] = []
    for remaining in range(max(math.ceil(math.log2(count)), 1), 0, -1):
        spent = left if remaining == 1 else min(max(left // remaining // count, 1) * count, left)
        rounds += [(count, spent)] if spent else []
        count, left = math.ceil(count / 2), left - spent
    return rounds


def gumbel_search(
    game: Game,
    evaluate: Evaluator,
    roots: Array,
    simulations: int,
    random: np.random.Generator | None = None,
    candidates: int = 16,
) -> Findings:
    """Danihelka et al. (2022), algorithm 2. With `random`, it explores by Gumbel noise."""
    search = _Search(game, evaluate, roots, simulations)
    rows, choices = np.arange(len(roots)), np.maximum(search.legal.sum(axis=1), 1)
    noise = random.gumbel(size=search.legal.shape) if random else 0
    ranked = np.argsort(-(search.tree.logits[:, 0] + noise), axis=1, kind="stable")
    for count, spent in halving_rounds(simulations, candidates):
        ranked = ranked[:, :count]
        for turn in range(spent):
            actions = ranked[rows, turn % np.minimum(count, choices)]
            search.simulate(np.where(search.legal[rows, actions], actions, -1), gumbel=True)
        _, values, scores = at_root(search.tree)
        order = np.argsort(-np.take_along_axis(scores + noise, ranked, 1), axis=1, kind="stable")
        ranked = np.take_along_axis(ranked, order, 1)
    policies = softmax(np.maximum(scores, -1e30), NO_MASKS)
    return Findings(ranked[:, 0], policies, (policies * values).sum(axis=1))


def puct_search(
    game: Game,
    evaluate: Evaluator,
    roots: Array,
    simulations: int,
    random: np.random.Generator | None = None,
) -> Findings:
    """Silver et al. (2018): the most visited action.

    With `random`, it explores by Dirichlet noise, and draws the action by its visits.
    """
    search = _Search(game, evaluate, roots, simulations)
    if random:
        shape = search.legal.shape
        noise = random.gamma(_NOISE_CONCENTRATION / shape[1], size=shape) * search.legal + 1e-30
        priors = search.tree.priors[:, 0]
        priors += _NOISE_SHARE * (noise / noise.sum(axis=1, keepdims=True) - priors)
    for _ in range(simulations):
        search.simulate(np.full(len(roots), -1), gumbel=False)
    visits, values, _ = at_root(search.tree)
    merit = visits / random.exponential(size=visits.shape) if random else visits + values / 4
    policies = visits / simulations
    actions = np.where(search.legal, merit, -np.inf).argmax(axis=1)
    return Findings(actions, policies, (policies * values).sum(axis=1))
