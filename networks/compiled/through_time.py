"""The kernels of an LSTM (Hochreiter and Schmidhuber 1997), forward and backward through time.

S sequences with N rows in all are packed: first every sequence's first row, then every second row,
and so on. The longest sequence leads, so step t has the first `counts[t]` of them.

For each LSTM and layer, `offsets` has the places of torch's four tensors among the parameters.
`gates` [N, 4·H] has torch's order: input, forget, new and output. `states` [3, S + N, H] has the
planes below, and its first S rows are the memory that the sequences begin with.

A shard is one whole LSTM, so two of them can run on two threads.
"""

from typing import Any

import numpy as np
from numba import intp, prange

from rlsuite.core.kernels import Array, threaded_kernel, vector_kernel, view
from rlsuite.networks.compiled.activations import tanh
from rlsuite.networks.compiled.backprop import sum_rows
from rlsuite.networks.compiled.products import product, weigh

HIDDEN, CELL, SQUASHED_CELL = range(3)
_FROM_INPUT, _FROM_HIDDEN, _INPUT_BIAS, _HIDDEN_BIAS = range(4)

_FEW_ROWS = 8
"""Up to this many, BLAS would spend longer on packing the weights than on the product."""
_ZERO, _HALF, _ONE = np.array([0, 0.5, 1], np.float32)


@vector_kernel
def _in_turn(index: int, size: int, step: int) -> int:
    """Steps go through the units up and down by turns, so each begins with what is in cache."""
    return size - 1 - index if step % 2 else index


@vector_kernel
def _to_gates(hidden: Array, weight: Array, step: int, sums: Array) -> None:
    """sums = hidden·weightᵀ."""
    rows, size = hidden.shape
    if rows > _FEW_ROWS:
        weigh(hidden, weight, sums)
        return
    by_part = weight.reshape(4, size, size)
    for index in range(size):
        unit = _in_turn(index, size, step)
        for row in range(rows):
            admit = keep = new = show = _ZERO
            for other in range(size):
                admit += by_part[0, unit, other] * hidden[row, other]
                keep += by_part[1, unit, other] * hidden[row, other]
                new += by_part[2, unit, other] * hidden[row, other]
                show += by_part[3, unit, other] * hidden[row, other]
            sums[row, unit], sums[row, size + unit] = admit, keep
            sums[row, 2 * size + unit], sums[row, 3 * size + unit] = new, show


@vector_kernel
def _from_gates(delta: Array, weight: Array, step: int, error: Array) -> None:
    """error = delta·weight."""
    rows, size = error.shape
    if rows > _FEW_ROWS:
        product(delta, weight, error)
        return
    by_part = weight.reshape(4, size, size)
    error[:] = 0
    for index in range(size):
        unit = _in_turn(index, size, step)
        for row in range(rows):
            admit, keep = delta[row, unit], delta[row, size + unit]
            new, show = delta[row, 2 * size + unit], delta[row, 3 * size + unit]
            for other in range(size):
                error[row, other] += (
                    admit * by_part[0, unit, other]
                    + keep * by_part[1, unit, other]
                    + new * by_part[2, unit, other]
                    + show * by_part[3, unit, other]
                )


@vector_kernel
def _open_gates(gates: Array, recurrent: Array, bias: Array) -> None:
    """One row's sums become its gates, by σ(x) = (1 + tanh(x/2))/2."""
    size = len(gates) // 4
    for part in range(4):
        own = slice(part * size, (part + 1) * size)
        gate, from_hidden, offset = gates[own], recurrent[own], bias[own]
        scale = _ONE if part == 2 else _HALF
        for unit in range(size):
            gate[unit] = scale * (gate[unit] + from_hidden[unit] + offset[unit])
        tanh(gate)
        for unit in range(size):
            gate[unit] = scale * gate[unit] + (_ONE - scale)


@vector_kernel
def _remember(gates: Array, states: Array, before: int, now: int) -> None:
    """c = forget·c + input·new, and h = output·tanh c. `before` and `now` are rows of `states`."""
    by_part = gates.reshape(4, states.shape[2])
    admit, keep, new, show = by_part[0], by_part[1], by_part[2], by_part[3]
    old, cell = states[CELL, before], states[CELL, now]
    squashed, hidden = states[SQUASHED_CELL, now], states[HIDDEN, now]
    for unit in range(len(cell)):
        squashed[unit] = cell[unit] = keep[unit] * old[unit] + admit[unit] * new[unit]
    tanh(squashed)
    for unit in range(len(cell)):
        hidden[unit] = show[unit] * squashed[unit]


