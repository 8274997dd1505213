"""Any argument as short plain data, which is equal where the arguments mean the same."""

import enum
import functools
import hashlib
import inspect
import json
import math
import os
import re
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from pathlib import PurePosixPath, PureWindowsPath
from types import CodeType, FunctionType, ModuleType

import numpy as np
from pydantic import JsonValue

from rlsuite.training.compare.env_code import is_users, short_hash
from rlsuite.training.report.sharing import without_secret

_LONGEST = 400
"""Characters of JSON. A longer value is data, and is known by its hash."""
_DEEPEST = 12
_MOST_CELLS = 100


def _text(text: str) -> str:
    """An absolute path says who its user is, and results get shared."""
    windows = PureWindowsPath(text)
    is_absolute = PurePosixPath(text).is_absolute() or windows.is_absolute() or ":///" in text
    if is_absolute and windows.name:
        return f"a path with hash {short_hash([text])}"
    return str(without_secret("", text))


def _number(number: float) -> JsonValue:
    if not math.isfinite(number):
        return str(number)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def captured(function: FunctionType) -> dict[str, object]:
    """The variables that a function takes from around it."""
    with suppress(ValueError):  # one of them has no value yet
        found = inspect.getclosurevars(function)
        variables = {**found.globals, **found.nonlocals}
        return {name: each for name, each in variables.items() if not isinstance(each, ModuleType)}
    return {}


class Describer:
    """`contents` says what a text stands for, if it is the path of some data."""

    def __init__(self, contents: Callable[[str], str | None] = lambda _: None) -> None:
        self._contents = contents
        self.definitions: list[object] = []
        """The classes and functions that it has met."""

    def each(self, values: Mapping[str, object]) -> dict[str, JsonValue]:
        return {name: self(without_secret(name, value)) for name, value in values.items()}

    def __call__(self, value: object) -> JsonValue:
        described = self._describe(value, {}, 0)
        text = json.dumps(described, sort_keys=True)
        return described if len(text) <= _LONGEST else f"a value with hash {short_hash([text])}"

    def _describe(self, value: object, met: dict[int, object], depth: int) -> JsonValue:
        def inner(part: object) -> JsonValue:
            return self._describe(part, met, depth + 1)

        if isinstance(value, enum.Enum):
            return inner(value.value) if isinstance(value, int | str) else str(value)
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            return _number(float(value))
        if isinstance(value, str | os.PathLike):
            text = os.fsdecode(value)
            return self._contents(text) or _text(text)
        if isinstance(value, type):
            self.definitions.append(value)
            return value.__name__
        if depth > _DEEPEST:
            return type(value).__name__
        if isinstance(value, Mapping):
            return {
                _text(str(key)): inner(without_secret(key, each)) for key, each in value.items()
            }
        if isinstance(value, list | tuple):
            return [inner(each) for each in value]
        if isinstance(value, Set):
            return sorted(map(inner, value), key=str)
        if hasattr(value, "__array__"):
            with suppress(RuntimeError, TypeError, ValueError):  # a tensor may refuse
                cells = np.asarray(value)
                if cells.size <= _MOST_CELLS or cells.dtype.hasobject:
                    return inner(cells.tolist())
                digest = hashlib.sha256(cells.tobytes()).hexdigest()
                return f"an array of shape {cells.shape} with hash {digest[:12]}"
        if id(value) in met:  # objects may refer to one another
            return type(value).__name__
        met[id(value)] = value
        return inner(self._parts(value))

    def _parts(self, value: object) -> object:
        """What makes an object the one that it is."""
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_consts, value.co_names]
        if isinstance(value, FunctionType):
            self.definitions.append(value)
            if not is_users(value.__module__ or "builtins"):
                return value.__name__
            # Its name alone does not tell one lambda from another.
            name = value.__code__ if value.__name__ == "<lambda>" else value.__name__
            return [name, value.__defaults__, captured(value)]
        if getattr(value, "__dict__", None) and not isinstance(value, ModuleType):
            return [type(value), vars(value)]
        return re.sub(r" at 0x\w+| from '.*'", "", repr(value))
