"""Forward and backward passes of multilayer perceptrons, over BLAS.

A network is some towers of layers on one input, with their outputs side by side. It is described by
a table with a row for each layer (see the column names below), over one flat array of parameters.
The input is `inputs` [N, F], or, where `states` [N] is not empty, the one-hot code of those.

A batch is cut into one or two shards of rows. Each has its own part of the tape of activations, and
its own gradient, so the result is the same whether they run in turn or on two threads.
"""

from typing import Any

import numpy as np
from numba import intp, prange

from rlsuite.core.kernels import Array, threaded_kernel, vector_kernel

FAN_IN, FAN_OUT, WEIGHT, BIAS, ACTIVATION, FIRST, COLUMN, UNIT = range(8)
"""WEIGHT and BIAS are offsets into the parameters. FIRST marks a layer that reads the input. COLUMN
is where a tower's last layer goes in the output, or −1. UNIT counts the units of earlier layers."""

IDENTITY, TANH, RELU = range(3)

_TILE = 128
_SMALL_PRODUCT = 1_000_000
_ZERO, _ONE, _SATURATED = np.float32(0), np.float32(1), np.float32(8)


def _lambert_fraction(depth: int) -> tuple[tuple[np.float32, ...], ...]:
    """P and Q of tanh x ≈ x·P(x²)/Q(x²), from tanh x = x / (1 + x² / (3 + x² / (5 + …)))."""
    top, bottom = np.poly1d([1.0]), np.poly1d([2.0 * depth - 1])
    for odd in range(2 * depth - 3, 0, -2):
        top, bottom = bottom, odd * bottom + np.poly1d([1.0, 0.0]) * top
    return tuple(tuple((each.coeffs / top(0)).astype(np.float32)) for each in (top, bottom))


_P, _Q = _lambert_fraction(11)


@vector_kernel
def _tanh(block: Array) -> None:
    """In place, within 7e-7. Unlike the C library's, this vectorises."""
    for index in range(len(block)):
        x = block[index]
        x = _SATURATED if x > _SATURATED else x
        x = -_SATURATED if x < -_SATURATED else x
        s = x * x
        top = ((((_P[0] * s + _P[1]) * s + _P[2]) * s + _P[3]) * s + _P[4]) * s + _P[5]
        bottom = ((((_Q[0] * s + _Q[1]) * s + _Q[2]) * s + _Q[3]) * s + _Q[4]) * s + _Q[5]
        y = x * top / bottom
        y = _ONE if y > _ONE else y
        block[index] = -_ONE if y < -_ONE else y


@vector_kernel
def _activate(sums: Array, bias: Array, activation: int) -> None:
    """o = f(sums + bias), in place."""
    floor = _ZERO if activation == RELU else np.float32(-np.inf)
    for row in range(sums.shape[0]):
        for unit in range(sums.shape[1]):
            total = sums[row, unit] + bias[unit]
            sums[row, unit] = floor if total < floor else total
    if activation == TANH:
        _tanh(sums.reshape(sums.size))


@vector_kernel
def _through_activation(outputs: Array, error: Array, activation: int) -> None:
    """δ = f′·error, written over `outputs`, from which f′ is read. Both are flat."""
    if activation == TANH:
        for index in range(len(outputs)):
            outputs[index] = error[index] * (_ONE - outputs[index] * outputs[index])
    elif activation == RELU:
        for index in range(len(outputs)):
            passed = error[index]
            outputs[index] = passed if outputs[index] > _ZERO else _ZERO
    else:
        for index in range(len(outputs)):
            outputs[index] = error[index]


@vector_kernel
def _matrix(flat: Array, offset: int, rows: int, columns: int) -> Array:
    return flat[offset : offset + rows * columns].reshape(rows, columns)


@vector_kernel
def move_into(total: Array, part: Array) -> None:
    """Add the flat `part` to `total`, and leave it all zeros."""
    for index in range(len(total)):
        total[index] += part[index]
        part[index] = 0


@vector_kernel
def _forward_rows(
    layers: Array, parameters: Array, inputs: Array, states: Array, tape: Array, outputs: Array
) -> None:
    rows = len(outputs)
    below = inputs
    for layer in layers:
        units = layer[FAN_OUT]
        weight = _matrix(parameters, layer[WEIGHT], units, layer[FAN_IN])
        sums = _matrix(tape, layer[UNIT] * rows, rows, units)
        if layer[FAN_IN] == 0:
            sums[:] = 0
        elif layer[FIRST] and len(states):
            for unit in range(units):
                for row in range(rows):
                    sums[row, unit] = weight[unit, np.uint64(states[row])]
        else:
            np.dot(inputs if layer[FIRST] else below, weight.T, sums)
        _activate(sums, parameters[layer[BIAS] : layer[BIAS] + units], layer[ACTIVATION])
        if layer[COLUMN] >= 0:
            for unit in range(units):
                for row in range(rows):
                    outputs[row, np.uint64(layer[COLUMN] + unit)] = sums[row, unit]
        below = sums


