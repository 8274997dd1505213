"""Maps as text and as RGB pictures."""

from collections.abc import Mapping

import numpy as np

from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.envs.gridworld.layout import Layout, Tile

AGENT_COLOUR = (0, 90, 200)
COLOURS = {
    "floor": (245, 245, 240),
    "wall": (60, 64, 72),
    "start": (190, 220, 245),
    "goal": (0, 158, 115),
    "hole": (213, 94, 0),
    "cliff": (230, 159, 0),
}
_SPECIAL_FLOOR = (225, 205, 230)


def as_text(layout: Layout, marks: Mapping[int, str]) -> str:
    """The map, with `marks` in place of some cells."""
    cells = layout.cells.copy()
    cells[cells >= "\ue000"] = "."  # floor left behind by a moved start or goal
    for state, mark in marks.items():
        cells.flat[state] = mark
    return "\n".join(" ".join(row) for row in cells.tolist())


def _colour(tile: Tile) -> Array:
    special = tile.kind == "floor" and tile != Tile()
    return np.array(_SPECIAL_FLOOR if special else COLOURS[tile.kind], np.uint8)


@leaf_kernel
def draw_agent(picture: Array, cell: int, width: int, scale: int) -> None:
    """On a map that is `width` cells wide, at `scale` pixels to a cell."""
    row, column = divmod(cell, width)
    margin = scale // 5
    for y in range(row * scale + margin, (row + 1) * scale - margin):
        for x in range(column * scale + margin, (column + 1) * scale - margin):
            picture[y, x, 0], picture[y, x, 1], picture[y, x, 2] = AGENT_COLOUR


class Painter:
    """Draws the agent on a map, scaled to about `longest_side` and padded to `shortest_side`."""

    def __init__(self, layout: Layout, longest_side: int = 512, shortest_side: int = 1) -> None:
        self._width = layout.cells.shape[1]
        self.scale = max(1, longest_side // max(layout.cells.shape))
        picture = layout.per_cell(_colour).repeat(self.scale, axis=0).repeat(self.scale, axis=1)
        padding = [(0, max(0, shortest_side - side)) for side in picture.shape[:2]]
        self.background = np.pad(picture, [*padding, (0, 0)])

    def paint(self, cell: int) -> Array:
        picture = self.background.copy()
        draw_agent(picture, cell, self._width, self.scale)
        return picture
