"""A map at a discount, and the exact answers to it. Needs no torch."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.sparse import csgraph

from rlsuite.agents import planning
from rlsuite.agents.planning.evaluation import markov_chain
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.envs.gridworld.rendering import as_text

Method = Literal["value-iteration", "policy-iteration", "random-policy"]

_ARROWS = "←↙↓↘→↗↑↖"
_LARGEST_DRAWING = 80


class Problem:
    """`GridworldEnv(**arguments)`, at `gamma` or else the map's own discount."""

    def __init__(self, gamma: float | None = None, **arguments: Any) -> None:
        self.env = GridworldEnv(**arguments)
        self.world, self.layout = self.env.world, self.env.world.layout
        self.gamma = self.layout.rules.gamma if gamma is None else gamma

    @cached_property
    def model(self) -> FiniteModel:
        return self.env.model()

    def evaluate(self, policy: Array) -> planning.Solution:
        return planning.evaluate_policy(self.model, policy, self.gamma)

    def solve(
        self, method: Method = "value-iteration", tolerance: float = 1e-8
    ) -> planning.Solution:
        if method == "value-iteration":
            return planning.value_iteration(self.model, self.gamma, tolerance)
        if method == "policy-iteration":
            return planning.policy_iteration(self.model, self.gamma)
        solution = self.evaluate(planning.random_policy(self.model))
        if not np.isfinite(solution.start_value):
            raise planning.NoFiniteValueError("the random policy may never end the episode")
        return solution

    @cached_property
    def optimal(self) -> planning.Solution:
        """Evaluated as a learned policy is, so that equal policies get equal values."""
        return self.evaluate(self.solve(tolerance=1e-10).policy)

    @cached_property
    def random_value(self) -> float:
        return self.evaluate(planning.random_policy(self.model)).start_value

    def score(self, value: float) -> float:
        """(V − V_random) / (V_optimal − V_random), or NaN where chance is as good as any policy."""
        gap = self.optimal.start_value - self.random_value
        return (value - self.random_value) / gap if gap > 1e-12 else np.nan

    def expected_steps(self, policy: Array) -> float:
        """The mean length of an episode, which may be infinite."""
        counting = replace(self.model, rewards=np.ones_like(self.model.rewards))
        return planning.evaluate_policy(counting, policy, 1.0).start_value

    def visited(self, policy: Array) -> Array:
        """[S]: whether the policy can come to act in the cell."""
        chain = markov_chain(self.model, policy)[0]
        return np.asarray(
            np.isfinite(csgraph.dijkstra(chain, indices=self.world.starts, min_only=True))
        )

    @property
    def fits_a_screen(self) -> bool:
        return bool(max(self.layout.cells.shape) <= _LARGEST_DRAWING)

    def route(self, policy: Array) -> str:
        """The map, with the policy's move in each cell it visits, or `*` where it varies."""
        arrows = _ARROWS[:: 8 // self.layout.rules.moves]
        chances = policy if policy.ndim == 2 else np.eye(len(arrows))[policy]
        cells = np.setdiff1d(np.flatnonzero(self.visited(policy)), self.world.starts)
        marks = {
            int(cell): arrows[chances[cell].argmax()] if chances[cell].max() > 2 / 3 else "*"
            for cell in cells
        }
        return as_text(self.layout, marks)

    def value_grid(self, values: Array) -> Array:
        """[height, width]: NaN where the agent cannot stand, and a terminal cell's own reward."""
        prizes = self.layout.per_cell(lambda tile: tile.reward).ravel()
        grid = np.select([self.world.occupiable, self.world.terminal], [values, prizes], np.nan)
        return grid.reshape(self.layout.cells.shape)
