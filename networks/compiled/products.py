"""The float32 matrix products of a layer.

BLAS first copies both matrices into an order that suits it. That pays for large ones, but takes a
third to a half of the time at the sizes of a batch, so those are multiplied where they lie.
"""

import numpy as np

from rlsuite.core.kernels import Array, vector_kernel, view, view_kernel
from rlsuite.networks.compiled import blas
from rlsuite.networks.compiled.tiles import (
    IS_SUITED,
    SQUARE,
    TILE_COLUMNS,
    TILE_ROWS,
    multiply_tile,
    transpose_square,
)

_LONGEST_SIDE = 512 if IS_SUITED else 0
_FEWEST_ROWS = 8  # for which it pays to transpose the weights
_CACHE_LINE = 16  # floats


@view_kernel
def product(left: Array, right: Array, out: Array) -> None:
    """out = left·right. `left` may be a transposed view."""
    rows, columns = out.shape
    if columns < TILE_COLUMNS or max(rows, columns, len(right)) > _LONGEST_SIDE:
        blas.multiply(left, right, out)
        return
    for start in range(0, columns, TILE_COLUMNS):
        first = min(start, columns - TILE_COLUMNS)  # so the last tiles may overlap others
        for row in range(0, rows, TILE_ROWS):
            multiply_tile(left, right, out, row, first, first)


@vector_kernel
def weigh(inputs: Array, weight: Array, sums: Array) -> None:
    """sums = inputs·weightᵀ."""
    rows, units = sums.shape
    fan_in = weight.shape[1]
    if rows == 1:  # as when acting in one env, where a call of BLAS costs more than the product
        for unit in range(units):
            total = np.float32(0)
            for index in range(fan_in):
                total += weight[unit, index] * inputs[0, index]
            sums[0, unit] = total
        return
    if rows < _FEWEST_ROWS or units < TILE_COLUMNS or max(rows, units, fan_in) > _LONGEST_SIDE:
        blas.multiply(inputs, weight.T, sums)
        return
    memory = np.empty(fan_in * TILE_COLUMNS + _CACHE_LINE, np.float32)
    aligned = int(-np.int64(memory.ctypes.data)) // 4 % _CACHE_LINE
    panel = view(memory, aligned, (fan_in, TILE_COLUMNS))
    in_squares = fan_in - fan_in % SQUARE
    for start in range(0, units, TILE_COLUMNS):
        first = min(start, units - TILE_COLUMNS)
        for unit in range(0, TILE_COLUMNS, SQUARE):
            for index in range(0, in_squares, SQUARE):
                transpose_square(weight, panel, first + unit, index, unit)
        for index in range(in_squares, fan_in):
            for unit in range(TILE_COLUMNS):
                panel[index, unit] = weight[first + unit, index]
        for row in range(0, rows, TILE_ROWS):
            multiply_tile(inputs, panel, sums, row, 0, first)
