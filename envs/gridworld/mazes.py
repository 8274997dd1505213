"""Seeded random mazes."""

import re

import numpy as np
from scipy.sparse import coo_array

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.gridworld.layout import MAX_CELLS

MAZE_NAME = re.compile(r"maze-(\d{1,9})x(\d{1,9})(?:-(\d{1,20}))?")


def named_maze(name: str) -> Array:
    """The cells of `maze-WIDTHxHEIGHT` or `maze-WIDTHxHEIGHT-SEED`."""
    width, height, seed = (int(part or 0) for part in MAZE_NAME.findall(name)[0])
    if min(width, height) < 1 or max(width, height) < 3 or width * height > MAX_CELLS:
        raise InputError(f"{name}: a maze is at least 3 cells long, and at most {MAX_CELLS:,}.")
    return random_maze(width, height, seed)


def random_maze(width: int, height: int, seed: int) -> Array:
    """[height, width] characters, with exactly one route between any two open cells.

    Cells with even coordinates are rooms. The doors between them form the minimum spanning tree
    under random weights (Kruskal's maze). The start and the goal are the first and the last room.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree  # slow to import; only mazes need it

    rooms = np.arange(width * height, dtype=np.int32).reshape(height, width)[::2, ::2]
    near = np.concatenate([rooms[:, :-1].ravel(), rooms[:-1].ravel()])
    far = np.concatenate([rooms[:, 1:].ravel(), rooms[1:].ravel()])
    weights = 1 + np.random.default_rng(seed).random(len(near))
    tree = minimum_spanning_tree(coo_array((weights, (near, far)), (width * height,) * 2)).tocoo()
    cells = np.full(width * height, "#")
    cells[rooms] = cells[(tree.row + tree.col) // 2] = "."
    cells[rooms[0, 0]], cells[rooms[-1, -1]] = "S", "G"
    return cells.reshape(height, width)
