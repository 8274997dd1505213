"""How rlsuite compiles its kernels: Numba options, the disk cache and the first-time notice.

Numba invalidates a cached kernel only when its own file changes. After editing a kernel that
another file's kernels call, delete the `__pycache__` folders.
"""

import functools
import logging
import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils, event, types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Everything that lets LLVM vectorise, but not the flags that would let it drop a NaN or an inf.
_VECTOR_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


@functools.cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes()) if Path(file).is_file() else 0


def _compiler(**options: object) -> Callable[[Function], Function]:
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}

    def compiler(function: Function) -> Function:
        # Numba names a kernel's cache after it, and unpickles that before seeing that it is stale.
        # One left by an earlier release would fail on any class that has been renamed since.
        function.__qualname__ += f"_{_checksum(function.__code__.co_filename):08x}"
        try:
            return cast("Function", numba.njit(function, cache=True, **options))
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            return cast("Function", numba.njit(function, **options))

    return compiler


def kernel(function: Function) -> Function:
    """Compile with exact floating-point arithmetic."""
    return _compiler()(function)


def leaf_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing: it is inlined, and counts no array references."""
    return _compiler(_nrt=False, forceinline=True)(function)


def unlocked_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and lets other Python threads run meanwhile."""
    return _compiler(_nrt=False, nogil=True)(function)


def vector_kernel(function: Function) -> Function:
    """Compile with freedom to reorder floating-point arithmetic."""
    return _compiler(fastmath=_VECTOR_MATH, _nrt=True)(function)


def view_kernel(function: Function) -> Function:
    """A `vector_kernel` that allocates nothing, and so need not count references to its views."""
    return _compiler(fastmath=_VECTOR_MATH, _nrt=False)(function)


def inline_kernel(function: Function) -> Function:
    """Become a part of each caller. Only such a kernel can return a view to a `view_kernel`."""
    return _compiler(inline="always")(function)


def threaded_kernel(function: Function) -> Function:
    """Compile with `numba.prange` loops spread over threads."""
    return _compiler(parallel=True)(function)


@intrinsic  # type: ignore[untyped-decorator]
def row_of(typing: Any, batch: Any, index: object) -> object:
    """In a kernel: `batch[index]` of an array, or of each array in a named tuple."""
    is_array = isinstance(batch, types.Array)
    parts = [batch] if is_array else list(batch)
    getters = [
        typing.resolve_function_type(operator.getitem, (each, types.intp), {}) for each in parts
    ]
    row = getters[0].return_type
    if not is_array:
        row = types.BaseTuple.from_types(
            [each.return_type for each in getters], batch.instance_class
        )

    def generate(context: Any, builder: Any, _: object, arguments: Any) -> object:
        values = []
        for place, getter in enumerate(getters):
            part = arguments[0] if is_array else builder.extract_value(arguments[0], place)
            get = context.get_function(operator.getitem, getter)
            values.append(get(builder, (part, arguments[1])))
        return values[0] if is_array else context.make_tuple(builder, row, values)

    return row(batch, types.intp), generate


def _view(typing: object, array: Any, offset: object, shape: Any) -> object:
    """In a kernel: `array.ravel()[offset:]` in that `shape`, with no check that it has the room.

    Slicing and `reshape` give the same in far more code, which is slow to compile.
    """
    assert array.layout == "C"
    result = array.copy(ndim=len(shape))

    def generate(context: Any, builder: Any, _: object, arguments: Any) -> object:
        whole = context.make_array(array)(context, builder, arguments[0])
        lengths = cgutils.unpack_tuple(builder, arguments[2])
        strides = [whole.itemsize]
        for length in lengths[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        part = context.make_array(result)(context, builder)
        first = builder.gep(whole.data, [arguments[1]])
        context.populate_array(
            part, data=first, shape=lengths, strides=strides, itemsize=whole.itemsize,
            meminfo=whole.meminfo,
        )  # fmt: skip
        return impl_ret_borrowed(context, builder, result, part._getvalue())

    return result(array, types.intp, types.UniTuple(types.intp, len(shape))), generate


view: Callable[[Array, int, tuple[int, ...]], Array] = intrinsic(_view)


class _FirstTimeNotice(event.Listener):  # type: ignore[misc]
    """Says once that a pause is compilation. Loading from the cache raises no event."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("rlsuite.") and not self.given:
            self.given = True
            logging.getLogger("rlsuite").warning(
                "Compiling the kernels that this needs: up to a minute. They are kept on disk."
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _FirstTimeNotice())
