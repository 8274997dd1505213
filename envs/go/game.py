"""Go on one size of board, for batches of states."""

import numpy as np

from rlsuite.core.kernels import Array
from rlsuite.envs.go import rules


class Go:
    """Captures, no suicide, positional superko, and area scoring in which every stone is alive.

    `states` are [N, width]. Action `row · size + column` counts from the top left, and `points`
    is a pass. A game ends at two passes in a row, or after `max_moves`: three for each point.
    """

    legal_plane = rules.LEGAL

    def __init__(self, size: int, komi: float, max_moves: int | None = None) -> None:
        self.size = size
        self.komi = komi
        self.points = size * size
        self.largest_lead = self.points + abs(komi)
        self.max_moves = max_moves or 3 * self.points
        self.shape = (size, size, rules.PLANES)
        self._empty = rules.empty_board(size, self.max_moves)
        self._salt = np.random.default_rng(0).integers(2**63, size=self.points + 3)
        grid = np.arange(self.points).reshape(size, size)
        turned = [np.rot90(side, turns) for side in (grid, grid.T) for turns in range(4)]
        self.symmetries = np.reshape(turned, (8, -1))
        """[8, points]: the points, in the order of each rotation and reflection."""

    def start(self, count: int = 1) -> Array:
        return np.tile(self._empty, (count, 1))

    def legal(self, states: Array) -> Array:
        """[N, points + 1]. A finished game has no legal move."""
        return rules.legal_moves(states, self.size)

    def play(self, states: Array, actions: Array) -> Array:
        """The states that follow. One whose move is illegal stays as it is."""
        following = states.copy()
        rules.play(following, np.asarray(actions, np.int64).reshape(len(states)))
        return following

    def is_over(self, states: Array) -> Array:
        return rules.are_over(states)

    def movers(self, states: Array) -> Array:
        """[N]: 1 where Black is to move, and −1 where White is."""
        return np.where(states[:, rules.TO_PLAY] == rules.BLACK, 1, -1)

    def move_counts(self, states: Array) -> Array:
        return states[:, rules.MOVES]

    def stones(self, states: Array) -> Array:
        """[N, size, size]: 0 for an empty point, 1 for Black and 2 for White."""
        return rules.stones(states, self.size).reshape(-1, self.size, self.size)

    def areas(self, states: Array) -> Array:
        """[N, points]: 1 where a point counts for Black, and −1 for White."""
        return rules.areas(states, self.size)

    def scores(self, states: Array) -> Array:
        """[N]: Black's lead after komi, if the game ended here."""
        return np.asarray(self.areas(states).sum(axis=1) - self.komi)

    def observe(self, states: Array) -> Array:
        """[N, size, size, 8]. `GoEnv` lists the planes."""
        return rules.observe(states, self.size)

    def keys(self, states: Array, legal: Array) -> Array:
        """[N] hashes, which are equal where the observations are."""
        turns = states[:, [rules.TO_PLAY, rules.PASSES]]
        return np.asarray(states[:, rules.HASH] ^ np.hstack([turns, legal]) @ self._salt)

    def from_observations(self, observations: Array) -> Array:
        """States with the same stones and legal moves. They don't know the earlier positions."""
        planes = np.asarray(observations, np.float32).reshape(-1, self.points, rules.PLANES)
        states = self.start(len(planes))
        rules.set_up(states, planes)
        return states

    def with_mover(self, states: Array, mover: int) -> Array:
        """The same positions with `mover` to play, even after two passes."""
        changed = states.copy()
        changed[:, rules.TO_PLAY] = rules.BLACK if mover > 0 else rules.WHITE
        changed[:, rules.PASSES] = np.minimum(states[:, rules.PASSES], 1)
        return changed

    def check(self, states: Array) -> None:
        """Refuse states from a file that would lead a kernel outside its arrays."""
        border = np.flatnonzero(self._empty[rules.HEADER :] == rules.BORDER) + rules.HEADER
        fixed, header = [rules.SIZE, *border], states[:, : rules.HEADER]
        if (
            states.shape[1:] != self._empty.shape
            or (states[:, fixed] != self._empty[fixed]).any()
            or not np.isin(header[:, rules.TO_PLAY], (rules.BLACK, rules.WHITE)).all()
            or not np.isin(header[:, rules.POSITIONS], range(self.max_moves + 1)).all()
        ):
            raise ValueError("a saved game is not of this board")
