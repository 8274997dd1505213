"""A `Text` space for all of Unicode."""

import numpy as np
from gymnasium import error, spaces
from gymnasium.vector.utils import create_shared_memory

from rlsuite.core.kernels import Array

_NOTHING = 0x110000


class UnicodeText(spaces.Text):
    """Holds any string of up to `max_length` characters. Samples are letters and spaces."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length, min_length=0, charset="abcdefghijklmnopqrstuvwxyz ")

    def contains(self, x: object) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def __repr__(self) -> str:
        return f"UnicodeText({self.max_length})"


@spaces.flatten.register(UnicodeText)
def _code_points(space: UnicodeText, text: str) -> Array:  # type: ignore[misc]
    return np.array([*map(ord, text), *[_NOTHING] * (space.max_length - len(text))], np.int32)


@spaces.unflatten.register(UnicodeText)
def _from_code_points(space: UnicodeText, codes: Array) -> str:  # type: ignore[misc]
    return "".join(map(chr, codes[codes < _NOTHING].tolist()))


@spaces.flatten_space.register(UnicodeText)
def _code_point_space(space: UnicodeText) -> spaces.Box:
    return spaces.Box(0, _NOTHING, (space.max_length,), np.int32)


@create_shared_memory.register(UnicodeText)
def _not_shared(space: UnicodeText, *_: object, **__: object) -> None:
    """Gymnasium reads shared text once, and would return the same observations for ever."""
    raise error.CustomSpaceError("Text cannot be shared. Pass shared_memory=False.")
