"""`rlsuite/Gridworld-v0`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import gymnasium as gym
import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel
from rlsuite.envs.gridworld import dynamics
from rlsuite.envs.gridworld.observations import make_sensor
from rlsuite.envs.gridworld.readers import LayoutSource, Position, load_layout
from rlsuite.envs.gridworld.rendering import Painter, as_text
from rlsuite.envs.gridworld.world import World
from rlsuite.envs.kernel_env import KernelEnv

DEFAULT_LAYOUT = "dyna-maze"


class GridworldEnv(KernelEnv):
    """Walk from a start to a goal on a map.

    Actions: left, down, right, up (0 to 3). With eight moves: left, down-left, down, and so on.
    A move into a wall or off the map leaves the agent where it is.

    Reward: `step_reward`, plus that of the tile entered (+1 for a goal, by default).

    An episode begins on one of the starts, each as likely, and terminates on a goal or in a hole.
    `gymnasium.make` truncates it after `max_episode_steps`, 1,000 by default.

    Args:
        layout: A built-in name, `maze-WIDTHxHEIGHT-SEED`, the path of a text, YAML or Moving AI
            file, or a list of rows.
        slip: The total chance of going sideways. Default: the map's own, or 0.
        step_reward: Added on every move. Default: the map's own, or −0.01.
        observation: `index` (y·width + x), `coordinates` (x, y), `window` (planes of walls, hazards
            and goals around the agent, flattened), `walls` (a bit each for left, down, right and
            up) or `image`. Default: the map's own, or `index`.
        start, goal: An (x, y) that replaces the map's own.
        window: The side of the window, in cells.
        exploring_starts: Begin in any reachable cell, each as likely. The model is unchanged.
        render_mode: `ansi` or `rgb_array`.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 6}  # noqa: RUF012
    has_masks = True

    def __init__(
        self,
        layout: LayoutSource = DEFAULT_LAYOUT,
        *,
        slip: float | None = None,
        step_reward: float | None = None,
        observation: str | None = None,
        start: Position | None = None,
        goal: Position | None = None,
        window: int = 3,
        exploring_starts: bool = False,
        render_mode: str | None = None,
    ) -> None:
        loaded = load_layout(layout, start, goal)
        rules = loaded.rules.replace(
            "Gridworld", slip=slip, step_reward=step_reward, observation=observation
        )
        self.world = world = World(replace(loaded, rules=rules))
        self.first_cells = world.first_cells(exploring_starts)
        sensor = make_sensor(world.layout, window)
        tables = dynamics.Tables(
            world.successors, world.rewards, world.turn_chances, world.starts, world.terminal,
            self.first_cells, sensor.scene, loaded.cells.shape[1], sensor.side,
        )  # fmt: skip
        super().__init__(
            constants=tables,
            state=dynamics.STATE,
            observation_space=sensor.space,
            action_space=gym.spaces.Discrete(rules.moves),
            reset=dynamics.reset,
            step=dynamics.step,
            observe=sensor.observe,
            render_mode=render_mode,
        )

    def allocate(self, count: int) -> None:
        super().allocate(count)
        self.cells[:] = self.world.starts[0]

    @property
    def cells(self) -> Array:
        """[N], a view: where each copy's agent is."""
        return np.asarray(self.states["cell"])

    @property
    def state(self) -> int:
        """The agent's cell."""
        return int(self.cells[0])

    @state.setter
    def state(self, cell: int) -> None:
        self.check_state({"state/cell": np.array([cell])})
        self.cells[0] = cell
        self.episodes.terminated[0] = self.world.terminal[cell]
        self.episodes.live[0] = not self.world.terminal[cell]

    def observe(self, cells: Array) -> Array:
        """What the agent would see in each of `cells`."""
        self.check_state({"state/cell": cells})
        return self.observations_in(np.array(cells, np.int64).view(dynamics.STATE))

    def mask_copies(self, copies: Array) -> Array:
        """Whether each action has any chance of moving the agent."""
        return self.world.masks.take(self.cells, axis=0)

    def model(self) -> FiniteModel:
        """The exact transition model, over state indices."""
        return self.world.model()

    def check_state(self, saved: Mapping[str, Array]) -> None:
        cells = saved["state/cell"]
        if not np.all((cells >= 0) & (cells < len(self.world.terminal))):
            raise InputError("A state is not on this map.")

    @cached_property
    def _painter(self) -> Painter:
        return Painter(self.world.layout)

    def render_copy(self, copy: int) -> str | Array:
        cell = int(self.cells[copy])
        if self.render_mode == "ansi":
            return as_text(self.world.layout, {cell: "@"})
        return self._painter.paint(cell)
