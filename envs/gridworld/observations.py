"""What the agent sees of its cell."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.core.linking import Kernel
from rlsuite.envs.driver import Space
from rlsuite.envs.gridworld.dynamics import Tables
from rlsuite.envs.gridworld.layout import Layout
from rlsuite.envs.gridworld.rendering import Painter, draw_agent

PARTIAL = ("window", "walls")
"""The observations under which two cells can look alike."""

_SMALLEST_IMAGE = 36  # what SB3's default CNN accepts


class Sensor(NamedTuple):
    """An observation space, its kernel, and what that reads of the map."""

    space: Space
    observe: Kernel
    scene: Array = np.zeros((0, 0, 0), np.uint8)
    side: int = 0
    """Of the window in cells, or of a cell in pixels."""


@leaf_kernel
def _index(tables: Tables, state: np.void, out: Array) -> None:
    out[0] = state["cell"]


@leaf_kernel
def _coordinates(tables: Tables, state: np.void, out: Array) -> None:
    out[1], out[0] = divmod(np.uint32(state["cell"]), np.uint32(tables.width))


@leaf_kernel
def _walls(tables: Tables, state: np.void, out: Array) -> None:
    sides = tables.scene[0, np.uint64(state["cell"])]
    out[0], out[1], out[2], out[3] = sides[0], sides[1], sides[2], sides[3]


@leaf_kernel
def _window(tables: Tables, state: np.void, out: Array) -> None:
    top, left = divmod(state["cell"], tables.width)
    side = tables.side
    for plane in range(3):
        for y in range(side):
            for x in range(side):
                out[(plane * side + y) * side + x] = tables.scene[plane, top + y, left + x]


@leaf_kernel
def _image(tables: Tables, state: np.void, out: Array) -> None:
    for index in range(out.size):
        out.flat[index] = tables.scene.flat[index]
    draw_agent(out, state["cell"], tables.width, tables.side)


def make_sensor(layout: Layout, window: int) -> Sensor:
    """The sensor that the layout's rules name."""
    match layout.rules.observation:
        case "index":
            return Sensor(spaces.Discrete(layout.cells.size), _index)
        case "coordinates":
            high = np.maximum(np.array(layout.cells.shape[::-1], np.float32) - 1, 1)
            return Sensor(spaces.Box(np.zeros_like(high), high), _coordinates)
        case "walls":
            walls = np.pad(layout.where("wall"), 1, constant_values=True)
            sides = [walls[1:-1, :-2], walls[2:, 1:-1], walls[1:-1, 2:], walls[:-2, 1:-1]]
            scene = np.stack(sides, axis=-1).reshape(1, -1, 4).astype(np.uint8)
            return Sensor(spaces.MultiBinary(4), _walls, scene)
        case "window":
            if not isinstance(window, int) or window % 2 == 0 or not 1 <= window <= 99:
                raise InputError(f"window: expected an odd number from 1 to 99, not {window!r}.")
            planes = [
                np.pad(layout.where("wall"), window // 2, constant_values=True),
                np.pad(layout.where("hole", "cliff"), window // 2),
                np.pad(layout.where("goal"), window // 2),
            ]
            scene = np.array(planes, np.uint8)
            return Sensor(spaces.MultiBinary(3 * window * window), _window, scene, window)
        case "image":
            painter = Painter(layout, longest_side=84, shortest_side=_SMALLEST_IMAGE)
            space = spaces.Box(0, 255, painter.background.shape, np.uint8)
            return Sensor(space, _image, np.ascontiguousarray(painter.background), painter.scale)
