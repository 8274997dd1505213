"""What the agent sees of its cell."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.gridworld.layout import Layout
from rlsuite.envs.gridworld.rendering import Painter

PARTIAL = ("window", "walls")
"""The observations under which two cells can look alike."""

_SMALLEST_IMAGE = 36  # what SB3's default CNN accepts


class Sensor(NamedTuple):
    """An observation space, and the function from states [N] to new observations [N, ...]."""

    space: spaces.Space[Any]
    observe: Callable[[Array], Array]


def make_sensor(layout: Layout, window: int) -> Sensor:
    """The sensor that the layout's rules name."""
    match layout.rules.observation:
        case "index":
            return Sensor(spaces.Discrete(layout.cells.size), np.array)
        case "coordinates":
            return _coordinates(layout)
        case "window":
            return _window(layout, window)
        case "walls":
            return _walls(layout)
        case "image":
            return _image(layout)


def _look_up(space: spaces.Space[Any], table: Array) -> Sensor:
    return Sensor(space, lambda states: table.take(states, axis=0))


def _coordinates(layout: Layout) -> Sensor:
    y, x = np.indices(layout.cells.shape, np.float32).reshape(2, -1)
    high = np.array([max(x[-1], 1), max(y[-1], 1)], np.float32)
    return _look_up(spaces.Box(np.zeros_like(high), high), np.stack([x, y], axis=1))


def _walls(layout: Layout) -> Sensor:
    walls = np.pad(layout.where("wall"), 1, constant_values=True)
    sides = [walls[1:-1, :-2], walls[2:, 1:-1], walls[1:-1, 2:], walls[:-2, 1:-1]]
    return _look_up(spaces.MultiBinary(4), np.stack(sides, axis=-1).reshape(-1, 4).astype(np.int8))


def _window(layout: Layout, size: int) -> Sensor:
    if not isinstance(size, int) or size % 2 == 0 or not 1 <= size <= 99:
        raise InputError(f"window: expected an odd number from 1 to 99, not {size!r}.")
    planes = [
        np.pad(layout.where("wall"), size // 2, constant_values=True),
        np.pad(layout.where("hole", "cliff"), size // 2),
        np.pad(layout.where("goal"), size // 2),
    ]
    padded = np.stack(planes, axis=-1).astype(np.int8)
    views = np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(0, 1))
    width = layout.cells.shape[1]
    return Sensor(
        spaces.MultiBinary(3 * size * size),
        lambda states: views[np.divmod(states, width)].reshape(len(states), 3 * size * size),
    )


def _image(layout: Layout) -> Sensor:
    painter = Painter(layout, longest_side=84, shortest_side=_SMALLEST_IMAGE)
    return Sensor(spaces.Box(0, 255, painter.background.shape, np.uint8), painter.paint)
