"""Torch multilayer perceptrons as a `Network` that runs without torch."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from rlsuite.core.kernels import Array
from rlsuite.networks import Inputs, NotCompilableError
from rlsuite.networks.compiled import backprop
from rlsuite.networks.compiled.inputs import Encoder, distinct, sum_by_place
from rlsuite.networks.compiled.parameters import FlatParameters, aligned_zeros
from rlsuite.networks.compiled.threads import Sharded

Tower = Iterable[nn.Module] | nn.Parameter
"""Linear layers and their activations, or a vector that is output whatever the input."""

_ACTIVATIONS = {nn.Tanh: backprop.TANH, nn.ReLU: backprop.RELU}
_WORTH_TWO_SHARDS = 1_500_000  # multiplications in a forward pass
_NO_STATES, _NO_ROWS = np.empty(0, np.int64), np.empty((0, 0), np.float32)
_NO_GRADIENTS = np.empty((4, 0), np.float32)


def _layer_table(towers: Sequence[Tower], offsets: dict[Tensor, int]) -> Array:
    """The table that `backprop` describes."""
    rows: list[list[int]] = []
    used: set[nn.Parameter] = set()
    for tower in towers:
        first = len(rows)
        if type(tower) not in (list, nn.Sequential, nn.Parameter):
            raise NotCompilableError(f"it uses {type(tower).__name__}")
        for part in [tower] if isinstance(tower, nn.Parameter) else tower:
            if isinstance(part, nn.Parameter):
                rows.append([0, len(part), 0, offsets[part], backprop.IDENTITY, 0, -1, 0])
            elif type(part) is nn.Linear and part.bias in offsets and part.weight in offsets:
                if rows[first:] and rows[-1][backprop.FAN_OUT] != part.weight.shape[1]:
                    raise NotCompilableError("its layers do not fit together")
                if part.weight in used or part.bias in used:
                    raise NotCompilableError("its layers share parameters")
                used.update(part.parameters())
                where = offsets[part.weight], offsets[part.bias]
                rows.append([*part.weight.shape[::-1], *where, backprop.IDENTITY, 0, -1, 0])
            elif type(part) in _ACTIVATIONS and rows[first:] and not rows[-1][backprop.ACTIVATION]:
                rows[-1][backprop.ACTIVATION] = _ACTIVATIONS[type(part)]
            else:
                raise NotCompilableError(f"it uses {type(part).__name__}")
        if not rows[first:]:
            raise NotCompilableError("it has a network without layers")
        rows[first][backprop.FIRST] = 1
        columns = sum(row[backprop.FAN_OUT] for row in rows if row[backprop.COLUMN] >= 0)
        rows[-1][backprop.COLUMN] = columns
    table = np.array(rows, np.int64)
    table[1:, backprop.UNIT] = np.cumsum(table[:-1, backprop.FAN_OUT])
    return table


class CompiledTape(NamedTuple):
    """One of `inputs` and `states` is empty. `places` says which state each row of a batch has."""

    inputs: Array
    states: Array
    places: Array | None
    activations: Array


class CompiledNetwork:
    """`towers` on one input, their outputs side by side. They may be only a part of `parameters`.

    `features` turns a batch into the input. Without it, a batch is float32 [N, F] already.

    A batch of one-hot inputs is reduced to its different states first: equal rows have equal
    outputs, and their errors add. There is no δ at such an input.
    """

    def __init__(
        self, parameters: FlatParameters, towers: Sequence[Tower], features: Encoder | None = None
    ) -> None:
        self.parameters = parameters
        self._features = features
        self._layers = layers = _layer_table(towers, parameters.offsets)
        self._slots = np.full(features.width, -1) if features and features.is_one_hot else None
        fan_in, fan_out = layers[:, backprop.FAN_IN], layers[:, backprop.FAN_OUT]
        reads_input = layers[:, backprop.FIRST] == 1
        work = int(np.where(reads_input & (self._slots is not None), 1, fan_in) @ fan_out)
        self._rows_for_two_shards = max(2, _WORTH_TWO_SHARDS / max(work, 1))
        self._output_width = int(layers[-1, backprop.COLUMN] + fan_out[-1])
        widths = fan_in[reads_input & (fan_in > 0)]
        self._input_width = features.width if features else int(widths.max(initial=0))
        if (widths != self._input_width).any():
            raise NotCompilableError("its layers do not fit together")
        # A row has each unit's output, and room for one layer's error.
        self._no_tape = aligned_zeros(0, int(fan_out.sum() + fan_out.max()))
        self._spare_tape = self._no_tape
        self._forward = Sharded(backprop.forward_shard, backprop.forward_threaded)
        self._backward = Sharded(backprop.backward_shard, backprop.backward_threaded)

    def _encode(self, batch: Inputs) -> tuple[Array, Array, Array | None]:
        if self._features is None:
            return np.asarray(batch), _NO_STATES, None
        if self._slots is None:
            return self._features(batch), _NO_STATES, None
        return _NO_ROWS, *distinct(np.asarray(batch, np.int64).ravel(), self._slots)

    def _run(self, inputs: Array, states: Array, places: Array | None, tape: Array) -> Array:
        rows = len(inputs) or len(states)
        outputs = np.empty((rows, self._output_width), np.float32)
        arguments = self._layers, self.parameters.values, inputs, states, tape, outputs
        if rows < self._rows_for_two_shards:
            backprop.forward_shard(0, 1, *arguments)
        else:
            self._forward(rows, 2, *arguments)
        return outputs if places is None else outputs.take(places, axis=0)

    def infer(self, batch: Inputs) -> Array:
        inputs, states, places = self._encode(batch)
        tape = np.empty((len(inputs) or len(states), self._no_tape.shape[1]), np.float32)
        return self._run(inputs, states, places, tape)

    def forward(self, batch: Inputs) -> tuple[Array, CompiledTape]:
        inputs, states, places = self._encode(batch)
        rows = len(inputs) or len(states)
        # Fresh memory is slow, so `backward` hands a used tape back.
        activations, self._spare_tape = self._spare_tape, self._no_tape
        if len(activations) < rows:
            activations = aligned_zeros(rows, activations.shape[1])
        tape = CompiledTape(inputs, states, places, activations)
        return self._run(*tape), tape

    def backward(
        self, tape: CompiledTape, delta: Array, weights: bool = True, inputs: bool = False
    ) -> Array:
        given, states, places, activations = tape
        if places is not None:
            delta = sum_by_place(delta, places, len(states))
        parameters = self.parameters
        at_input = np.zeros(given.shape, np.float32) if inputs else _NO_ROWS
        gradients = parameters.gradients if weights else _NO_GRADIENTS
        of_forward = self._layers, parameters.values, given, states, activations
        if len(delta) < self._rows_for_two_shards:
            backprop.backward_shard(0, 1, *of_forward, delta, gradients, at_input)
        else:
            parameters.has_two_gradients |= weights
            self._backward(len(delta), 2, *of_forward, delta, gradients, at_input)
        self._spare_tape = activations
        return at_input

    def require_shape(self, inputs: int, outputs: int) -> None:
        """The kernels check no index, so a layer of another size must not reach them."""
        if (self._input_width, self._output_width) != (inputs, outputs):
            raise NotCompilableError("its layers do not fit the spaces")
