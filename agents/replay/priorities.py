"""Prioritized replay (Schaul et al. 2016), on a sum tree.

The tree is an array of 2·L numbers, L a power of two. Node k holds the sum of nodes 2k and 2k + 1,
so node 1 holds the total, and leaf i is node L + i. Node 0 holds the largest priority so far.
"""

import numpy as np

from rlsuite.core.kernels import Array, kernel


def new_tree(leaves: int) -> Array:
    tree = np.zeros(2 << (leaves - 1).bit_length())
    tree[0] = 1
    return tree


@kernel
def set_priorities(tree: Array, leaves: Array, priorities: Array) -> None:
    for index, leaf in enumerate(leaves):
        node = len(tree) // 2 + leaf
        tree[node], tree[0] = priorities[index], max(tree[0], priorities[index])
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@kernel
def sample_leaves(tree: Array, uniform: Array, beta: float) -> tuple[Array, Array]:
    """One leaf from each of N equal slices of the total, and the importance weights P(i)^−β.

    The weights are scaled so that the largest in the batch is 1.
    """
    leaves, weights = np.empty(len(uniform), np.int64), np.empty(len(uniform))
    least = np.inf
    for index in range(len(uniform)):
        node, mass = 1, (index + uniform[index]) / len(uniform) * tree[1]
        while node < len(tree) // 2:
            node *= 2
            if mass >= tree[node] and tree[node + 1] > 0:
                node, mass = node + 1, mass - tree[node]
        leaves[index], weights[index] = node - len(tree) // 2, tree[node]
        least = min(least, tree[node])
    for index in range(len(uniform)):
        weights[index] = (least / weights[index]) ** beta
    return leaves, weights
