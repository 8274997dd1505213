"""The simple spaces inside a nest of Dicts and Tuples, and the values that belong to them."""

from collections.abc import Iterator, Mapping
from typing import Any

from gymnasium import spaces

Member = Any
"""One or a batch of a space's members, whose type the space decides at run time."""
Space = spaces.Space[Member]
Place = tuple[str | int, ...]
"""The keys and indices that lead to a part. A simple space's own place is `()`."""


def _children(space: Space) -> Mapping[str, Space] | Mapping[int, Space] | None:
    if isinstance(space, spaces.Dict):
        return space.spaces
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return None


def parts_of(space: Space) -> dict[Place, Space]:
    """By place, in the order that `gymnasium.spaces.flatten` takes them."""
    children = _children(space)
    if children is None:
        return {(): space}
    return {
        (key, *place): part
        for key, child in children.items()
        for place, part in parts_of(child).items()
    }


def part_at(value: Member, place: Place) -> Member:
    for key in place:
        value = value[key]
    return value


def assemble(space: Space, parts: Iterator[Member]) -> Member:
    """A dict, a tuple or a nest of them, laid out as `space` is and filled from `parts`."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(child, parts) for key, child in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(child, parts) for child in space.spaces)
    return next(parts)


def assemble_space(space: Space, parts: Iterator[Space]) -> Space:
    """`space` with other `parts`."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, assemble_space(child, parts)) for key, child in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([assemble_space(child, parts) for child in space.spaces])
    return next(parts)


def name_of(stem: str, place: Place) -> str:
    """As in `observation_goods_0`."""
    return "_".join([stem, *map(str, place)])
