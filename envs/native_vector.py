"""What rlsuite's vector envs share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlsuite.core.kernels import Array


class NativeVectorEnv(VectorEnv[Any, Any, Array]):
    """All three autoreset modes work, and so does the `reset_mask` option."""

    supports_reset_mask = True

    def __init__(
        self,
        num_envs: int,
        autoreset_mode: AutoresetMode | str,
        observation_space: Space[Any],
        action_space: Space[Any],
        render_mode: str | None,
    ) -> None:
        self.num_envs, self.render_mode = num_envs, render_mode
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self._mode}
        self.single_observation_space, self.single_action_space = observation_space, action_space
        self.observation_space = batch_space(observation_space, num_envs)
        self.action_space = batch_space(action_space, num_envs)

    def _whole_numbers(self, actions: Any) -> Array:
        checked = np.asarray(actions)
        if checked.shape != (self.num_envs,) or checked.dtype.kind not in "iu":
            raise ValueError(f"Expected {self.num_envs} whole-number actions, not {checked!r}.")
        return checked

    def _seed(self, copy: int, seed: int) -> None:
        raise NotImplementedError

    def _begin(self, chosen: Array) -> None:
        """Begin a new episode in the `chosen` [num_envs] copies."""
        raise NotImplementedError

    def _observe(self) -> Any:
        raise NotImplementedError

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """One seed counts upward over the copies."""
        if isinstance(seed, int):
            super().reset(seed=seed)
            seed = range(seed, seed + self.num_envs)
        chosen = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        for copy, own_seed in enumerate(seed or ()):
            if chosen[copy] and own_seed is not None:
                self._seed(copy, own_seed)
        self._begin(chosen)
        return self._observe(), {}


class RestorableVectorEnv(NativeVectorEnv):
    """One whose whole state is some arrays."""

    def _arrays(self) -> dict[str, Array]:
        raise NotImplementedError

    def get_state(self) -> dict[str, Any]:
        """Everything that `set_state` needs to continue exactly from here."""
        return {name: array.copy() for name, array in self._arrays().items()}

    def set_state(self, saved: dict[str, Any]) -> None:
        for name, array in self._arrays().items():
            array[:] = saved[name]
