"""The arrays of a safetensors file, read a few rows at a time.

The library's own reader maps the file or reads an array whole, and either way a replay buffer
would be in memory twice. The file is 8 bytes that give the header's length, the header as JSON,
and then the arrays' bytes.
"""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from rlsuite.core.kernels import Array

_BLOCK_BYTES = 2**20
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit
_DTYPES = {"BOOL": np.dtype(bool)} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind, sizes in {"i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8), "c": (8,)}.items()
    for size in sizes
}


@dataclass(frozen=True)
class StoredArray:
    """Slicing it reads those rows, and NumPy reads it whole where it needs an array."""

    file: BinaryIO
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        start, stop, step = rows.indices(len(self))
        if step != 1:
            raise IndexError("only consecutive rows can be read")
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        return self._read(start * row_bytes, (max(stop - start, 0), *self.shape[1:]), self.dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self._read(0, self.shape, self.dtype), dtype)

    def blocks(self) -> Iterator[Array]:
        """Its bytes, in order."""
        for start in range(0, self.nbytes, _BLOCK_BYTES):
            yield self._read(start, (min(_BLOCK_BYTES, self.nbytes - start),), np.uint8)

    def _read(self, start: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        array = np.empty(shape, dtype)
        self.file.seek(self.offset + start)
        if self.file.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:  # type: ignore[attr-defined]
            raise ValueError("it is cut short")
        return array


def read_header(file: BinaryIO) -> tuple[dict[str, str], dict[str, StoredArray]]:
    """The file's metadata, and its arrays by name. They can be read while `file` is open."""
    length = int.from_bytes(file.read(8), "little")
    if length > _MAX_HEADER_BYTES:
        raise ValueError("its header is too long")
    header = dict(json.loads(file.read(length)))
    metadata = header.pop("__metadata__")
    arrays = {}
    first = position = 8 + length
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        array = StoredArray(file, position, tuple(entry["shape"]), _DTYPES[entry["dtype"]])
        span = [position - first, position - first + array.nbytes]
        if entry["data_offsets"] != span or min(array.shape, default=0) < 0:
            raise ValueError(f"its array {name} is out of place")
        arrays[name] = array
        position += array.nbytes
    if position != os.fstat(file.fileno()).st_size:
        raise ValueError("its length is wrong")
    return metadata, arrays
