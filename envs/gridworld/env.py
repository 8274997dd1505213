"""The single gridworld environment."""

import operator
from dataclasses import replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.core.random_streams import random_stream
from rlsuite.envs.finite import FiniteModel
from rlsuite.envs.gridworld import dynamics
from rlsuite.envs.gridworld.observations import make_sensor
from rlsuite.envs.gridworld.readers import LayoutSource, Position, load_layout
from rlsuite.envs.gridworld.rendering import Painter, as_text
from rlsuite.envs.gridworld.world import World

DEFAULT_LAYOUT = "dyna-maze"


class GridworldEnv(gym.Env[Any, int]):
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
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode: expected 'ansi' or 'rgb_array', not {render_mode!r}.")
        loaded = load_layout(layout, start, goal)
        rules = loaded.rules.replace(
            "Gridworld", slip=slip, step_reward=step_reward, observation=observation
        )
        self.world = World(replace(loaded, rules=rules))
        self.observation_space, self.observe = make_sensor(self.world.layout, window)
        self.action_space = gym.spaces.Discrete(rules.moves)  # type: ignore[assignment]
        self.first_cells = self.world.first_cells(exploring_starts)
        self.render_mode = render_mode
        self.state = int(self.world.starts[0])
        self._stream = np.array([random_stream(self.np_random_seed)])
        self._moves, self._by_index = rules.moves, rules.observation == "index"
        self._terminal: list[bool] = self.world.terminal.tolist()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=seed)
            self._stream[0] = random_stream(seed)
        self.state = dynamics.draw(self.first_cells, self._stream, 0)
        return self._observation(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action, world, reward = operator.index(action), self.world, 0.0
        if not 0 <= action < self._moves:
            raise ValueError(f"Action {action} is outside {self.action_space}.")
        if not self._terminal[self.state]:
            self.state, reward = dynamics.step(
                world.successors,
                world.rewards,
                world.turn_chances,
                world.starts,
                self._stream,
                0,
                self.state,
                action,
            )
        return self._observation(), reward, self._terminal[self.state], False, {}

    def _observation(self) -> Any:
        return self.state if self._by_index else self.observe(np.array([self.state]))[0]

    def action_masks(self) -> Array:
        """[A]: whether each action has any chance of moving the agent."""
        return np.array(self.world.masks[self.state])

    def model(self) -> FiniteModel:
        """The exact transition model, over state indices."""
        return self.world.model()

    def get_state(self) -> dict[str, Any]:
        """Everything that `set_state` needs to continue exactly from here."""
        return {"state": self.state, "stream": self._stream.copy()}

    def set_state(self, saved: dict[str, Any]) -> None:
        if not 0 <= saved["state"] < len(self._terminal):
            raise InputError(f"State {saved['state']} is not on this map.")
        self.state, self._stream[:] = int(saved["state"]), saved["stream"]

    @cached_property
    def _painter(self) -> Painter:
        return Painter(self.world.layout)

    def frame(self, state: int) -> Any:
        """What `render` would give with the agent in `state`."""
        if self.render_mode == "ansi":
            return as_text(self.world.layout, {state: "@"})
        return self._painter.paint(np.array([state]))[0] if self.render_mode else None

    def render(self) -> Any:
        return self.frame(self.state)