@vector_kernel
def _layer_gradient(
    layer: Array, delta: Array, below: Array, states: Array, gradient: Array
) -> None:
    """∂loss/∂W = δᵀ·o and ∂loss/∂b = Σ δ, where o is the output of the layer below."""
    rows, units = delta.shape
    bias = gradient[layer[BIAS] : layer[BIAS] + units]
    weight = _matrix(gradient, layer[WEIGHT], units, layer[FAN_IN])
    bias[:] = 0
    for row in range(rows):
        for unit in range(units):
            bias[unit] += delta[row, unit]
    if layer[FAN_IN] == 0:
        return
    if layer[FIRST] and len(states):
        weight[:] = 0
        for unit in range(units):
            for row in range(rows):
                weight[unit, np.uint64(states[row])] += delta[row, unit]
    else:
        np.dot(delta.T, below, weight)


@vector_kernel
def _backward_rows(
    layers: Array,
    parameters: Array,
    inputs: Array,
    states: Array,
    tape: Array,
    output_delta: Array,
    gradient: Array,
    input_delta: Array,
) -> None:
    """Fill `gradient` and add to `input_delta`, unless they are empty. Uses up the tape."""
    rows = len(output_delta)
    error = tape[(layers[-1, UNIT] + layers[-1, FAN_OUT]) * rows :]
    for index in range(len(layers) - 1, -1, -1):
        layer = layers[index]
        units, fan_in = layer[FAN_OUT], layer[FAN_IN]
        if layer[COLUMN] >= 0:
            for unit in range(units):
                for row in range(rows):
                    error[row * units + unit] = output_delta[row, np.uint64(layer[COLUMN] + unit)]
        delta = _matrix(tape, layer[UNIT] * rows, rows, units)
        _through_activation(delta.reshape(delta.size), error, layer[ACTIVATION])
        if len(gradient):
            first = layer[FIRST]
            below = inputs if first else _matrix(tape, layers[index - 1, UNIT] * rows, rows, fan_in)
            _layer_gradient(layer, delta, below, states, gradient)
        weight = _matrix(parameters, layer[WEIGHT], units, fan_in)
        if not layer[FIRST]:
            np.dot(delta, weight, _matrix(error, 0, rows, fan_in))
        elif len(input_delta) and fan_in:
            of_tower = np.empty(input_delta.size, np.float32)
            np.dot(delta, weight, _matrix(of_tower, 0, rows, fan_in))
            move_into(input_delta.reshape(input_delta.size), of_tower)


@vector_kernel
def _tiling(layers: Array, rows: int, shard: int, shards: int) -> tuple[int, int, int]:
    """A shard's first row and its end, and the rows in a tile.

    Small layers go a tile at a time: the tile stays in cache, and BLAS skips its packing.
    """
    largest = 1
    for layer in layers:
        largest = max(largest, layer[FAN_IN] * layer[FAN_OUT])
    tile = _TILE if largest * _TILE <= _SMALL_PRODUCT else max(rows, 1)
    return rows * shard // shards, rows * (shard + 1) // shards, tile


@vector_kernel
def forward_shard(
    shard: int,
    shards: int,
    layers: Array,
    parameters: Array,
    inputs: Array,
    states: Array,
    tape: Array,
    outputs: Array,
) -> None:
    """Fill one shard of `outputs` [N, K]. `tape` has N rows or more."""
    first, end, tile = _tiling(layers, len(outputs), shard, shards)
    for start in range(first, end, tile):
        rows = slice(start, min(start + tile, end))
        own = tape.reshape(tape.size)[start * tape.shape[1] :]
        _forward_rows(layers, parameters, inputs[rows], states[rows], own, outputs[rows])


@vector_kernel
def backward_shard(
    shard: int,
    shards: int,
    layers: Array,
    parameters: Array,
    inputs: Array,
    states: Array,
    tape: Array,
    delta: Array,
    gradients: Array,
    at_input: Array,
) -> None:
    """Send one shard of `delta` [N, K] back, into `gradients[shard]` and rows of `at_input`.

    `gradients[2 + shard]` is working space, which is left all zeros.
    """
    first, end, tile = _tiling(layers, len(delta), shard, shards)
    for start in range(first, end, tile):
        rows = slice(start, min(start + tile, end))
        own = tape.reshape(tape.size)[start * tape.shape[1] :]
        part = gradients[shard if start == first else 2 + shard]
        _backward_rows(
            layers, parameters, inputs[rows], states[rows], own, delta[rows], part, at_input[rows]
        )
        if start > first:
            move_into(gradients[shard], part)


@threaded_kernel
def forward_threaded(*arguments: Any) -> None:
    for shard in prange(2):
        forward_shard(intp(shard), *arguments)


@threaded_kernel
def backward_threaded(*arguments: Any) -> None:
    for shard in prange(2):
        backward_shard(intp(shard), *arguments)
