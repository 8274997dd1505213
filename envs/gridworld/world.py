"""A map with its dynamics worked out: what the single env, the vector env and the model share."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel
from rlsuite.envs.gridworld import dynamics
from rlsuite.envs.gridworld.layout import Layout, Rules, Tile

# (dy, dx), anticlockwise. With four moves these are FrozenLake's actions, in its order.
DIRECTIONS = {
    "left": (0, -1),
    "down-left": (1, -1),
    "down": (1, 0),
    "down-right": (1, 1),
    "right": (0, 1),
    "up-right": (-1, 1),
    "up": (-1, 0),
    "up-left": (-1, -1),
}


class World:
    """The tables of one map, over S = height·width states and A actions.

    Attributes:
        directions: [A, 2], the (dy, dx) of each action.
        turn_chances: [A], the chance that action a goes in direction (a + index) mod A.
        successors, rewards: [S, A], the outcome of going in each direction.
        starts: The start cells.
        terminal: [S], whether entering the cell ends the episode.
        occupiable: [S], whether the agent can ever be asked to act in the cell.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        rules = layout.rules
        self.directions = np.array(list(DIRECTIONS.values()))[:: 8 // rules.moves].copy()
        self.turn_chances = _turn_chances(rules)
        self.starts = np.flatnonzero(layout.where("start"))
        self.terminal = layout.where("goal", "hole").ravel()

        states = np.arange(layout.cells.size)
        teleport = layout.per_cell(lambda tile: _target(layout, tile.teleport)).ravel()
        landing = np.where(teleport < 0, states, teleport)
        landing[layout.where("cliff").ravel()] = dynamics.RESTART
        walls = layout.where("wall")
        self.occupiable = ~walls.ravel() & ~self.terminal & (landing == states)
        self.successors, self.rewards = dynamics.tabulate(
            walls,
            layout.per_cell(_wind),
            layout.per_cell(lambda tile: tile.reward).ravel(),
            landing,
            layout.per_cell(lambda tile: _target(layout, tile.jump)).ravel(),
            self.directions,
            rules.step_reward * np.where(self.directions.all(axis=1), rules.diagonal_cost, 1.0),
            rules.bump_reward,
            rules.cut_corners,
        )
        self._refuse_unreachable_goal()

    @cached_property
    def reachable(self) -> Array:
        """[S]: whether some episode can enter the cell."""
        return dynamics.reach(self.successors, self.terminal, self.starts)

    @cached_property
    def masks(self) -> Array:
        """[S, A]: whether the action can move the agent. All can, where none could."""
        moving = self.successors != np.arange(len(self.successors))[:, None]
        turns = np.flatnonzero(self.turn_chances)
        masks: Array = np.any([np.roll(moving, -turn, axis=1) for turn in turns], axis=0)
        masks[~masks.any(axis=1)] = True
        return masks

    def first_cells(self, exploring_starts: bool) -> Array:
        """The cells that an episode may begin in."""
        return np.flatnonzero(self.reachable & self.occupiable) if exploring_starts else self.starts

    def model(self) -> FiniteModel:
        """The exact model. Walls and terminal cells have no transitions, and value 0."""
        falls = np.count_nonzero(self.successors == dynamics.RESTART)
        outcomes = self.successors.size + falls * (len(self.starts) - 1)
        expected, *sparse = dynamics.spell_out(
            self.successors,
            self.rewards,
            self.turn_chances,
            self.starts,
            self.occupiable,
            int(outcomes * np.count_nonzero(self.turn_chances)),
        )
        start = np.zeros(len(expected))
        start[self.starts] = 1 / len(self.starts)
        return FiniteModel(csr_array(tuple(sparse), (expected.size, len(start))), expected, start)

    def _refuse_unreachable_goal(self) -> None:
        goals = np.flatnonzero(self.layout.where("goal"))
        if len(goals) and not self.reachable[goals].any():
            raise InputError(
                f"{self.layout.name}: the goal at {self.layout.place(goals[0])} cannot be reached "
                f"from the start at {self.layout.place(self.starts[0])}."
            )


def _turn_chances(rules: Rules) -> Array:
    chances = np.zeros(rules.moves)
    turns = [1, -1] if rules.slip_to == "sides" else list(range(1, rules.moves))
    chances[0], chances[turns] = 1 - rules.slip, rules.slip / len(turns)
    return chances


def _wind(tile: Tile) -> Array:
    return np.array(DIRECTIONS[tile.wind] if tile.wind else (0, 0), np.int8) * tile.wind_strength


def _target(layout: Layout, character: str | None) -> int:
    """The one cell that a teleport or a jump leads to, or −1 for a tile that has none."""
    if character is None:
        return -1
    cells = np.flatnonzero(layout.cells == character)
    problem = f"{layout.name}: legend: the destination {character!r}"
    if len(cells) != 1:
        raise InputError(f"{problem} must be on the map once, not {len(cells)} times.")
    tile = layout.legend[character]
    if tile.kind in ("wall", "cliff") or tile.teleport:
        raise InputError(
            f"{problem} is a wall, a cliff or a teleport; the agent cannot land there."
        )
    return int(cells[0])
