"""The arguments of a vector env's `reset`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from rlsuite.envs.kernels import Array


def copies_to_reset(
    env: VectorEnv[Any, Any, Any],
    seed: int | Sequence[int | None] | None,
    options: dict[str, Any] | None,
) -> tuple[Array, dict[int, int]]:
    """Which copies begin anew, and the seeds of those that get one. One seed counts upward."""
    if isinstance(seed, int):
        VectorEnv.reset(env, seed=seed)
        seed = range(seed, seed + env.num_envs)
    chosen = (options or {}).get("reset_mask", np.ones(env.num_envs, bool))
    seeds = enumerate(seed or ())
    return chosen, {copy: each for copy, each in seeds if chosen[copy] and each is not None}
