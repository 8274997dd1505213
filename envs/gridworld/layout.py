"""What a map is: a grid of characters, a legend that gives them meaning, and rules of motion."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from rlsuite.core.documents import Schema
from rlsuite.core.kernels import Array

MAX_CELLS = 5_000_000

Kind = Literal["floor", "wall", "start", "goal", "hole", "cliff"]


class Tile(Schema):
    """The meaning of one character."""

    kind: Kind = "floor"
    """A goal or a hole ends the episode. A cliff sends the agent back to a start."""
    reward: float = 0.0
    """Paid for entering the tile; for a `jump` tile, for leaving it."""
    teleport: str | None = None
    """Entering the tile lands on the cell with this character."""
    jump: str | None = None
    """Every action taken on the tile lands on the cell with this character."""
    wind: Literal["left", "down", "right", "up"] | None = None
    """Moves that begin on the tile are shifted this way, by `wind_strength` cells."""
    wind_strength: int = Field(default=1, ge=0, le=100)

    @model_validator(mode="after")
    def _only_floors_carry(self) -> Self:
        if self.teleport and self.jump:
            raise ValueError("a tile has either `teleport` or `jump`, not both.")
        if (self.teleport or self.jump) and self.kind != "floor":
            raise ValueError(f"`teleport` and `jump` are for floor tiles, not a {self.kind}.")
        return self


class Rules(Schema):
    """How moves work on a map, and the discount that its values are quoted at."""

    slip: float = Field(default=0.0, ge=0, le=1)
    """The total chance of going another way than the one chosen."""
    slip_to: Literal["sides", "any"] = "sides"
    """Who shares that chance: the two neighbouring directions, or all the others."""
    step_reward: float = -0.01
    """Added on every move."""
    bump_reward: float = 0.0
    """Added when a wall or the edge blocks the move."""
    gamma: float = Field(default=0.99, ge=0, le=1)
    moves: Literal[4, 8] = 4
    diagonal_cost: float = Field(default=1.0, gt=0)
    """Multiplies `step_reward` on a diagonal move."""
    cut_corners: bool = False
    """Whether a diagonal move may brush past a wall."""
    observation: Literal["index", "coordinates", "window", "walls", "image"] = "index"


STANDARD_LEGEND = {
    "S": Tile(kind="start"),
    ".": Tile(),
    "F": Tile(),
    "#": Tile(kind="wall"),
    "H": Tile(kind="hole"),
    "G": Tile(kind="goal", reward=1.0),
}


@dataclass(frozen=True)
class Layout:
    """A map. Cell (x, y) is column x of row y, from the top left, and has index y·width + x."""

    name: str
    cells: Array
    """[height, width] of characters, each a key of `legend`."""
    legend: Mapping[str, Tile]
    rules: Rules
    endless: bool = False
    """Whether the map may do without a goal."""

    def per_cell(self, read: Callable[[Tile], ArrayLike]) -> Array:
        """[height, width, ...]: `read` of each cell's tile."""
        characters = sorted(self.legend)
        codes = np.searchsorted([ord(each) for each in characters], self.cells.view(np.uint32))
        return np.array([read(self.legend[each]) for each in characters])[codes]

    def where(self, *kinds: Kind) -> Array:
        """[height, width]: whether the cell is of one of these kinds."""
        return self.per_cell(lambda tile: tile.kind in kinds)

    def place(self, state: int) -> str:
        """A cell's position, for a message."""
        y, x = divmod(int(state), self.cells.shape[1])
        return f"row {y + 1}, column {x + 1} (x,y = {x},{y})"
