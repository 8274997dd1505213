"""Many copies of the gridworld, stepped by one kernel call."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.core.random_streams import random_stream
from rlsuite.envs.gridworld import dynamics
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.envs.native_vector import RestorableVectorEnv

_AUTORESET = {
    AutoresetMode.NEXT_STEP: dynamics.NEXT_STEP,
    AutoresetMode.SAME_STEP: dynamics.SAME_STEP,
    AutoresetMode.DISABLED: dynamics.NEVER,
}


class GridworldVectorEnv(RestorableVectorEnv):
    """`num_envs` copies of `GridworldEnv`, whose other arguments it takes.

    After `reset(seed=s)`, copy i behaves exactly as a single env reset with seed s + i. All three
    autoreset modes work, and so does the `reset_mask` option. In same-step mode, `final_obs` and
    `final_info["action_mask"]` have a row for every copy; `_final_obs` says which ones ended.
    """

    metadata = {**GridworldEnv.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> None:
        self._single = single = GridworldEnv(**arguments)
        spaces = single.observation_space, single.action_space
        super().__init__(num_envs, autoreset_mode, *spaces, single.render_mode)
        self.world, self._autoreset = single.world, _AUTORESET[self._mode]
        unlimited = max_episode_steps is None or max_episode_steps < 0
        time_limit = 2**62 if unlimited else int(max_episode_steps or 0)
        self.states = np.full(num_envs, single.state)
        self._elapsed = np.zeros(num_envs, np.int64)
        self._streams = self.np_random.integers(2**64, size=num_envs, dtype=np.uint64)
        world, moving = self.world, (self._streams, self.states, self._elapsed)
        tables = world.successors, world.rewards, world.turn_chances, world.starts, world.terminal
        self.copies = dynamics.Copies(
            *tables, single.first_cells, time_limit, self._autoreset, *moving
        )

    def _seed(self, copy: int, seed: int) -> None:
        self._streams[copy] = random_stream(seed)

    def _begin(self, chosen: Array) -> None:
        for copy in np.flatnonzero(chosen).tolist():
            self.states[copy] = dynamics.draw(self._single.first_cells, self._streams, copy)
        self._elapsed[chosen] = 0

    def _observe(self) -> Array:
        return self._single.observe(self.states)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        actions, world = self._whole_numbers(actions), self.world
        reached, rewards, terminated, truncated = dynamics.step_all(
            np.ascontiguousarray(actions, np.int64), *self.copies
        )
        infos: dict[str, Any] = {}
        if self._autoreset == dynamics.SAME_STEP and np.count_nonzero(self._elapsed) < len(actions):
            ended = terminated | truncated
            infos = {
                "final_obs": self._single.observe(reached),
                "_final_obs": ended,
                "final_info": {"action_mask": world.masks.take(reached, 0), "_action_mask": ended},
                "_final_info": ended,
            }
        return self._single.observe(self.states), rewards, terminated, truncated, infos

    def action_masks(self) -> Array:
        """[num_envs, A]: whether each action has any chance of moving the agent."""
        return self.world.masks.take(self.states, axis=0)

    def _arrays(self) -> dict[str, Array]:
        return {"states": self.states, "elapsed": self._elapsed, "streams": self._streams}

    def set_state(self, saved: dict[str, Any]) -> None:
        if not 0 <= saved["states"].min() <= saved["states"].max() < len(self.world.terminal):
            raise InputError("A saved state is not on this map.")
        super().set_state(saved)

    def render(self) -> tuple[Any, ...]:
        return tuple(self._single.frame(state) for state in self.states.tolist())