@vector_kernel
def forward_shard(
    shard: int, offsets: Array, parameters: Array, inputs: Array, counts: Array,
    all_gates: Array, all_states: Array,
) -> None:  # fmt: skip
    sequences, size = counts[0], all_states.shape[-1]
    recurrent = np.empty((sequences, 4 * size), np.float32)
    bias = np.empty(4 * size, np.float32)
    below = inputs
    for layer in range(offsets.shape[1]):
        at, gates, states = offsets[shard, layer], all_gates[shard, layer], all_states[shard, layer]
        for unit in range(4 * size):
            bias[unit] = parameters[at[_INPUT_BIAS] + unit] + parameters[at[_HIDDEN_BIAS] + unit]
        weigh(below, view(parameters, at[_FROM_INPUT], (4 * size, below.shape[1])), gates)
        weight = view(parameters, at[_FROM_HIDDEN], (4 * size, size))
        before = first = 0
        for step, count in enumerate(counts):
            _to_gates(states[HIDDEN][before : before + count], weight, step, recurrent[:count])
            for row in range(count):
                _open_gates(gates[first + row], recurrent[row], bias)
                _remember(gates[first + row], states, before + row, sequences + first + row)
            before = sequences + first
            first += count
        below = states[HIDDEN][sequences:]


@vector_kernel
def _through_cell(
    gates: Array, old: Array, squashed: Array, by_hidden: Array, by_cell: Array
) -> None:
    """One row's gates become the δs of their sums, and `by_cell` goes one step back."""
    by_part = gates.reshape(4, len(old))
    admit, keep, new, show = by_part[0], by_part[1], by_part[2], by_part[3]
    for unit in range(len(old)):
        by_shown = by_hidden[unit] * show[unit]
        by_cell[unit] += by_shown * (_ONE - squashed[unit] * squashed[unit])
        show[unit] = by_shown * squashed[unit] * (_ONE - show[unit])
    for unit in range(len(old)):
        opening, value = admit[unit], new[unit]
        admit[unit] = by_cell[unit] * opening * value * (_ONE - opening)
        new[unit] = by_cell[unit] * opening * (_ONE - value * value)
    for unit in range(len(old)):
        by_cell[unit] *= keep[unit]
        keep[unit] = by_cell[unit] * old[unit] * (_ONE - keep[unit])


@vector_kernel
def _back_in_time(weight: Array, counts: Array, gates: Array, states: Array, error: Array) -> None:
    """`gates` becomes δ. `error` [N, H] is used up, and left with the h that each row read."""
    sequences, size = counts[0], error.shape[1]
    by_hidden = np.zeros((sequences, size), np.float32)
    by_cell = np.zeros((sequences, size), np.float32)
    first = len(error)
    for step in range(len(counts) - 1, -1, -1):
        count = counts[step]
        first -= count
        before = sequences + first - counts[step - 1] if step else 0
        for row in range(count):
            total, own, read = by_hidden[row], error[first + row], states[HIDDEN, before + row]
            for unit in range(size):
                total[unit] += own[unit]
                own[unit] = read[unit]
            squashed = states[SQUASHED_CELL, sequences + first + row]
            old = states[CELL, before + row]
            _through_cell(gates[first + row], old, squashed, total, by_cell[row])
        if step:
            _from_gates(gates[first : first + count], weight, step, by_hidden[:count])


@vector_kernel
def backward_shard(
    shard: int, offsets: Array, parameters: Array, inputs: Array, counts: Array,
    all_gates: Array, all_states: Array, errors: Array, gradient: Array,
) -> None:  # fmt: skip
    """Send `errors[shard]` [N, H] back into `gradient`. The first layer's gates are left as δ."""
    error = errors[shard]
    size = error.shape[1]
    for layer in range(offsets.shape[1] - 1, -1, -1):
        at, delta = offsets[shard, layer], all_gates[shard, layer]
        below = all_states[shard, layer - 1, HIDDEN][counts[0] :] if layer else inputs
        weight = view(parameters, at[_FROM_HIDDEN], (4 * size, size))
        _back_in_time(weight, counts, delta, all_states[shard, layer], error)
        product(delta.T, error, view(gradient, at[_FROM_HIDDEN], (4 * size, size)))
        product(delta.T, below, view(gradient, at[_FROM_INPUT], (4 * size, below.shape[1])))
        for bias in at[_INPUT_BIAS:]:
            sum_rows(delta, gradient[bias : bias + 4 * size])
        if layer:
            product(delta, view(parameters, at[_FROM_INPUT], (4 * size, size)), error)


@threaded_kernel
def forward_threaded(*arguments: Any) -> None:
    for shard in prange(2):
        forward_shard(intp(shard), *arguments)


@threaded_kernel
def backward_threaded(*arguments: Any) -> None:
    for shard in prange(2):
        backward_shard(intp(shard), *arguments)
