"""A search tree for each of many games, and the kernels that walk it.

Players alternate, and every value is for the player to move at its node. Node 0 is the root, and
simulation i may add node i + 1.

No kernel returns a tuple of arrays: Numba turns a Ctrl-C that comes meanwhile into a `SystemError`.
"""

from typing import NamedTuple

import numpy as np

from rlsuite.agents.batches import NO_MASKS
from rlsuite.agents.losses.categorical import write_softmax
from rlsuite.core.kernels import Array, kernel, leaf_kernel

# σ's constants in Danihelka et al., "Policy improvement by planning with Gumbel" (2022), eq. 8.
_VISIT_OFFSET, _VALUE_SCALE = 50.0, 0.1
_PUCT_WEIGHT = 1.25


class SearchTree(NamedTuple):
    """Each array is [games, nodes], or [games, nodes, actions]."""

    logits: Array
    """−∞ for an illegal action."""
    priors: Array
    children: Array
    """0 until an action has been tried."""
    parents: Array
    estimates: Array
    """The evaluator's value."""
    visits: Array
    totals: Array
    """The sum of the values of the simulations that passed through."""


def new_tree(games: int, nodes: int, actions: int) -> SearchTree:
    edges = (np.zeros((games, nodes, actions), kind) for kind in (np.float32, np.float32, np.int32))
    return SearchTree(
        *edges, *(np.zeros((games, nodes), kind) for kind in (int, float, int, float))
    )


@leaf_kernel
def _visits(tree: SearchTree, game: int, node: int, action: int) -> int:
    child = tree.children[game, node, action]
    return int(tree.visits[game, child]) if child else 0


@leaf_kernel
def _action_value(tree: SearchTree, game: int, node: int, action: int, otherwise: float) -> float:
    child = tree.children[game, node, action]
    return float(-tree.totals[game, child] / tree.visits[game, child]) if child else otherwise


@leaf_kernel
def _mixed_value(tree: SearchTree, game: int, node: int) -> float:
    """The value that stands in for untried actions (appendix D)."""
    weighted, weight = 0.0, 1e-30
    for action, prior in enumerate(tree.priors[game, node]):
        if tree.children[game, node, action]:
            weighted += (prior + 1e-12) * _action_value(tree, game, node, action, 0.0)
            weight += prior + 1e-12
    visits = tree.visits[game, node]
    return float((tree.estimates[game, node] + (visits - 1) * weighted / weight) / visits)


@leaf_kernel
def _improve(tree: SearchTree, game: int, node: int, scores: Array) -> None:
    """logits + σ(completed Q), with Q rescaled to [0, 1] (eq. 11)."""
    mixed, low, high, most = _mixed_value(tree, game, node), np.inf, -np.inf, 0
    for action in range(len(scores)):
        scores[action] = _action_value(tree, game, node, action, mixed)
        low, high = min(low, scores[action]), max(high, scores[action])
        most = max(most, _visits(tree, game, node, action))
    scale = (_VISIT_OFFSET + most) * _VALUE_SCALE / max(high - low, 1e-6)
    for action in range(len(scores)):
        scores[action] = tree.logits[game, node, action] + scale * (scores[action] - low)


@leaf_kernel
def _choose(tree: SearchTree, game: int, node: int, gumbel: bool, scores: Array) -> int:
    """The action to try next, or −1 in a finished game. `scores` [1, actions] is working space.

    Gumbel's rule brings the visits toward the improved policy (eq. 14). PUCT is AlphaZero's.
    """
    visits = tree.visits[game, node]
    policy = scores[0]
    best, top = -1, -np.inf
    if gumbel:
        _improve(tree, game, node, policy)
        write_softmax(scores, NO_MASKS, 0, 0, len(policy), policy)
    mean = tree.totals[game, node] / visits
    for action in range(len(policy)):
        tried = _visits(tree, game, node, action)
        if gumbel:
            score = policy[action] - tried / visits
        else:
            score = _PUCT_WEIGHT * tree.priors[game, node, action] * np.sqrt(visits) / (1 + tried)
            score += _action_value(tree, game, node, action, mean)
        if score > top and tree.logits[game, node, action] > -np.inf:
            best, top = action, score
    return best


@kernel
def descend(tree: SearchTree, first_actions: Array, gumbel: bool) -> Array:
    """[2, games]: the node where each simulation stops, and its untried action.

    That action is −1 in a finished game. A first action that is not −1 is taken at the root.
    """
    stops = np.zeros((2, len(first_actions)), np.int64)
    nodes, actions = stops[0], stops[1]
    actions[:] = first_actions
    scores = np.empty((1, tree.logits.shape[2]))
    for game in range(len(nodes)):
        if actions[game] < 0:
            actions[game] = _choose(tree, game, 0, gumbel, scores)
        while actions[game] >= 0 and tree.children[game, nodes[game], actions[game]]:
            nodes[game] = tree.children[game, nodes[game], actions[game]]
            actions[game] = _choose(tree, game, nodes[game], gumbel, scores)
    return stops


@kernel
def fill(tree: SearchTree, node: int, logits: Array, legal: Array, values: Array) -> None:
    for game in range(len(values)):
        for action, allowed in enumerate(legal[game]):
            tree.logits[game, node, action] = logits[game, action] if allowed else -np.inf
        if legal[game].any():
            priors = tree.priors[game, node]
            write_softmax(tree.logits[game], NO_MASKS, node, 0, len(priors), priors)
        tree.estimates[game, node] = tree.totals[game, node] = values[game]
        tree.visits[game, node] = 1


@kernel
def back_up(tree: SearchTree, leaf: int, parents: Array, actions: Array) -> None:
    """Hang the filled `leaf` where `descend` stopped, and add its value along the path."""
    for game, node in enumerate(parents):
        value = tree.estimates[game, node]
        if actions[game] >= 0:
            tree.children[game, node, actions[game]], tree.parents[game, leaf] = leaf, node
            value = -tree.estimates[game, leaf]
        while node >= 0:
            tree.visits[game, node] += 1
            tree.totals[game, node] += value
            node, value = tree.parents[game, node] if node else -1, -value


@kernel
def at_root(tree: SearchTree) -> Array:
    """[3, games, actions]: the visits, the completed Q, and logits + σ(completed Q)."""
    found = np.zeros((3, len(tree.visits), tree.logits.shape[2]))
    visits, values, scores = found
    for game in range(len(visits)):
        _improve(tree, game, 0, scores[game])
        mixed = _mixed_value(tree, game, 0)
        for action in range(visits.shape[1]):
            visits[game, action] = _visits(tree, game, 0, action)
            values[game, action] = _action_value(tree, game, 0, action, mixed)
    return found
