"""Generating replies: a prompt is read once for all of its replies, and finished rows drop out."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlsuite.core.kernels import Array
from rlsuite.networks.language.likelihood import Example, batches
from rlsuite.networks.language.transformer import Transformer
from rlsuite.networks.language.tree import PrefixTree, Tokens, TreeAttention, as_bias, attend

_BATCH_ROWS = 96


class Decoding(NamedTuple):
    temperature: float = 0.0
    """Zero is greedy."""
    repetition_penalty: float = 1.0
    """Shrinks the logits of tokens in the prompt or the reply so far (Keskar et al. 2019)."""
    max_tokens: int = 32


class Sample(NamedTuple):
    example: Example
    log_probability: float
    """Under the distribution that it was drawn from."""


class _Cached:
    """Keys and values by prompt: its own, ending at slot `width`, then its replies', interleaved.

    Row r is reply r % copies of prompt r // copies.
    """

    def __init__(self, network: Transformer, prompts: Sequence[Tokens], copies: int, steps: int):
        self._network = network
        self._copies = copies
        self._tree = PrefixTree(prompts)
        self._lengths = np.array([len(prompt) for prompt in prompts])
        self._width = int(self._lengths.max())
        self._step = -1
        slots = np.arange(-self._width, steps * copies)
        # A slot's place, counted from the reply's first token.
        self._places = np.where(slots < 0, slots, slots // copies)
        in_prompt = (slots < 0) & (slots >= -self._lengths[:, None, None])
        own = (slots >= 0) & (slots % copies == np.arange(copies)[:, None])
        self._visible = network.tensor(in_prompt | own)
        self._nodes = network.tensor(
            np.array([np.pad(path, (self._width - len(path), 0)) for path in self._tree.paths])
        )
        self._caches: list[list[Tensor]] = []
        self._trunk: list[list[Tensor]] = []

    def first(self) -> Tensor:
        """The states from which each row's first token is predicted."""
        tree, attention = self._tree, TreeAttention(self._tree, self._network.device)

        def keeping(query: Tensor, key: Tensor, value: Tensor, *options: object) -> Tensor:
            self._caches.append([self._filled(key), self._filled(value)])
            return attention(query, key, value, *options)  # type: ignore[arg-type]

        states, trunk = self._network.run(tree.tokens, tree.depths, keeping)
        prompts = [trunk[path] for path in tree.paths]
        self._trunk = [[each] for each in prompts for _ in range(self._copies)]
        return states[np.repeat([path[-1] for path in tree.paths], self._copies)]

    def _filled(self, of_nodes: Tensor) -> Tensor:
        cache = of_nodes.new_empty(len(self._nodes), len(self._places), *of_nodes.shape[1:])
        cache[:, : self._width] = of_nodes[self._nodes]
        return cache

    def after(self, rows: Array, tokens: Array) -> Tensor:
        """The states from which `rows`, which have just drawn `tokens`, predict the next."""
        self._step += 1
        self._layer = 0
        self._rows = self._network.tensor(rows)
        self._biases: dict[int | None, Tensor] = {}
        depths = self._lengths[rows // self._copies] + self._step
        states, trunk = self._network.run(tokens, depths, self._attend)
        for row, state in zip(rows, trunk.split(1), strict=True):
            self._trunk[row].append(state)
        return states

    def _by_prompt(self, of_rows: Tensor) -> Tensor:
        """[prompts, copies, …], with zeros for finished rows."""
        if len(of_rows) < len(self._trunk):
            whole = of_rows.new_zeros(len(self._trunk), *of_rows.shape[1:])
            of_rows = whole.index_copy_(0, self._rows, of_rows)
        return of_rows.reshape(-1, self._copies, *of_rows.shape[1:])

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None
    ) -> Tensor:
        end = self._width + (self._step + 1) * self._copies
        if window not in self._biases:
            distances = self._network.tensor(self._step - self._places[:end])
            self._biases[window] = as_bias(self._visible[..., :end], distances, window, values)
        all_keys, all_values = (cache[:, :end] for cache in self._caches[self._layer])
        all_keys[:, -self._copies :] = self._by_prompt(keys)
        all_values[:, -self._copies :] = self._by_prompt(values)
        self._layer += 1
        read = attend(self._by_prompt(queries), all_keys, all_values, self._biases[window], scale)
        return read.flatten(0, 1).index_select(0, self._rows)

    def finish(self, examples: Sequence[Example]) -> None:
        inputs = [each.inputs for each in examples]
        self._network.remember(inputs, [torch.cat(parts) for parts in self._trunk])


