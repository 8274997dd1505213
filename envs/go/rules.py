"""The rules of Go, as kernels over states. The envs and the search all play by these.

A state is one row of integers: a header, the board inside a border, and the Zobrist hash of every
position so far. A cell's two low bits say what is on it, and the next two which colours ever were.
`scratch` is [3, cells]: for flood fills, a mark for each cell and a list of cells; and notes.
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
def new_scratch(states: Array) -> Array:
    return np.zeros((3, _history(states[0, SIZE]) if len(states) else 0), np.int64)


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
def is_over(state: Array) -> bool:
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


@leaf_kernel
def try_move(state: Array, action: int, scratch: Array) -> bool:
    """Make the move if it is legal, and say whether it was."""
    size = state[SIZE]
    if is_over(state) or not 0 <= action <= size * size:
        return False
    if action != size * size and not _is_legal(state, _cell(size, action), scratch):
        return False
    _move(state, action, scratch)
    return True


@kernel
def play(states: Array, actions: Array) -> None:
    """Make each move in place. An illegal one changes nothing."""
    scratch = new_scratch(states)
    for row, state in enumerate(states):
        try_move(state, actions[row], scratch)


@kernel
def are_over(states: Array) -> Array:
    return np.array([is_over(state) for state in states], np.bool_)


@leaf_kernel
def write_legal(state: Array, legal: Array, scratch: Array) -> None:
    """Fill `legal` [points], whether or not the game is over."""
    size = state[SIZE]
    for point in range(size * size):
        legal[point] = _is_legal(state, _cell(size, point), scratch)


@kernel
def legal_moves(states: Array, size: int) -> Array:
    scratch = new_scratch(states)
    legal = np.zeros((len(states), size * size + 1), np.bool_)
    for row, state in enumerate(states):
        if not is_over(state):
            write_legal(state, legal[row], scratch)
            legal[row, -1] = True
    return legal


@kernel
def stones(states: Array, size: int) -> Array:
    """[N, points]: `EMPTY`, `BLACK` or `WHITE`."""
    found = np.empty((len(states), size * size), np.int8)
    for row, state in enumerate(states):
        for point in range(size * size):
            found[row, point] = state[_cell(size, point)] & 3
    return found


@leaf_kernel
def write_areas(state: Array, owners: Array, scratch: Array) -> None:
    """`owners` [points]: 1 on Black's stones and the empty points that reach only them, −1 on
    White's."""
    unmarked, size, reached = scratch[0, 0], state[SIZE], scratch[2]
    for point in range(size * size):
        cell = _cell(size, point)
        if state[cell] & 3 != EMPTY:
            reached[cell] = state[cell] & 3
        elif scratch[0, cell] <= unmarked:
            region = scratch[1, : _chain(state, cell, 1, scratch)[0]]
            colours = 0
            for member in region:
                for beside in _around(state, member):
                    colours |= 0 if state[beside] & 3 == BORDER else state[beside] & 3
            for member in region:
                reached[member] = colours
        owners[point] = (reached[cell] == BLACK) - (reached[cell] == WHITE)


@kernel
def areas(states: Array, size: int) -> Array:
    scratch = new_scratch(states)
    owners = np.zeros((len(states), size * size), np.int8)
    for row, state in enumerate(states):
        write_areas(state, owners[row], scratch)
    return owners


@leaf_kernel
def write_planes(state: Array, planes: Array, scratch: Array) -> None:
    """Fill `planes` [points, PLANES], which is zero, except for `LEGAL`."""
    unmarked, size, own = scratch[0, 0], state[SIZE], state[TO_PLAY]
    liberties = scratch[2]
    for point in range(size * size):
        cell = _cell(size, point)
        planes[point, PASSED] = state[PASSES] > 0
        planes[point, AS_BLACK] = own == BLACK
        planes[point, ON_BOARD] = 1
        if state[cell] & 3 != EMPTY:
            if scratch[0, cell] <= unmarked:
                count, found = _chain(state, cell, 3, scratch)
                for index in range(count):
                    liberties[scratch[1, index]] = found
            planes[point, OWN + (state[cell] & 3 != own)] = 1
            planes[point, ONE_LIBERTY] = liberties[cell] == 1
            planes[point, TWO_LIBERTIES] = liberties[cell] == 2


@kernel
def observe(states: Array, size: int) -> Array:
    """[N, size, size, PLANES], as the player to move sees them."""
    scratch = new_scratch(states)
    planes = np.zeros((len(states), size * size, PLANES), np.float32)
    for row, state in enumerate(states):
        write_planes(state, planes[row], scratch)
        write_legal(state, planes[row, :, LEGAL], scratch)
    return planes.reshape(len(states), size, size, PLANES)


@kernel
def set_up(states: Array, planes: Array) -> None:
    """Turn empty boards into what `planes` show. Their only past is what forbids a move now."""
    scratch = new_scratch(states)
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
def _random_move(state: Array, stream: Array, points: Array, scratch: Array) -> int:
    """Shuffles `points`, a permutation, only as far as its first legal move."""
    for left in range(len(points), 0, -1):
        index = int(uniform(stream, 0) * left)
        point = points[index]
        points[index], points[left - 1] = points[left - 1], point
        cell = _cell(state[SIZE], point)
        if state[cell] & 3 == EMPTY and not _is_own_eye(state, cell):  # noqa: SIM102
            if _is_legal(state, cell, scratch):
                return int(point)
    return len(points)


@leaf_kernel
def move_at_random(state: Array, stream: Array, moves: int, scratch: Array) -> int:
    """Make up to that many moves, and return the last.

    Each is drawn from the legal points that are not ringed by the player's own stones. With none
    left, it is a pass.
    """
    points = scratch[2, : state[SIZE] ** 2]
    for point in range(len(points)):
        points[point] = point
    last = -1
    for _ in range(moves):
        if is_over(state):
            break
        last = _random_move(state, stream, points, scratch)
        _move(state, last, scratch)
    return last


@kernel
def play_at_random(states: Array, streams: Array, moves: Array) -> Array:
    """Up to `moves` [N] random moves in each state, in place. Returns the last of each."""
    scratch = new_scratch(states)
    last = np.empty(len(states), np.int64)
    for row, state in enumerate(states):
        last[row] = move_at_random(state, streams[row:], moves[row], scratch)
    return last
