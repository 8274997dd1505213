"""Compiling a loop round kernels that are chosen at run time, with a disk cache that stays true.

A kernel that is passed as an argument or closed over misses Numba's cache, and one that is read as
a global goes stale when it is edited. So the loop is copied with the kernels as its globals, and is
named after a hash of all the code and the values that it can reach.
"""

import functools
import hashlib
import random
import sys
from collections.abc import Callable, Iterable
from enum import EnumMeta
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import is_jitted

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import kernel, leaf_kernel

Kernel = Callable[..., Any]
Result = TypeVar("Result")

_NUMBAS_OWN = sys.stdlib_module_names | {"numba", "numpy", "scipy"}
_USERS_OPTIONS = {"boundscheck": True, "error_model": "numpy", "forceinline": True, "_nrt": True}


def _package(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(name).partition(".")[0]


def _names(code: CodeType) -> list[str]:
    """The globals and the attributes that `code` may read."""
    nested = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for each in nested for name in _names(each))]


def _read_from(scope: dict[str, object], names: list[str]) -> dict[str, object]:
    return {name: scope[name] for name in names if name in scope}


def _digest(value: object, names: list[str], seen: set[object]) -> str:
    """All that compiling `value` depends on. Of a module, that is its attributes among `names`."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, tuple | EnumMeta):
        parts = [_digest(each, names, seen) for each in cast("Iterable[object]", value)]
        return hashlib.sha256(f"{getattr(value, '_fields', '')} {parts}".encode()).hexdigest()
    if isinstance(value, CodeType):
        return _digest((value.co_code, value.co_names, value.co_consts), names, seen)
    if isinstance(value, ModuleType):
        if _package(value) in _NUMBAS_OWN or (value, *names) in seen:
            return value.__name__
        seen.add((value, *names))
        return _digest(tuple(_read_from(vars(value), names).items()), names, seen)
    function = getattr(value, "__wrapped__", value)
    if not isinstance(function, FunctionType):
        return f"{value!r} {getattr(value, '_fields', '')}"
    name = f"{function.__module__}.{function.__qualname__}"
    if _package(function) in _NUMBAS_OWN or function in seen:
        return name
    seen.add(function)
    code = function.__code__
    names = _names(code)
    reads = tuple(_read_from(function.__globals__, names).items())
    cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
    options = getattr(value, "targetoptions", {}).items()
    flags = sorted(f"{key} {sorted(each) if type(each) is set else each}" for key, each in options)
    arguments = code.co_varnames[: code.co_argcount]
    return _digest((name, flags, arguments, code, function.__defaults__, reads, cells), names, seen)


class _Copier:
    """Copies of a user's functions, compiled with bounds checks and without caches of their own."""

    def __init__(self, suffix: str) -> None:
        self._suffix = suffix
        self._made: dict[object, object] = {}

    def function(self, original: FunctionType, jit: Kernel, **replaced: object) -> object:
        scope = original.__globals__ | replaced
        cells = tuple(CellType(cell.cell_contents) for cell in original.__closure__ or ())
        copy = FunctionType(original.__code__, scope, None, original.__defaults__, cells)
        copy.__qualname__ = f"{original.__name__}_{self._suffix}"
        self._made[original] = jit(copy)  # before its callees, which may call it
        names = _names(original.__code__)
        for name, value in _read_from(scope, names).items():
            scope[name] = self._compilable(value, names)
        for cell in cells:
            cell.cell_contents = self._compilable(cell.cell_contents, names)
        return self._made[original]

    def _compilable(self, value: Any, names: list[str]) -> object:
        if value is random or value is np.random or (value is np and "random" in names):
            raise InputError(
                "A kernel cannot draw from `random` or `np.random`, which are neither seeded nor "
                "saved there. Use uniform(stream) or normal(stream), from rlsuite.envs."
            )
        if _package(value) in _NUMBAS_OWN or (is_jitted(value) and _package(value) == "rlsuite"):
            return value
        if isinstance(value, ModuleType):
            key = (value, *names)
            if key not in self._made:
                self._made[key] = module = ModuleType(value.__name__)
                for name, each in _read_from(vars(value), names).items():
                    setattr(module, name, self._compilable(each, names))
            return self._made[key]
        options = dict(_USERS_OPTIONS)
        if is_jitted(value):
            options |= {key: each for key, each in value.targetoptions.items() if each is not None}
            value = value.py_func
        if not isinstance(value, FunctionType):
            return value
        return self._made.get(value) or self.function(value, numba.jit(**options))


@functools.cache
def _compiled(
    loop: FunctionType,
    kernels: tuple[tuple[str, Kernel], ...],
    types: tuple[object, ...],
    allocates: bool,
) -> object:
    classes = [each.instance_class for each in types if hasattr(each, "instance_class")]
    suffix = _digest((loop, kernels, str(types), *classes), [], set())[:20]
    # Numba knows a named tuple by its class, which a later process must be able to import.
    is_cacheable = all(
        _package(each) != "__main__" and "<" not in repr(each)[1:] for each in classes
    )
    jit: Kernel = kernel if allocates else leaf_kernel
    if not is_cacheable:
        jit = numba.njit(_nrt=allocates, error_model="numpy")
    try:
        return cast("Any", _Copier(suffix).function(loop, jit, **dict(kernels))).compile(types)
    except (NumbaError, UnsupportedBytecodeError) as error:
        names = " or ".join(getattr(each, "__name__", repr(each)) for _, each in kernels)
        if "NRT required" in str(error):
            raise InputError("A kernel's constants cannot hold a list. Use an array.") from None
        raise InputError(f"Numba cannot compile {names}. {loop.__doc__}\n\n{error}") from None


def _types_of(examples: tuple[object, ...]) -> tuple[object, ...]:
    try:
        return tuple(map(numba.typeof, examples))
    except (NumbaError, ValueError) as error:
        raise InputError(
            f"Kernels take constants and state of numbers and arrays. {error}"
        ) from None


def link(
    loop: Callable[..., Result], *examples: object, **kernels: Kernel
) -> Callable[..., Result]:
    """`loop`, which allocates nothing, compiled with `kernels` in place of its globals.

    The result is quick to call because it checks no types. Its arguments must have those of the
    `examples`. The docstring of `loop` tells a user what it expects of the kernels.
    """
    compiled = _compiled(loop, tuple(kernels.items()), _types_of(examples), allocates=False)
    return cast("Callable[..., Result]", compiled)


def link_allocating(loop: Kernel, *examples: object, **kernels: Kernel) -> Kernel:
    """`link`, for a loop that makes arrays."""
    compiled = _compiled(loop, tuple(kernels.items()), _types_of(examples), allocates=True)
    return cast("Kernel", compiled)


@functools.cache
def with_kernels(loop: Kernel, **kernels: Kernel) -> Kernel:
    """A plain copy of `loop` with `kernels` in place of its globals, to link into another loop."""
    return FunctionType(loop.__code__, loop.__globals__ | kernels)