class _Recomputed:
    """For a network that cannot be packed, and so reads each row again at each step."""

    def __init__(self, network: Transformer, prompts: Sequence[Tokens], copies: int, steps: int):
        self._network = network
        self._sequences = [prompt for prompt in prompts for _ in range(copies)]

    def first(self) -> Tensor:
        return self._last_states(self._sequences)

    def after(self, rows: Array, tokens: Array) -> Tensor:
        for row, token in zip(rows, tokens.tolist(), strict=True):
            self._sequences[row] += (token,)
        return self._last_states([self._sequences[row] for row in rows])

    def _last_states(self, sequences: Sequence[Tokens]) -> Tensor:
        last: dict[int, Tensor] = {}
        for rows, tree in batches(self._network, sequences):
            states = self._network.states(tree)[[path[-1] for path in tree.paths]]
            last.update(zip(rows, states, strict=True))
        return torch.stack([last[row] for row in range(len(sequences))])

    def finish(self, examples: Sequence[Example]) -> None:
        pass


def _draw(logits: Tensor, temperature: float, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's token, by inverting its distribution at its draw, and the log-probability."""
    if not temperature:
        best, tokens = logits.max(1)
        return tokens, best * 0
    probabilities = logits.div_(temperature).softmax(1)
    totals = probabilities.cumsum(1)
    marks = (1 - draws[:, None]).to(totals.dtype) * totals[:, -1:]
    tokens = torch.searchsorted(totals, marks).clamp_(max=logits.shape[1] - 1)
    return tokens[:, 0], probabilities.gather(1, tokens)[:, 0].log()


def _penalize(logits: Tensor, seen: Sequence[Sequence[int]], penalty: float) -> None:
    for row, tokens in zip(logits, map(list, seen), strict=True):
        row[tokens] = torch.where(row[tokens] > 0, row[tokens] / penalty, row[tokens] * penalty)


def _generate(
    network: Transformer,
    prompts: Sequence[Tokens],
    draws: Array,
    decoding: Decoding,
    stops: Collection[int],
) -> list[Sample]:
    _, copies, steps = draws.shape
    reader = (_Cached if network.packed else _Recomputed)(network, prompts, copies, steps)
    draws, rows = draws.reshape(-1, steps), np.arange(len(prompts) * copies)
    replies: list[list[int]] = [[] for _ in rows]
    totals, states = np.zeros(len(rows)), reader.first()
    for step in range(steps):
        logits = network.head(states)
        if decoding.repetition_penalty != 1:
            seen = [[*prompts[row // copies], *replies[row]] for row in rows]
            _penalize(logits, seen, decoding.repetition_penalty)
        drawn = _draw(logits, decoding.temperature, network.tensor(draws[rows, step]))
        tokens, log_probabilities = (each.cpu().numpy() for each in drawn)
        if not np.isfinite(log_probabilities).all():
            raise FloatingPointError("The model's logits are not finite.")
        totals[rows] += log_probabilities
        for row, token in zip(rows, tokens.tolist(), strict=True):
            replies[row].append(token)
        going = ~np.isin(tokens, list(stops))
        if step == steps - 1 or not going.any():
            break
        rows = rows[going]
        states = reader.after(rows, tokens[going])
    examples = [Example(prompts[row // copies], tuple(each)) for row, each in enumerate(replies)]
    reader.finish(examples)
    return list(map(Sample, examples, totals.tolist()))


@torch.no_grad()
def generate(
    network: Transformer,
    prompts: Sequence[Tokens],
    draws: Array,
    decoding: Decoding,
    stops: Collection[int],
) -> list[Sample]:
    """Replies, prompt by prompt. A reply includes the token of `stops` that ended it.

    `draws` [prompts, copies, tokens] holds all the chance, uniform in [0, 1), so a reply does not
    depend on what else is in the batch.
    """
    count = max(1, min(len(prompts), -(-len(prompts) * draws.shape[1] // _BATCH_ROWS)))
    samples = []
    for part in filter(len, np.array_split(np.arange(len(prompts)), count)):
        batch = [prompts[index] for index in part]
        samples += _generate(network, batch, draws[part], decoding, stops)
    return samples
