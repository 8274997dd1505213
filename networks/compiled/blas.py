"""SciPy's BLAS for kernels. Numba's `np.dot` calls the same, but takes seconds to compile."""

from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import get_cython_function_address, intrinsic

_SYMBOL = "rlsuite_sgemm"
binding.add_symbol(_SYMBOL, get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))

_LETTER, _SIZE, _FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()


@intrinsic  # type: ignore[untyped-decorator]
def multiply(typing: object, left: Any, right: Any, out: Any) -> object:
    """In a kernel: out = left·right in float32, with no check of the shapes.

    BLAS reads matrices by column, so it is asked for outᵀ = rightᵀ·leftᵀ.
    """
    assert out.layout == "C"
    assert all(each.is_contig and each.dtype == types.float32 for each in (left, right, out))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def by_reference(value: Any) -> Any:
            return cgutils.alloca_once_value(builder, value)

        orders, shapes, places = [], [], []
        for kind, value in zip(signature.args, values, strict=True):
            array = context.make_array(kind)(context, builder, value)
            lengths = cgutils.unpack_tuple(builder, array.shape)
            rows, columns = (builder.trunc(each, _SIZE) for each in lengths)
            is_transposed = kind.layout == "F"
            orders.append(by_reference(_LETTER(ord("T" if is_transposed else "N"))))
            shapes.append((by_reference(rows), by_reference(columns)))
            stride = rows if is_transposed else columns
            stride = builder.select(cgutils.is_scalar_zero(builder, stride), _SIZE(1), stride)
            places.append((array.data, by_reference(stride)))
        (rows, inner), (_, columns), _ = shapes
        one, zero = by_reference(_FLOAT(1)), by_reference(_FLOAT(0))
        arguments = [orders[1], orders[0], columns, rows, inner, one, *places[1], *places[0]]
        arguments += [zero, *places[2]]
        declared = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, declared, _SYMBOL), arguments)

    return types.none(left, right, out), generate
