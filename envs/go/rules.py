"""The rules of Go, as kernels over states. The envs and the search all play by these.

A state is one row of integers: a header, the board inside a border, and the Zobrist hash of every
position so far. A cell's two low bits say what is on it, and the next two which colours ever were.
`scratch` is [2, cells], for flood fills: a mark for each cell, and a list of cells.
"""

import numpy as np

from rlsuite.core.kernels import Array, kernel, leaf_kernel
from rlsuite.core.random_streams import scramble, uniform

SIZE, TO_PLAY, PASSES, MOVES, HASH, POSITIONS, HEADER = range(7)
EMPTY, BLACK, WHITE, BORDER = range(4)
OWN, OTHER, LEGAL, ONE_LIBERTY, TWO_LIBERTIES, PASSED, AS_BLACK, ON_BOARD, PLANES = range(9)


@leaf_kernel
def _history(size: int) -> int:
    """Where the hashes begin."""
    return HEADER + (size + 2) * (size + 1) + 1


@leaf_kernel
def _cell(size: int, point: int) -> int:
    return HEADER + size + 2 + point + int(np.uint32(point) // np.uint32(size))


@leaf_kernel
def _around(state: Array, cell: int) -> tuple[int, int, int, int]:
    width = state[SIZE] + 1
    return cell - width, cell - 1, cell + 1, cell + width


@leaf_kernel
def _key(cell: int, colour: int) -> np.int64:
    return np.int64(scramble(np.uint64(4 * cell + colour)))


@kernel
def _scratch(states: Array) -> Array:
    return np.zeros((2, _history(states[0, SIZE]) if len(states) else 0), np.int64)


@leaf_kernel
def _chain(state: Array, first: int, enough: int, scratch: Array) -> tuple[int, int]:
    """How many stones and liberties the chain at `first` has. It stops at `enough` liberties."""
    scratch[0, 0] += 1
    mark, colour = scratch[0, 0], state[first] & 3
    scratch[0, first], scratch[1, 0] = mark, first
    stones, visited, liberties = 1, 0, 0
    while visited < stones and liberties < enough:
        for cell in _around(state, scratch[1, visited]):
            if scratch[0, cell] != mark and state[cell] & 3 == colour:
                scratch[0, cell], scratch[1, stones] = mark, cell
                stones += 1
            elif scratch[0, cell] != mark and state[cell] & 3 == EMPTY:
                scratch[0, cell] = mark
                liberties += 1
        visited += 1
    return stones, liberties


@leaf_kernel
def _foresee(state: Array, cell: int, scratch: Array) -> tuple[bool, np.int64]:
    """Whether a stone on the empty `cell` would have a liberty, and the position's hash."""
    own, unmarked = state[TO_PLAY], scratch[0, 0]
    breathes, position = False, state[HASH] ^ _key(cell, own)
    for beside in _around(state, cell):
        colour = state[beside] & 3
        if colour == EMPTY:
            breathes = True
        elif colour != BORDER and scratch[0, beside] <= unmarked:
            stones, liberties = _chain(state, beside, 2, scratch)
            breathes |= (colour == own) == (liberties > 1)
            for index in range(stones if colour != own and liberties == 1 else 0):
                position ^= _key(scratch[1, index], colour)
    return breathes, position


@leaf_kernel
def _is_legal(state: Array, cell: int, scratch: Array) -> bool:
    if state[cell] & 3 != EMPTY:
        return False
    # A move can bring a position back only if that colour has stood there before.
    may_repeat = state[cell] & (state[TO_PLAY] << 2)
    for beside in _around(state, cell):
        if not may_repeat and state[beside] & 3 == EMPTY:
            return True
    legal, position = _foresee(state, cell, scratch)
    for index in range(state[POSITIONS] if may_repeat else 0):
        legal &= state[_history(state[SIZE]) + index] != position
    return legal


@leaf_kernel
def _is_over(state: Array) -> bool:
    room = len(state) - _history(state[SIZE])
    return bool(state[PASSES] >= 2 or max(state[MOVES], state[POSITIONS]) >= room)


@leaf_kernel
def _put(state: Array, cell: int, colour: int) -> None:
    state[cell] |= colour | colour << 2
    state[HASH] ^= _key(cell, colour)


@leaf_kernel
def _remember(state: Array, position: np.int64) -> None:
    state[_history(state[SIZE]) + state[POSITIONS]] = position
    state[POSITIONS] += 1


@leaf_kernel
def _move(state: Array, action: int, scratch: Array) -> None:
    size, other = state[SIZE], 3 - state[TO_PLAY]
    state[PASSES] = state[PASSES] + 1 if action == size * size else 0
    if action != size * size:
        cell = _cell(size, action)
        _put(state, cell, state[TO_PLAY])
        for beside in _around(state, cell):
            if state[beside] & 3 == other:
                stones, liberties = _chain(state, beside, 1, scratch)
                for index in range(0 if liberties else stones):
                    state[scratch[1, index]] ^= other
                    state[HASH] ^= _key(scratch[1, index], other)
        _remember(state, state[HASH])
    state[TO_PLAY] = other
    state[MOVES] += 1


@kernel
def empty_board(size: int, max_moves: int) -> Array:
    state = np.zeros(_history(size) + max_moves, np.int64)
    state[SIZE], state[TO_PLAY] = size, BLACK
    state[HEADER : _history(size)] = BORDER
    for point in range(size * size):
        state[_cell(size, point)] = EMPTY
    return state


@kernel
def play(states: Array, actions: Array) -> Array:
    """Make each move in place, and say [N] which were made: an illegal one changes nothing."""
    scratch, made = _scratch(states), np.zeros(len(states), np.bool_)
    for row, state in enumerate(states):
        size, action = state[SIZE], actions[row]
        if 0 <= action <= size * size and not _is_over(state):
            made[row] = action == size * size or _is_legal(state, _cell(size, action), scratch)
        if made[row]:
            _move(state, action, scratch)
    return made


@kernel
def are_over(states: Array) -> Array:
    return np.array([_is_over(state) for state in states], np.bool_)


@kernel
def legal_moves(states: Array, size: int) -> Array:
    scratch, legal = _scratch(states), np.zeros((len(states), size * size + 1), np.bool_)
    for row, state in enumerate(states):
        legal[row, -1] = not _is_over(state)
        for point in range(size * size if legal[row, -1] else 0):
            legal[row, point] = _is_legal(state, _cell(size, point), scratch)
    return legal


@kernel
def stones(states: Array, size: int) -> Array:
    """[N, points]: `EMPTY`, `BLACK` or `WHITE`."""
    found = np.empty((len(states), size * size), np.int8)
    for row, state in enumerate(states):
        for point in range(size * size):
            found[row, point] = state[_cell(size, point)] & 3
    return found


@kernel
def areas(states: Array, size: int) -> Array:
    """[N, points]: 1 on Black's stones and the empty points that reach only them, −1 on White's."""
    scratch, owners = _scratch(states), np.zeros((len(states), size * size), np.int8)
    for row, state in enumerate(states):
        unmarked, reached = scratch[0, 0], state[: scratch.shape[1]] & 3
        for point in range(size * size):
            cell = _cell(size, point)
            if state[cell] & 3 == EMPTY and scratch[0, cell] <= unmarked:
                region, colours = scratch[1, : _chain(state, cell, 1, scratch)[0]], 0
                for member in region:
                    for beside in _around(state, member):
                        colours |= 0 if state[beside] & 3 == BORDER else state[beside] & 3
                for member in region:
                    reached[member] = colours
            owners[row, point] = (reached[cell] == BLACK) - (reached[cell] == WHITE)
    return owners


@leaf_kernel
def _observe(state: Array, planes: Array, liberties: Array, scratch: Array) -> None:
    unmarked, size, own = scratch[0, 0], state[SIZE], state[TO_PLAY]
    for point in range(size * size):
        cell = _cell(size, point)
        planes[point, PASSED], planes[point, AS_BLACK] = state[PASSES] > 0, own == BLACK
        planes[point, ON_BOARD] = 1
        if state[cell] & 3 != EMPTY:
            if scratch[0, cell] <= unmarked:
                count, found = _chain(state, cell, 3, scratch)
                for index in range(count):
                    liberties[scratch[1, index]] = found
            planes[point, OWN + (state[cell] & 3 != own)] = 1
            planes[point, ONE_LIBERTY] = liberties[cell] == 1
            planes[point, TWO_LIBERTIES] = liberties[cell] == 2
    for point in range(size * size):
        planes[point, LEGAL] = _is_legal(state, _cell(size, point), scratch)


@kernel
def observe(states: Array, size: int) -> Array:
    """[N, size, size, PLANES], as the player to move sees them."""
    scratch, planes = _scratch(states), np.zeros((len(states), size * size, PLANES), np.float32)
    liberties = np.zeros(scratch.shape[1], np.int64)
    for row, state in enumerate(states):
        _observe(state, planes[row], liberties, scratch)
    return planes.reshape(len(states), size, size, PLANES)


@kernel
def set_up(states: Array, planes: Array) -> None:
    """Turn empty boards into what `planes` show. Their only past is what forbids a move now."""
    scratch = _scratch(states)
    for row, state in enumerate(states):
        size, seen = state[SIZE], planes[row]
        own = BLACK if seen[0, AS_BLACK] else WHITE
        state[TO_PLAY], state[PASSES] = own, seen[0, PASSED] > 0
        for point in range(size * size):
            if seen[point, OWN] or seen[point, OTHER]:
                _put(state, _cell(size, point), own if seen[point, OWN] else 3 - own)
        _remember(state, state[HASH])
        for point in range(size * size):
            cell = _cell(size, point)
            if not seen[point, LEGAL] and _is_legal(state, cell, scratch):
                state[cell] |= own << 2
                _remember(state, _foresee(state, cell, scratch)[1])


@leaf_kernel
def _is_own_eye(state: Array, cell: int) -> bool:
    surrounded = True
    for beside in _around(state, cell):
        surrounded &= state[beside] & 3 == state[TO_PLAY] or state[beside] & 3 == BORDER
    return surrounded


@leaf_kernel
def _random_move(state: Array, streams: Array, row: int, points: Array, scratch: Array) -> int:
    """Shuffles `points`, a permutation, only as far as its first legal move."""
    for left in range(len(points), 0, -1):
        index = int(uniform(streams, row) * left)
        point = points[index]
        points[index], points[left - 1] = points[left - 1], point
        cell = _cell(state[SIZE], point)
        if state[cell] & 3 == EMPTY and not _is_own_eye(state, cell):  # noqa: SIM102
            if _is_legal(state, cell, scratch):
                return int(point)
    return len(points)


@kernel
def play_at_random(states: Array, streams: Array, moves: Array) -> Array:
    """Up to `moves` [N] moves in each state, in place. Returns the last of each.

    Each is drawn from the legal points that are not ringed by the player's own stones. With none
    left, it is a pass.
    """
    scratch, last = _scratch(states), np.full(len(states), -1)
    for row, state in enumerate(states):
        points = np.arange(state[SIZE] ** 2 if moves[row] else 0)
        for _ in range(moves[row]):
            if _is_over(state):
                break
            last[row] = _random_move(state, streams, row, points, scratch)
            _move(state, last[row], scratch)
    return last
