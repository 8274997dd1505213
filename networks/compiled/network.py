"""Torch multilayer perceptrons as a `Network` that runs without torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlsuite.core.kernels import Array
from rlsuite.networks import Inputs
from rlsuite.networks.compiled import backprop
from rlsuite.networks.compiled.inputs import Encoder, distinct, sum_by_place
from rlsuite.networks.compiled.layers import (
    FAN_IN,
    FAN_OUT,
    INPUT,
    KIND,
    LINEAR,
    SOURCE,
    LayerTable,
    Tower,
)
from rlsuite.networks.compiled.parameters import Compiled, FlatParameters, aligned_zeros
from rlsuite.networks.compiled.threads import Sharded

_WORTH_TWO_SHARDS = 1_500_000  # multiplications in a forward pass
_NO_STATES, _NO_ROWS = np.empty(0, np.int64), np.empty((0, 0), np.float32)
_NOT_AT_INPUT = np.empty((2, 0, 0), np.float32)
_NO_GRADIENTS = np.empty((4, 0), np.float32)


class CompiledTape(NamedTuple):
    """One of `inputs` and `states` is empty. `places` says which state each row of a batch has."""

    inputs: Array
    states: Array
    places: Array | None
    activations: Array


class CompiledNetwork(Compiled):
    """`towers`, as `LayerTable` describes them. They may be only a part of `parameters`.

    `features` turns a batch into the input. Without it, a batch is float32 [N, F] already.

    A batch of one-hot inputs is reduced to its different states first: equal rows have equal
    outputs, and their errors add. There is no δ at such an input.
    """

    def __init__(
        self, parameters: FlatParameters, towers: Sequence[Tower], features: Encoder | None = None
    ) -> None:
        self.table = table = LayerTable(
            towers, parameters.offsets, features.width if features else None
        )
        super().__init__(parameters, table.tensors)
        self._features = features
        self.tower_widths = table.tower_widths
        self.input_width, self.output_width = table.input_width, sum(table.tower_widths)
        layers = table.rows
        is_linear, reads_input = layers[:, KIND] == LINEAR, layers[:, SOURCE] == INPUT
        self.slots = None
        if features and features.is_one_hot and is_linear[reads_input].all():
            self.slots = np.full(features.width, -1)
        multiplies = is_linear & ~(reads_input & (self.slots is not None))
        work = int(np.where(multiplies, layers[:, FAN_IN], 1) @ layers[:, FAN_OUT])
        self.rows_for_two_shards = max(2, _WORTH_TWO_SHARDS / max(work, 1))
        self._no_tape = aligned_zeros(0, table.tape_width)
        self._spare_tape = self._no_tape
        self._forward = Sharded(backprop.forward_shard, backprop.forward_threaded)
        self._backward = Sharded(backprop.backward_shard, backprop.backward_threaded)

    def _encode(self, batch: Inputs) -> tuple[Array, Array, Array | None]:
        if self._features is None:
            inputs = np.ascontiguousarray(batch)
            if inputs.shape[1:] != (self.input_width,):  # the products check no shape
                raise ValueError(f"Expected rows of {self.input_width} inputs, not {inputs.shape}.")
            return inputs, _NO_STATES, None
        if self.slots is None:
            return self._features(batch), _NO_STATES, None
        return _NO_ROWS, *distinct(np.asarray(batch, np.int64).ravel(), self.slots)

    def _run(self, inputs: Array, states: Array, places: Array | None, tape: Array) -> Array:
        rows = len(inputs) or len(states)
        outputs = np.empty((rows, self.output_width), np.float32)
        table = self.table
        arguments = (
            table.rows,
            table.settings,
            self.parameters.values,
            inputs,
            states,
            tape,
            outputs,
        )
        if rows < self.rows_for_two_shards:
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
        at_input = np.empty((2, *given.shape), np.float32) if inputs else _NOT_AT_INPUT
        gradients = parameters.gradients if weights else _NO_GRADIENTS
        table = self.table
        of_forward = table.rows, table.settings, parameters.values, given, states, activations
        if len(delta) < self.rows_for_two_shards:
            backprop.backward_shard(0, 1, *of_forward, delta, gradients, at_input)
        else:
            parameters.has_two_gradients |= weights
            self._backward(len(delta), 2, *of_forward, delta, gradients, at_input)
        self._spare_tape = activations
        return np.asarray(at_input[0]) if inputs else _NO_ROWS
