"""Token sequences as a prefix tree, and attention within it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.kernels import Array

Tokens = tuple[int, ...]

_BLOCK = 32


def shared_length(first: Tokens, second: Tokens) -> int:
    """The length of their common prefix."""
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


class PrefixTree:
    """One node for each distinct prefix, depth first. `paths[i]` lists sequence i's nodes.

    Lone nodes of token 0 fill the last block. Nothing attends to them.
    """

    def __init__(self, sequences: Sequence[Tokens]) -> None:
        self.sequences = sequences
        found: dict[Tokens, Array] = {}
        tokens: list[int] = []
        depths: list[int] = []
        previous: Tokens = ()
        path = np.zeros(0, np.int64)
        for sequence in sorted(set(sequences)):
            shared = shared_length(previous, sequence)
            new = len(tokens) + np.arange(len(sequence) - shared)
            found[sequence] = path = np.concatenate([path[:shared], new])
            tokens += sequence[shared:]
            depths += range(shared, len(sequence))
            previous = sequence
        filler = [0] * (-len(tokens) % _BLOCK)
        self.tokens, self.depths = np.array(tokens + filler), np.array(depths + filler)
        self.paths = [found[sequence] for sequence in sequences]
        self._ordered = list(found.values())

    def blocks(self) -> tuple[Array, Array]:
        """For each block, the nodes that it may read [B, K], and who reads which [B, Q, K].

        In depth-first order, a node's ancestors are in its own block or are ancestors of that
        block's first node.
        """
        nodes = np.arange(len(self.tokens))
        last_below, leaves = nodes.copy(), [path[-1] for path in self._ordered]
        for path in self._ordered:
            last_below[path] = path[-1]
        own = nodes.reshape(-1, _BLOCK)
        firsts = own[:, 0]
        above = np.full((len(own), self.depths[firsts].max()), -1)
        for row, first, owner in zip(above, firsts, np.searchsorted(leaves, firsts), strict=True):
            row[: self.depths[first]] = self._ordered[owner][: self.depths[first]]
        keys = np.concatenate([above, own], axis=1)
        key, query = keys[:, None], own[:, :, None]
        return keys.clip(min=0), (key >= 0) & (key <= query) & (query <= last_below[key])


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, scale: float) -> Tensor:
    """Queries [B, Q, heads, D] on keys and values [B, K, groups, D]. `bias` is [B, 1, Q, K]."""
    return torch.nn.functional.scaled_dot_product_attention(
        queries.transpose(1, 2),
        keys.transpose(1, 2),
        values.transpose(1, 2),
        attn_mask=bias,
        scale=scale,
        enable_gqa=True,
    ).transpose(1, 2)


def as_bias(visible: Tensor, distances: Tensor, window: int | None, like: Tensor) -> Tensor:
    """What to add to attention scores [B, Q, K], where a layer sees `window` tokens back."""
    if window:
        visible = visible & (distances < window)
    return like.new_zeros(visible.shape).masked_fill_(~visible, -torch.inf)[:, None]


class TreeAttention:
    """Each node attends to its ancestors and itself. Tensors are [nodes, heads, D]."""

    def __init__(self, tree: PrefixTree, device: torch.device) -> None:
        keys, visible = tree.blocks()
        distances = tree.depths.reshape(len(keys), -1, 1) - tree.depths[keys][:, None]
        self._keys, self._visible, self._distances = (
            torch.as_tensor(each, device=device) for each in (keys, visible, distances)
        )
        self._biases: dict[int | None, Tensor] = {}

    def __call__(
        self, queries: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None
    ) -> Tensor:
        if window not in self._biases:
            self._biases[window] = as_bias(self._visible, self._distances, window, values)
        keys, values = (
            each.index_select(0, self._keys.ravel()).unflatten(0, self._keys.shape)
            for each in (keys, values)
        )
        queries = queries.unflatten(0, (len(self._keys), -1))
        return attend(queries, keys, values, self._biases[window], scale).flatten(0, 1)
