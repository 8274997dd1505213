"""Two steps of a matrix product in vector registers, which LLVM does not find from plain loops.

Each is a Numba intrinsic: a Python function that writes the instructions for its caller. Arrays
are float32 matrices, and no index is checked.
"""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic


def _processor_features() -> set[str]:
    chosen = numba.config.CPU_FEATURES
    return set((binding.get_host_cpu_features().flatten() if chosen is None else chosen).split(","))


_FEATURES = _processor_features()
IS_SUITED = {"+avx2", "+fma"} <= _FEATURES
"""Whether the sizes below were chosen for this kind of processor. They are correct on any."""

# The sums of a tile take 24 of AVX-512's 32 registers, or 12 of AVX2's 16.
_LANES, _VECTORS = (16, 4) if "+avx512f" in _FEATURES else (8, 2)
TILE_ROWS = 6
TILE_COLUMNS = _LANES * _VECTORS
SQUARE = 8

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)


class _Matrix:
    """An argument of an intrinsic, whose rows are read and written a vector at a time."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        self._array = context.make_array(kind)(context, builder, value)
        self.rows, self.columns = cgutils.unpack_tuple(builder, self._array.shape)

    def _pointer(self, row: Any, column: Any, target: ir.Type) -> Any:
        builder = self._builder
        at = cgutils.get_item_pointer(
            self._context, builder, self._kind, self._array, [row, column]
        )
        return builder.bitcast(at, target.as_pointer())

    def load(self, row: Any, column: Any, lanes: int) -> Any:
        return self._builder.load(self._pointer(row, column, ir.VectorType(_FLOAT, lanes)), align=4)

    def store(self, row: Any, column: Any, vector: Any) -> None:
        self._builder.store(vector, self._pointer(row, column, vector.type), align=4)


def _matrices(context: Any, builder: Any, signature: Any, values: Any) -> list[_Matrix]:
    given = zip(signature.args, values, strict=True)
    return [_Matrix(context, builder, *each) for each in given if isinstance(each[0], types.Array)]


def _counting(builder: Any, first: Any, count: int, step: int = 1) -> list[Any]:
    return [builder.add(first, first.type(index * step)) for index in range(count)]


def _pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """Those `lanes` of two vectors that lie end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(lanes))(lanes))


def _require_rows_in_one_piece(*matrices: Any) -> None:
    assert all(each.layout == "C" and each.dtype == types.float32 for each in matrices)


@intrinsic  # type: ignore[untyped-decorator]
def multiply_tile(
    typing: object, left: Any, right: Any, out: Any, row: object, source: object, target: object
) -> object:
    """In a kernel: a tile of out = left·right, which begins at `row`.

    It reads `right` from the column `source`, and writes `out` from the column `target`. Rows past
    the last one repeat that one.
    """
    _require_rows_in_one_piece(right, out)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, right, out = _matrices(context, builder, signature, values)
        first, source, target = values[3:]
        last = builder.sub(left.rows, first.type(1))
        rows = [
            builder.select(builder.icmp_signed("<", each, last), each, last)
            for each in _counting(builder, first, TILE_ROWS)
        ]
        vector = ir.VectorType(_FLOAT, _LANES)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{_LANES}f32"
        )
        sums = [
            [cgutils.alloca_once_value(builder, vector(None)) for _ in range(_VECTORS)]
            for _ in rows
        ]
        sources = _counting(builder, source, _VECTORS, _LANES)
        with cgutils.for_range(builder, left.columns) as inner:
            parts = [right.load(inner.index, column, _LANES) for column in sources]
            for row, of_row in zip(rows, sums, strict=True):
                number = left.load(row, inner.index, 1)
                factor = _pick(builder, number, number, [0] * _LANES)
                for part, total in zip(parts, of_row, strict=True):
                    added = builder.call(multiply_add, [factor, part, builder.load(total)])
                    builder.store(added, total)
        targets = _counting(builder, target, _VECTORS, _LANES)
        for row, of_row in zip(rows, sums, strict=True):
            for column, total in zip(targets, of_row, strict=True):
                out.store(row, column, builder.load(total))

    return types.none(left, right, out, types.intp, types.intp, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def transpose_square(
    typing: object, given: Any, out: Any, row: object, column: object, target: object
) -> object:
    """In a kernel: the square of `given` at `row`, `column` goes to `out` at `column`, `target`.

    Three perfect shuffles of eight rows transpose them.
    """
    _require_rows_in_one_piece(given, out)
    half = SQUARE // 2
    interleavings = [
        [lane for each in range(first, first + half) for lane in (each, SQUARE + each)]
        for first in (0, half)
    ]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        given, out = _matrices(context, builder, signature, values)
        row, column, target = values[2:]
        lines = [given.load(each, column, SQUARE) for each in _counting(builder, row, SQUARE)]
        for _ in range(3):
            pairs = zip(lines[:half], lines[half:], strict=True)
            lines = [_pick(builder, *pair, lanes) for pair in pairs for lanes in interleavings]
        for each, line in zip(_counting(builder, column, SQUARE), lines, strict=True):
            out.store(each, target, line)

    return types.none(given, out, types.intp, types.intp, types.intp), generate
