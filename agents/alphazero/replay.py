"""Self-play's recent positions, which get their targets when their game ends."""

from typing import NamedTuple

import numpy as np

from rlsuite.agents.alphazero.games import BoardGame
from rlsuite.core.kernels import Array


class Batch(NamedTuple):
    observations: Array
    policies: Array
    values: Array
    owners: Array


def lambda_returns(searched: Array, traces: Array, outcome: float) -> Array:
    """G[t] = (1 − λ[t]) · searched[t] − λ[t] · G[t + 1], each for the player to move.

    `outcome` is for the player to move in the final position.
    """
    returns = np.empty(len(searched))
    for move, value, trace in zip(
        range(len(searched))[::-1], searched[::-1].tolist(), traces[::-1].tolist(), strict=True
    ):
        returns[move] = outcome = (1 - trace) * value - trace * outcome
    return returns


class GameReplay:
    """A ring with a row for each round of moves, and a column for each of the `games`."""

    def __init__(self, game: BoardGame, games: int, capacity: int) -> None:
        self._game = game
        self._rounds = 0
        self._rows = max(capacity // games, 2 * game.points)
        cells = self._rows, games
        self._planes = np.zeros((*cells, game.points), np.uint8)  # one bit for each plane
        self._policies = np.zeros((*cells, game.points + 1), np.float16)
        self._owners = np.zeros((*cells, game.points), np.int8)
        self._values, self._traces = np.zeros((2, *cells), np.float32)
        self._ready = np.zeros(cells, bool)

    def add(self, observations: Array, policies: Array, values: Array, traces: Array) -> None:
        row = self._rounds % self._rows
        self._planes[row] = np.packbits(observations > 0).reshape(len(values), -1)
        self._policies[row], self._values[row], self._traces[row] = policies, values, traces
        self._ready[row] = False
        self._rounds += 1

    def finish(self, column: int, moves: int, outcome: float, owners: Array) -> None:
        """`outcome` and `owners` are for the player to move in the final position."""
        ago = np.arange(min(moves, self._rows), 0, -1)
        cells = (self._rounds - ago) % self._rows, column
        self._values[cells] = lambda_returns(self._values[cells], self._traces[cells], outcome)
        self._owners[cells] = np.outer((-1) ** ago, owners)
        self._ready[cells] = True

    def __len__(self) -> int:
        return int(np.count_nonzero(self._ready))

    def sample(self, count: int, random: np.random.Generator) -> Batch:
        """Positions of finished games, each turned by one of the board's symmetries."""
        cells = np.divmod(random.choice(np.flatnonzero(self._ready), count), self._ready.shape[1])
        symmetries = self._game.symmetries
        order = symmetries[random.integers(len(symmetries), size=count)]
        planes, policies, owners = self._planes[cells], self._policies[cells], self._owners[cells]
        for part in (planes, policies[:, :-1], owners):
            part[:] = np.take_along_axis(part, order, axis=1)
        observations = np.unpackbits(planes).reshape(count, *self._game.shape)
        parts = observations, policies, self._values[cells], owners
        return Batch(*(part.astype(np.float32) for part in parts))

    def _filled(self) -> dict[str, Array]:
        names = "planes", "policies", "owners", "values", "traces", "ready"
        return {name: getattr(self, f"_{name}")[: self._rounds] for name in names}

    def get_state(self) -> dict[str, int | Array]:
        return {"rounds": self._rounds, **self._filled()}

    def set_state(self, state: dict[str, int | Array]) -> None:
        self._ready[:] = False
        self._rounds = int(state["rounds"])
        for name, array in self._filled().items():
            array[:] = state[name]
