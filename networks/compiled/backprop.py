"""Forward and backward passes of multilayer perceptrons.

A network is the rows and the settings of a `LayerTable`, over one flat array of parameters.
The input is `inputs` [N, F], or, where `states` [N] is not empty, the one-hot code of those.

A batch is cut into one or two shards of rows. Each has its own part of the tape of activations, and
its own gradient, so the result is the same whether they run in turn or on two threads.
"""

from typing import Any

import numpy as np
from numba import intp, prange

from rlsuite.core.kernels import Array, inline_kernel, threaded_kernel, view, view_kernel
from rlsuite.networks.compiled import activations
from rlsuite.networks.compiled.layers import (
    ACTIVATION,
    BIAS,
    COLUMN,
    FAN_IN,
    FAN_OUT,
    INPUT,
    KIND,
    LINEAR,
    POINTWISE,
    SOURCE,
    UNIT,
    WEIGHT,
)
from rlsuite.networks.compiled.products import product, weigh

_TILE = 128
_WIDE = 16  # units; a narrower block is quicker to go through column by column
_SMALL_PRODUCT = 1_000_000


@inline_kernel
def _flat(block: Array) -> Array:
    return view(block, 0, (block.size,))


@view_kernel
def move_into(total: Array, part: Array) -> None:
    """Add the flat `part` to `total`, and leave it all zeros."""
    for index in range(len(total)):
        total[index] += part[index]
        part[index] = 0


@inline_kernel
def _on_tape(tape: Array, layer: Array, rows: int) -> Array:
    """The layer's outputs, or later its δ."""
    return view(tape, layer[UNIT] * rows, (rows, layer[FAN_OUT]))


@inline_kernel
def _kept(tape: Array, layer: Array, rows: int) -> Array:
    """Its slopes, or its standard scores."""
    return view(tape, (layer[UNIT] + layer[FAN_OUT]) * rows, (rows, layer[FAN_OUT]))


@inline_kernel
def _scales(tape: Array, layer: Array, rows: int) -> Array:
    return view(tape, (layer[UNIT] + 2 * layer[FAN_OUT]) * rows, (rows,))


@inline_kernel
def _below(layers: Array, layer: Array, inputs: Array, tape: Array, rows: int) -> Array:
    return inputs if layer[SOURCE] == INPUT else _on_tape(tape, layers[layer[SOURCE]], rows)


@inline_kernel
def _vector(flat: Array, offset: int, layer: Array) -> Array:
    return view(flat, offset, (layer[FAN_OUT],))


@inline_kernel
def _write_columns(block: Array, whole: Array, first: int) -> None:
    rows, units = block.shape
    if units < _WIDE:
        for unit in range(units):
            for row in range(rows):
                whole[row, np.uint64(first + unit)] = block[row, unit]
    else:
        for row in range(rows):
            for unit in range(units):
                whole[row, np.uint64(first + unit)] = block[row, unit]


@inline_kernel
def _add_columns(block: Array, whole: Array, first: int) -> None:
    rows, units = block.shape
    if units < _WIDE:
        for unit in range(units):
            for row in range(rows):
                block[row, unit] += whole[row, np.uint64(first + unit)]
    else:
        for row in range(rows):
            for unit in range(units):
                block[row, unit] += whole[row, np.uint64(first + unit)]


@view_kernel
def _forward_other(
    layer: Array, settings: Array, parameters: Array, below: Array, tape: Array
) -> None:
    """A layer that is not linear."""
    rows = len(below)
    outputs, kept = _on_tape(tape, layer, rows), _kept(tape, layer, rows)
    if layer[KIND] == POINTWISE:
        flat = _flat(below), _flat(outputs), _flat(kept)
        activations.pointwise(layer[ACTIVATION], settings, *flat)
    else:
        gain = _vector(parameters, layer[WEIGHT], layer)
        activations.normalize(below, gain, settings[0], outputs, kept, _scales(tape, layer, rows))
        activations.activate(outputs, _vector(parameters, layer[BIAS], layer), layer[ACTIVATION])


@inline_kernel
def _forward_rows(
    layers: Array,
    settings: Array | None,
    parameters: Array,
    inputs: Array,
    states: Array,
    tape: Array,
    outputs: Array,
) -> None:
    rows = len(outputs)
    for index in range(len(layers)):
        layer = layers[index]
        units = layer[FAN_OUT]
        below = _below(layers, layer, inputs, tape, rows)
        sums = _on_tape(tape, layer, rows)
        if layer[KIND] == LINEAR:
            weight = view(parameters, layer[WEIGHT], (units, layer[FAN_IN]))
            if layer[FAN_IN] == 0:
                sums[:] = 0
            elif layer[SOURCE] == INPUT and len(states):
                for unit in range(units):
                    for row in range(rows):
                        sums[row, unit] = weight[unit, np.uint64(states[row])]
            else:
                weigh(below, weight, sums)
            activations.activate(sums, _vector(parameters, layer[BIAS], layer), layer[ACTIVATION])
        elif settings is not None:
            _forward_other(layer, settings[index], parameters, below, tape)
        if layer[COLUMN] >= 0:
            _write_columns(sums, outputs, layer[COLUMN])


@view_kernel
def sum_rows(delta: Array, total: Array) -> None:
    total[:] = 0
    for row in range(delta.shape[0]):
        for unit in range(delta.shape[1]):
            total[unit] += delta[row, unit]


