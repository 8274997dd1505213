"""The gridworld's one set of dynamics, as kernels over arrays.

`tabulate` works out where each direction leads from each cell. `step` samples from that table, for
the single and the vector env, and `spell_out` writes the same table as an exact sparse model.
"""

from typing import NamedTuple

import numpy as np

from rlsuite.core.kernels import Array, kernel, leaf_kernel
from rlsuite.core.random_streams import uniform

RESTART = -1
"""In place of a successor: the agent fell off a cliff, and is put on a random start."""

STATE = np.dtype([("cell", np.int64)])


class Tables(NamedTuple):
    """The env's constants. `World` describes the first five, and `Sensor` the last three."""

    successors: Array
    rewards: Array
    turn_chances: Array
    starts: Array
    terminal: Array
    first_cells: Array
    scene: Array
    width: int
    side: int


@leaf_kernel
def _is_open(walls: Array, y: int, x: int) -> bool:
    return 0 <= y < walls.shape[0] and 0 <= x < walls.shape[1] and not walls[y, x]


@leaf_kernel
def _slide(walls: Array, y: int, x: int, dy: int, dx: int) -> tuple[int, int]:
    """Travel (dy, dx) along one axis, stopping at a wall or the edge."""
    for _ in range(abs(dy + dx)):
        if _is_open(walls, y + np.sign(dy), x + np.sign(dx)):
            y, x = y + np.sign(dy), x + np.sign(dx)
    return y, x


@leaf_kernel
def _destination(
    walls: Array, wind: Array, y: int, x: int, dy: int, dx: int, cut_corners: bool
) -> tuple[int, int]:
    """Where a move ends. Wind adds to it, and the sum is travelled across the wind first."""
    wind_y, wind_x = wind[y, x, 0], wind[y, x, 1]
    if wind_y:
        y, x = _slide(walls, y, x, 0, dx)
        return _slide(walls, y, x, dy + wind_y, 0)
    if wind_x:
        y, x = _slide(walls, y, x, dy, 0)
        return _slide(walls, y, x, 0, dx + wind_x)
    clear = cut_corners or (_is_open(walls, y + dy, x) and _is_open(walls, y, x + dx))
    return (y + dy, x + dx) if clear and _is_open(walls, y + dy, x + dx) else (y, x)


@kernel
def tabulate(
    walls: Array,
    wind: Array,
    tile_reward: Array,
    landing: Array,
    jump: Array,
    directions: Array,
    move_reward: Array,
    bump_reward: float,
    cut_corners: bool,
) -> tuple[Array, Array]:
    """The successor and the reward, each [S, D], of going in each direction from each cell.

    `landing` [S] is where entering a cell leaves the agent. `jump` [S] is where every action on a
    cell takes it, or negative.
    """
    width = walls.shape[1]
    successors = np.empty((walls.size, len(directions)), np.int32)
    rewards = np.empty((walls.size, len(directions)))
    for state in range(walls.size):
        for way in range(len(directions)):
            reward, entered = move_reward[way], jump[state]
            if entered >= 0:
                reward += tile_reward[state]
            else:
                dy, dx = directions[way, 0], directions[way, 1]
                y, x = _destination(walls, wind, state // width, state % width, dy, dx, cut_corners)
                entered = y * width + x
            if entered == state:
                successors[state, way], rewards[state, way] = state, reward + bump_reward
                continue
            successor = landing[entered]
            if jump[entered] < 0:
                reward += tile_reward[entered]
            if successor != entered and successor != RESTART and jump[successor] < 0:
                reward += tile_reward[successor]
            successors[state, way], rewards[state, way] = successor, reward
    return successors, rewards


@leaf_kernel
def _draw(cells: Array, stream: Array) -> int:
    """One of `cells`, each as likely."""
    return int(cells[int(uniform(stream, 0) * len(cells))])


@leaf_kernel
def reset(tables: Tables, state: np.void, stream: Array) -> None:
    state["cell"] = _draw(tables.first_cells, stream)


@leaf_kernel
def step(tables: Tables, state: np.void, action: int, stream: Array) -> tuple[float, bool]:
    """`turn_chances[t]` is the chance of going way `action + t`."""
    ways = len(tables.turn_chances)
    turn = 0
    if tables.turn_chances[0] < 1:
        left = uniform(stream, 0)
        for each in range(ways - 1):
            left -= tables.turn_chances[each]
            turn += left >= 0
    way = (action + turn) & (ways - 1)
    cell = np.uint64(state["cell"])  # unsigned, so that indexing need not allow for negatives
    successor = tables.successors[cell, way]
    if successor == RESTART:
        successor = _draw(tables.starts, stream)
    state["cell"] = successor
    return tables.rewards[cell, way], tables.terminal[np.uint64(successor)]


class Copies(NamedTuple):
    """A vector env's arrays, for a learner's kernel. `states` is a view of `records`."""

    tables: Tables
    time_limit: int
    streams: Array
    records: Array
    states: Array
    elapsed: Array


@leaf_kernel
def step_copy(copies: Copies, copy: int, action: int) -> tuple[int, float, bool, bool]:
    """A step that resets at once. Returns the cell, the reward, terminated and truncated."""
    state = copies.records[copy]
    reward, terminated = step(copies.tables, state, action, copies.streams[copy])
    reached = state["cell"]
    copies.elapsed[copy] += 1
    truncated = copies.elapsed[copy] >= copies.time_limit
    if terminated or truncated:
        reset(copies.tables, state, copies.streams[copy])
        copies.elapsed[copy] = 0
    return reached, reward, terminated, truncated


@kernel
def spell_out(
    successors: Array,
    rewards: Array,
    turn_chances: Array,
    starts: Array,
    occupiable: Array,
    entries: int,
) -> tuple[Array, Array, Array, Array]:
    """The expected rewards [S, A], and transitions as CSR arrays of at most `entries` entries."""
    states, ways = successors.shape
    expected = np.zeros((states, ways))
    chances, columns = np.empty(entries), np.empty(entries, np.int32)
    row_ends, count = np.zeros(states * ways + 1, np.int32), 0
    for row in range(states * ways):
        state, action = row // ways, row % ways
        for turn in range(ways):
            chance, way = turn_chances[turn], (action + turn) % ways
            if chance == 0 or not occupiable[state]:
                continue
            expected[state, action] += chance * rewards[state, way]
            if successors[state, way] == RESTART:
                for start in starts:
                    chances[count], columns[count] = chance / len(starts), start
                    count += 1
            elif occupiable[successors[state, way]]:
                chances[count], columns[count] = chance, successors[state, way]
                count += 1
        row_ends[row + 1] = count
    return expected, chances[:count], columns[:count], row_ends


@kernel
def reach(successors: Array, terminal: Array, origins: Array) -> Array:
    """[S]: whether a cell can be reached from one of `origins` without falling off a cliff."""
    seen, queue, count = np.zeros(len(terminal), np.bool_), np.empty(len(terminal), np.int64), 0
    for state in origins:
        seen[state], queue[count] = True, state
        count += 1
    for head in range(len(queue)):
        if head < count and not terminal[queue[head]]:
            for successor in successors[queue[head]]:
                if successor != RESTART and not seen[successor]:
                    seen[successor], queue[count] = True, successor
                    count += 1
    return seen
