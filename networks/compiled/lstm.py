"""One or two of torch's LSTMs on the same input, run without torch.

A memory is [LSTMs, layers, 2, sequences, H], and holds each layer's output and then its cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from rlsuite.core.kernels import Array
from rlsuite.networks import NotCompilableError
from rlsuite.networks.compiled import through_time
from rlsuite.networks.compiled.parameters import Compiled, FlatParameters
from rlsuite.networks.compiled.threads import Sharded
from rlsuite.networks.compiled.through_time import HIDDEN, SQUASHED_CELL

_WORTH_TWO_SHARDS = 200_000  # multiplications in one LSTM's forward pass
_UNSUPPORTED_OPTIONS = ("batch_first", "dropout", "bidirectional", "proj_size")
_TENSORS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class LSTMTape(NamedTuple):
    """`order` says which row of the batch each packed row is. `through_time` describes the rest."""

    order: Array
    inputs: Array
    counts: Array
    gates: Array
    states: Array


def _check_supported(lstm: nn.LSTM, inputs: int, size: int, layers: int) -> None:
    if type(lstm) is not nn.LSTM:
        raise NotCompilableError(f"it uses {type(lstm).__name__}")
    for option in _UNSUPPORTED_OPTIONS:
        if getattr(lstm, option):
            raise NotCompilableError(f"its LSTM uses {option}")
    shapes = []
    for fan_in in [inputs, *[size] * (layers - 1)]:
        shapes += [(4 * size, fan_in), (4 * size, size), (4 * size,), (4 * size,)]
    if [tensor.shape for tensor in lstm.parameters()] != shapes:
        raise NotCompilableError("its LSTM lacks biases, or does not fit the other layers")


class CompiledLSTM(Compiled):
    """Its inputs are float32 [N, `width`], and its outputs are [LSTMs, N, `size`]."""

    def __init__(self, parameters: FlatParameters, lstms: Sequence[nn.LSTM], width: int) -> None:
        self.size: int = lstms[0].hidden_size
        self.layers: int = lstms[0].num_layers
        tensors = []
        for lstm in lstms:
            _check_supported(lstm, width, self.size, self.layers)
            for layer in range(self.layers):
                tensors += [getattr(lstm, f"{name}_l{layer}") for name in _TENSORS]
        if len(parameters.offsets.keys() & tensors) < len(tensors):
            raise NotCompilableError("its layers share parameters")
        super().__init__(parameters, tensors)
        offsets = np.array([parameters.offsets[tensor] for tensor in tensors])
        self._offsets = offsets.reshape(len(lstms), self.layers, len(_TENSORS))
        self._rows_for_two_shards = _WORTH_TWO_SHARDS * len(lstms) / sum(t.numel() for t in tensors)
        forward = through_time.forward_shard, through_time.forward_threaded
        self._step, self._forward = Sharded(*forward), Sharded(*forward)
        self._backward = Sharded(through_time.backward_shard, through_time.backward_threaded)

    def _call(self, kernel: Sharded, tape: LSTMTape, *more: Array) -> None:
        _, inputs, counts, gates, states = tape
        arguments = self._offsets, self.parameters.values, inputs, counts, gates, states, *more
        if len(self._offsets) == 2 and len(inputs) >= self._rows_for_two_shards:
            # The steps cost by their number, since each reads all of the weights.
            kernel(len(inputs) + 4 * len(counts), *arguments)
        else:
            for shard in range(len(self._offsets)):
                kernel.one_shard(shard, *arguments)

    def _run(
        self, kernel: Sharded, order: Array, inputs: Array, counts: Array, memory: Array
    ) -> LSTMTape:
        lead, sequences = self._offsets.shape[:2], counts[0]
        if memory.shape != (*lead, 2, sequences, self.size):
            raise ValueError(
                f"Each half of an LSTM's state should be {(self.layers, int(sequences), self.size)}"
                ": its layers, the observations, and its units."
            )
        gates = np.empty((*lead, len(inputs), 4 * self.size), np.float32)
        states = np.empty((*lead, 3, sequences + len(inputs), self.size), np.float32)
        states[:, :, :SQUASHED_CELL, :sequences] = memory
        tape = LSTMTape(order, inputs, counts, gates, states)
        self._call(kernel, tape)
        return tape

    def step(self, inputs: Array, memory: Array) -> tuple[Array, Array]:
        """The outputs and the next memory, where each row is a step of a sequence of its own."""
        rows = len(inputs)
        tape = self._run(self._step, np.arange(rows), inputs, np.array([rows]), memory)
        memory = tape.states[:, :, :SQUASHED_CELL, rows:].copy()
        return memory[:, -1, HIDDEN], memory

    def forward(self, inputs: Array, firsts: Array, memory: Array) -> tuple[Array, LSTMTape]:
        """The rows are sequences end to end. They begin at the rows `firsts`, with `memory`."""
        lengths = np.diff(firsts, append=len(inputs))
        longest_first = np.argsort(-lengths, kind="stable")
        steps = np.arange(lengths.max())[:, None]
        goes_on = steps < lengths[longest_first]
        order = (firsts[longest_first] + steps)[goes_on]
        memory = memory.take(longest_first, axis=3)
        tape = self._run(self._forward, order, inputs[order], goes_on.sum(axis=1), memory)
        return tape.states[:, -1, HIDDEN, len(firsts) :].take(np.argsort(order), axis=1), tape

    def backward(self, tape: LSTMTape, delta: Array) -> None:
        """Leave the weights' gradients, for `delta` at the outputs."""
        errors = delta.take(tape.order, axis=1)
        self._call(self._backward, tape, errors, self.parameters.gradients[0])