@inline_kernel
def _linear_gradient(
    layer: Array, delta: Array, below: Array, states: Array, gradient: Array
) -> None:
    """∂loss/∂W = δᵀ·o and ∂loss/∂b = Σ δ, where o is the output of the layer below."""
    rows, units = delta.shape
    weight = view(gradient, layer[WEIGHT], (units, layer[FAN_IN]))
    sum_rows(delta, _vector(gradient, layer[BIAS], layer))
    if layer[FAN_IN] == 0:
        return
    if layer[SOURCE] == INPUT and len(states):
        weight[:] = 0
        for unit in range(units):
            for row in range(rows):
                weight[unit, np.uint64(states[row])] += delta[row, unit]
    else:
        product(delta.T, below, weight)


@view_kernel
def _backward_other(
    layer: Array, parameters: Array, tape: Array, rows: int, error: Array, gradient: Array
) -> None:
    """A layer that is not linear leaves on the tape the δ at its own input."""
    delta, kept = _on_tape(tape, layer, rows), _kept(tape, layer, rows)
    flat = _flat(delta)
    if layer[KIND] == POINTWISE:
        slopes = _flat(kept)
        for index in range(len(flat)):
            flat[index] = slopes[index] * error[index]
        return
    activations.through_activation(flat, error, layer[ACTIVATION])
    if len(gradient):
        sum_rows(delta, _vector(gradient, layer[BIAS], layer))
        by_gain = _vector(gradient, layer[WEIGHT], layer)
        by_gain[:] = 0
        for row in range(rows):
            for unit in range(len(by_gain)):
                by_gain[unit] += delta[row, unit] * kept[row, unit]
    gain = _vector(parameters, layer[WEIGHT], layer)
    activations.through_normalization(delta, gain, kept, _scales(tape, layer, rows))


@inline_kernel
def _gather_error(
    layers: Array, parameters: Array, tape: Array, source: int, error: Array, spare: Array
) -> None:
    """Fill `error` [N, units] with the sum of what the layers that read `source` send back."""
    rows, units = error.shape
    readers = 0
    for layer in layers:
        if layer[SOURCE] != source or layer[FAN_IN] == 0:
            continue
        delta = _on_tape(tape, layer, rows)
        part = view(spare, 0, error.shape) if readers else error
        if layer[KIND] == LINEAR:
            product(delta, view(parameters, layer[WEIGHT], (layer[FAN_OUT], units)), part)
        else:
            for row in range(rows):
                for unit in range(units):
                    part[row, unit] = delta[row, unit]
        if readers:
            move_into(_flat(error), _flat(part))
        readers += 1
    if not readers:
        error[:] = 0


@inline_kernel
def _backward_rows(
    layers: Array,
    settings: Array | None,
    parameters: Array,
    inputs: Array,
    states: Array,
    tape: Array,
    output_delta: Array,
    gradient: Array,
    input_delta: Array,
    input_spare: Array,
) -> None:
    """Fill `gradient` and `input_delta`, unless they are empty. Uses up the tape."""
    rows = len(output_delta)
    room = layers[0, UNIT] // 2 * rows
    first = INPUT if len(input_delta) else 0
    for index in range(len(layers) - 1, first - 1, -1):
        layer = layers[index]
        error = input_delta if index == INPUT else view(tape, 0, (rows, layer[FAN_OUT]))
        spare = input_spare if index == INPUT else view(tape, room, (room,))
        _gather_error(layers, parameters, tape, index, error, spare)
        if index == INPUT:
            break
        if layer[COLUMN] >= 0:
            _add_columns(error, output_delta, layer[COLUMN])
        if layer[KIND] == LINEAR:
            delta = _on_tape(tape, layer, rows)
            activations.through_activation(_flat(delta), _flat(error), layer[ACTIVATION])
            if len(gradient):
                below = _below(layers, layer, inputs, tape, rows)
                _linear_gradient(layer, delta, below, states, gradient)
        elif settings is not None:
            _backward_other(layer, parameters, tape, rows, _flat(error), gradient)


@inline_kernel
def _tiling(layers: Array, rows: int, shard: int, shards: int) -> tuple[int, int, int]:
    """A shard's first row and its end, and the rows in a tile.

    Small layers go a tile at a time: the tile stays in cache, and BLAS skips its packing.
    """
    largest = 1
    for layer in layers:
        if layer[KIND] == LINEAR:
            largest = max(largest, layer[FAN_IN] * layer[FAN_OUT])
    tile = _TILE if largest * _TILE <= _SMALL_PRODUCT else max(rows, 1)
    return rows * shard // shards, rows * (shard + 1) // shards, tile


@view_kernel
def forward_shard(
    shard: int,
    shards: int,
    layers: Array,
    settings: Array | None,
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
        own = view(tape, start * tape.shape[1], (tile * tape.shape[1],))
        _forward_rows(layers, settings, parameters, inputs[rows], states[rows], own, outputs[rows])


@view_kernel
def backward_shard(
    shard: int,
    shards: int,
    layers: Array,
    settings: Array | None,
    parameters: Array,
    inputs: Array,
    states: Array,
    tape: Array,
    delta: Array,
    gradients: Array,
    at_input: Array,
) -> None:
    """Send one shard of `delta` [N, K] back, into `gradients[shard]` and rows of `at_input[0]`.

    `at_input[1]` is working space. So is `gradients[2 + shard]`, which is left all zeros.
    """
    first, end, tile = _tiling(layers, len(delta), shard, shards)
    for start in range(first, end, tile):
        rows = slice(start, min(start + tile, end))
        own = view(tape, start * tape.shape[1], (tile * tape.shape[1],))
        part = gradients[shard if start == first else 2 + shard]
        _backward_rows(
            layers, settings, parameters, inputs[rows], states[rows], own,
            delta[rows], part, at_input[0][rows], _flat(at_input[1][rows]),
        )  # fmt: skip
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
