"""The quickest way through an env for a compiled model whose steps no code of a user's watches."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from rlsuite.agents.deep import normalization
from rlsuite.agents.deep.fused import FusedRollout
from rlsuite.agents.deep.normalization import NO_SCALING
from rlsuite.agents.deep.stepping import LEAN_STEP_REPLACES, Step, step_function
from rlsuite.agents.deep.stock import is_stock
from rlsuite.core.kernels import Array
from rlsuite.envs.driver import Info


class ShortCuts:
    """Kernels stand in for any `VecNormalize`, and, if there is `fused`, for the whole loop."""

    def __init__(
        self,
        env: VecEnv,
        network: object = None,
        distribution: object = None,
        uses_masks: bool = False,
    ) -> None:
        """Only an on-policy model gives its `network` and its `distribution`."""
        self.env, self.uses_masks = env, uses_masks
        self._normalizer: VecNormalize | None = None
        inner = env
        if isinstance(env, VecNormalize) and normalization.can_stand_in_for(env):
            self._normalizer, inner = env, env.venv
        is_lean = type(inner) is DummyVecEnv and is_stock(inner, LEAN_STEP_REPLACES)
        self.step: Callable[[Array], Step] = step_function(
            inner, watched=False, is_compiled=is_lean
        )
        if self._normalizer is not None:
            self.step = partial(normalization.scaled_step, self._normalizer, self.step)
        self.fused = FusedRollout.of(inner, network, distribution, uses_masks)

    def run_fused(
        self,
        buffer: Any,
        noises: Iterable[Array],
        gamma: float,
        observations: Array,
        starts: Array,
        most_episodes: int,
    ) -> tuple[Array, Array, list[Info]]:
        """Fill `buffer`. Returns the next observations and starts, and the latest episodes."""
        assert self.fused is not None
        seen = np.array(observations, np.float64, order="C").reshape(len(starts), -1)
        starts = np.array(starts, bool)
        normalizer, shape = self._normalizer, observations.shape
        scaling = normalization.take_statistics(normalizer, shape) if normalizer else NO_SCALING
        episodes = self.fused.run(buffer, noises, scaling, gamma, seen, starts, most_episodes)
        if normalizer:
            normalization.give_statistics(normalizer, scaling, shape)
            normalizer.old_obs = self.fused.observations.copy()
            normalizer.old_reward = self.fused.rewards
        return seen.astype(observations.dtype).reshape(observations.shape), starts, episodes
