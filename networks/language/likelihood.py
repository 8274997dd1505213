"""Log-probabilities of replies, and their gradients."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.kernels import Array
from rlsuite.networks.language.transformer import Transformer
from rlsuite.networks.language.tree import PrefixTree, Tokens, shared_length

# Fresh memory costs more than the arithmetic on it, so tensors stay small enough to be recycled.
_BATCH_NODES = 640
_BATCH_LOGITS = 5_000_000


class Example(NamedTuple):
    prompt: Tokens
    reply: Tokens

    @property
    def inputs(self) -> Tokens:
        """The tokens from which the reply's are predicted."""
        return self.prompt + self.reply[:-1]


def batches(
    network: Transformer, sequences: Sequence[Tokens]
) -> Iterator[tuple[list[int], PrefixTree]]:
    """Trees of bounded size, each with the indices of its sequences. Like ones go together."""
    for remembered in (True, False):
        chosen = [i for i, each in enumerate(sequences) if network.remembers(each) == remembered]
        rows: list[int] = []
        size = 0
        for row in sorted(chosen, key=sequences.__getitem__):
            if size > _BATCH_NODES:
                yield rows, PrefixTree([sequences[each] for each in rows])
                rows, size = [], 0
            size += len(sequences[row])
            if rows and network.packed:
                size -= shared_length(sequences[rows[-1]], sequences[row])
            rows.append(row)
        if rows:
            yield rows, PrefixTree([sequences[each] for each in rows])


class Places(NamedTuple):
    """Reply tokens: whose each is, where in that reply, which token, and the node before it."""

    examples: Array
    offsets: Array
    tokens: Array
    nodes: Array


def _places(
    network: Transformer, examples: Sequence[Example], rows: Sequence[int], tree: PrefixTree
) -> Iterator[Places]:
    """In parts, each with few enough different nodes for their logits to be held."""
    found = np.array(
        [
            (row, offset, token, path[len(examples[row].prompt) - 1 + offset])
            for row, path in zip(rows, tree.paths, strict=True)
            for offset, token in enumerate(examples[row].reply)
        ]
    )
    most = max(_BATCH_LOGITS // network.model.config.get_text_config().vocab_size, 64)
    parts = np.unique(found[:, 3], return_inverse=True)[1] // most
    return (Places(*found[parts == part].T) for part in range(parts.max() + 1))


@torch.no_grad()
def log_probabilities(
    network: Transformer, examples: Sequence[Example], temperature: float = 1.0
) -> Array:
    """log P(reply | prompt), when each token is drawn at `temperature`."""
    result = np.zeros(len(examples))
    for rows, tree in batches(network, [each.inputs for each in examples]):
        states = network.states(tree)
        for places in _places(network, examples, rows, tree):
            nodes, back = np.unique(places.nodes, return_inverse=True)
            logits = network.head(states[nodes])
            logs = (logits if temperature == 1 else logits.div_(temperature)).log_softmax(1)
            np.add.at(result, places.examples, logs[back, places.tokens].cpu().numpy())
    return result


@torch.enable_grad()
def send_back(
    network: Transformer,
    examples: Sequence[Example],
    delta: Callable[..., Tensor],
    reference: Transformer | None = None,
) -> None:
    """Add to the weights' gradients, given δ = ∂loss/∂logits at each reply token.

    `delta` takes the `Places`, their logits and those of any `reference`, and may overwrite both.
    """
    for rows, tree in batches(network, [each.inputs for each in examples]):
        states = network.states(tree, remember=reference is not None)
        with torch.no_grad():
            others = [(reference, reference.states(tree))] if reference else []
        # Each part's logits are freed before the next are made.
        leaf = states.detach().requires_grad_()
        for places in _places(network, examples, rows, tree):
            logits = network.head(leaf[places.nodes])
            with torch.no_grad():
                theirs = (other.head(own[places.nodes]) for other, own in others)
                error = delta(places, logits.detach(), *theirs)
            logits.backward(error)
        states.backward(leaf.grad)


@torch.no_grad()
def mean_states(network: Transformer, sequences: Sequence[Tokens], span: slice) -> Array:
    """[sequences, width]: the final states, averaged over `span` of each sequence."""
    means = {}
    for rows, tree in batches(network, sequences):
        states = network.states(tree)
        for row, path in zip(rows, tree.paths, strict=True):
            means[row] = states[path[span] if len(path[span]) else path[-1:]].float().mean(0)
    return torch.stack([means[row] for row in range(len(sequences))]).cpu().numpy()
