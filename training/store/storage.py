"""Files that are whole or absent, and nested data stored without pickles."""

import json
import math
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from rlsuite.core.documents import dump_yaml
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.store.stored_arrays import StoredArray, read_header


class Damaged(InputError):
    """A stored file is not as it was written."""


def partial_of(path: Path) -> Path:
    """Where `path` is written until it is whole. No file of a user's has such a name."""
    return path.with_name(f".{path.name}.rlsuite.partial")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to. It takes the place of `path` only once it is complete and on disk."""
    partial = partial_of(path)
    partial.unlink(missing_ok=True)
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_yaml(path: Path, document: object) -> None:
    write_text(path, dump_yaml(document))


def to_json(value: object) -> str:
    """Standard JSON, in which a number that is not finite is null."""

    def finite(part: object) -> object:
        if isinstance(part, np.ndarray | np.generic):
            return finite(part.tolist())
        if isinstance(part, dict):
            return {key: finite(each) for key, each in part.items()}
        if isinstance(part, list | tuple):
            return [finite(each) for each in part]
        return None if isinstance(part, float) and not math.isfinite(part) else part

    return json.dumps(finite(value), indent=2, allow_nan=False)


def copy_tree(tree: Any) -> Any:
    """What `open_tree` would give after `save_tree`, with no file."""
    if isinstance(tree, dict):
        return {key: copy_tree(part) for key, part in tree.items()}
    if isinstance(tree, list | tuple):
        return [copy_tree(part) for part in tree]
    return tree.copy() if isinstance(tree, np.ndarray) else tree


def _checksum(tree: str, arrays: Iterable[Array]) -> str:
    total = zlib.crc32(tree.encode())
    for array in arrays:
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return str(total)


def save_tree(path: Path, tree: object) -> None:
    """Write nested dicts, lists, scalars and arrays as safetensors, each array under its path."""
    arrays: dict[str, Array] = {}

    def encode(value: object, place: str) -> object:
        if isinstance(value, np.ndarray):
            name = place.removeprefix("/")
            while name in arrays:  # a user's keys can hold slashes
                name += "'"
            arrays[name] = np.asarray(value, order="C")
            return {"array": name}
        if isinstance(value, dict):
            return {"items": [[key, encode(part, f"{place}/{key}")] for key, part in value.items()]}
        if isinstance(value, list | tuple):
            return [encode(part, f"{place}/{index}") for index, part in enumerate(value)]
        if not isinstance(value, int | float | str | np.generic | None):
            raise InputError(
                f"A checkpoint cannot hold the {type(value).__name__} at {place[1:]}. Give NumPy "
                "arrays and plain values. rlsuite.agents.torch_state.to_arrays converts tensors."
            )
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps(encode(tree, ""))
    metadata = {"tree": text, "crc32": _checksum(text, arrays.values())}
    with replacing(path) as partial:
        try:
            safetensors.numpy.save_file(arrays, partial, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(f"{path}: {error}") from None
        partial.chmod(path.parent.stat().st_mode & 0o666)  # safetensors leaves it private


def _read_tree(file: BinaryIO, on_disk: str | None) -> Any:
    metadata, stored = read_header(file)
    in_order: list[StoredArray] = []

    def decode(value: Any, is_on_disk: bool) -> Any:
        if isinstance(value, list):
            return [decode(part, is_on_disk) for part in value]
        if not isinstance(value, dict):
            return value
        if "array" in value:
            array = stored.pop(value["array"])
            in_order.append(array)
            return array if is_on_disk else np.asarray(array)
        return {key: decode(part, is_on_disk or key == on_disk) for key, part in value["items"]}

    tree = decode(json.loads(metadata["tree"]), is_on_disk=False)
    if metadata.keys() != {"tree"}:  # the earliest files have no checksum
        blocks = (block for array in in_order for block in array.blocks())
        if metadata["crc32"] != _checksum(metadata["tree"], blocks):
            raise ValueError("its checksum is wrong")
    return tree


@contextmanager
def open_tree(path: Path, on_disk: str | None = None) -> Iterator[Any]:
    """What `save_tree` wrote, once all of it has been checked.

    An array anywhere under the key `on_disk` is a `StoredArray`, readable until the block ends.
    """
    with path.open("rb") as file:
        try:
            tree = _read_tree(file, on_disk)
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise Damaged(
                f"{path}: the checkpoint is damaged ({error}). `rlsuite resume` can mend the run."
            ) from None
        yield tree
