"""Log-probabilities of replies, and their gradients."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlsuite.envs.dialogue.models.transformer import Transformer
from rlsuite.envs.dialogue.models.tree import Tokens, Tree, shared_length
from rlsuite.envs.kernels import Array

# Fresh memory costs more than the arithmetic on it, so tensors stay small enough to be recycled.
_BATCH_NODES = 1536
_BATCH_LOGITS = 7_000_000


class Example(NamedTuple):
    prompt: Tokens
    reply: Tokens

    @property
    def inputs(self) -> Tokens:
        """The tokens from which the reply's are predicted."""
        return self.prompt + self.reply[:-1]


def batches(network: Transformer, sequences: Sequence[Tokens]) -> Iterator[tuple[list[int], Tree]]:
    """Trees of bounded size, each with the indices of its sequences. Like ones go together."""
    for remembered in (True, False):
        chosen = [i for i, each in enumerate(sequences) if network.remembers(each) == remembered]
        rows: list[int] = []
        size = 0
        for row in sorted(chosen, key=sequences.__getitem__):
            if size > _BATCH_NODES:
                yield rows, Tree([sequences[each] for each in rows])
                rows, size = [], 0
            size += len(sequences[row])
            if rows and network.packed:
                size -= shared_length(sequences[rows[-1]], sequences[row])
            rows.append(row)
        if rows:
            yield rows, Tree([sequences[each] for each in rows])


def _reply_sums(
    network: Transformer,
    states: Tensor,
    tree: Tree,
    examples: Sequence[Example],
    temperature: float,
) -> Iterator[Tensor]:
    """Parts that add up to each example's log-probability. A node's logits are computed once."""
    pairs = zip(tree.paths, examples, strict=True)
    nodes = np.concatenate([path[len(each.prompt) - 1 :] for path, each in pairs])
    targets = np.concatenate([each.reply for each in examples])
    owners = np.repeat(np.arange(len(examples)), [len(each.reply) for each in examples])
    needed, places = np.unique(nodes, return_inverse=True)
    most = max(_BATCH_LOGITS // network.model.config.get_text_config().vocab_size, 64)
    for start in range(0, len(needed), most):
        inside = (start <= places) & (places < start + most)
        logits = network.head(states[needed[start : start + most]])
        logits = logits if temperature == 1 else logits / temperature
        picked = logits.log_softmax(1)[places[inside] - start, targets[inside]]
        yield picked.new_zeros(len(examples)).index_add(0, network.tensor(owners[inside]), picked)


@torch.no_grad()
def log_probabilities(
    network: Transformer, examples: Sequence[Example], temperature: float = 1.0
) -> Array:
    """log P(reply | prompt), when each token is drawn at `temperature`."""
    result = np.zeros(len(examples))
    for rows, tree in batches(network, [each.inputs for each in examples]):
        batch = [examples[row] for row in rows]
        for part in _reply_sums(network, network.states(tree), tree, batch, temperature):
            result[rows] += part.cpu().numpy()
    return result


@torch.enable_grad()
def add_gradient(
    network: Transformer, examples: Sequence[Example], weights: Array, temperature: float = 1.0
) -> Array:
    """Add the gradient of −Σ weight · log P(reply | prompt). Returns the log-probabilities."""
    result = np.zeros(len(examples))
    for rows, tree in batches(network, [each.inputs for each in examples]):
        states, delta = network.states(tree), -network.tensor(weights[rows].astype(np.float32))
        # Each part's logits are freed before the next are made.
        leaf, batch = states.detach().requires_grad_(), [examples[row] for row in rows]
        for part in _reply_sums(network, leaf, tree, batch, temperature):
            part.backward(delta)
            result[rows] += part.detach().cpu().numpy()
        states.backward(leaf.grad)
    return result


@torch.no_grad()
def mean_states(network: Transformer, sequences: Sequence[Tokens], span: slice) -> Array:
    """[sequences, width]: the final states, averaged over `span` of each sequence."""
    means = {}
    for rows, tree in batches(network, sequences):
        states = network.states(tree)
        for row, path in zip(rows, tree.paths, strict=True):
            means[row] = states[path[span] if len(path[span]) else path[-1:]].float().mean(0)
    return torch.stack([means[row] for row in range(len(sequences))]).cpu().numpy()
