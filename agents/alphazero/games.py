"""What the search and the learner ask of a game. A state is a row, and `states` are N of them."""

from typing import Protocol, runtime_checkable

from rlsuite.core.kernels import Array


class Game(Protocol):
    """All that the search knows of a zero-sum game of alternate moves."""

    def legal(self, states: Array) -> Array:
        """[N, actions]. A finished game has none."""

    def play(self, states: Array, actions: Array) -> Array:
        """The states that follow. What comes of action −1 is not used."""


@runtime_checkable
class BoardGame(Game, Protocol):
    """A game for the points of a square board. Action `points` is a pass, which is always legal."""

    size: int
    points: int
    largest_lead: float
    shape: tuple[int, int, int]
    """Of an observation: eight planes of bits, with the planes last."""
    legal_plane: int
    symmetries: Array
    """[S, points]: the points, in each order that leaves the game the same."""

    def start(self, count: int = 1) -> Array: ...

    def is_over(self, states: Array) -> Array: ...

    def move_counts(self, states: Array) -> Array: ...

    def movers(self, states: Array) -> Array:
        """[N]: 1 for the first player, and −1 for the second."""

    def scores(self, states: Array) -> Array:
        """[N]: the first player's lead."""

    def areas(self, states: Array) -> Array:
        """[N, points]: whose each point is, or 0."""

    def observe(self, states: Array) -> Array: ...

    def from_observations(self, observations: Array) -> Array: ...

    def keys(self, states: Array, legal: Array) -> Array:
        """[N] hashes, which are equal where the observations are."""

    def check(self, states: Array) -> None:
        """Raise `ValueError` at states from a file that are not of this game."""
