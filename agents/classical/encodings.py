"""Any observation as a network's input, and a network's choice as any action."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents import graphs
from rlsuite.agents.deep.features import Features
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

MAX_CHOICES = 4096

_SAMPLE_STEPS = 2000


class Observations:
    """Flat, with discrete parts one-hot. A lone `Discrete` stays an index, for `features`."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space, self._flatten = space, Features(space)
        self.width = self._flatten.width
        self.features = self._flatten if isinstance(space, spaces.Discrete) else None
        self.scale = np.empty((2, 0), np.float32)
        """The mean and the standard deviation of each input, if they have been fitted."""

    def __call__(self, observations: Any) -> Array:
        if self.features:
            return np.asarray(observations, np.int64)
        flat = self._flatten(observations)
        return ((flat - self.scale[0]) / self.scale[1]).clip(-10, 10) if self.scale.size else flat

    def as_tensor(self, observations: Any) -> torch.Tensor:
        """The same, always flat, in operations that can be exported."""
        coded: Any = preprocess_obs(observations, self._space)
        parts = (
            [coded[key] for key in self._space] if isinstance(self._space, spaces.Dict) else [coded]
        )
        flat = torch.cat([part.reshape(part.shape[0], -1) for part in parts], dim=1)
        return (
            graphs.standardized(flat, self.scale[0], self.scale[1], 10) if self.scale.size else flat
        )

    def fit(self, env: VecEnv, seed: int) -> None:
        """Normalise by what random actions meet. Fixed statistics need no sharing among workers."""
        if not self.features:
            env.action_space.seed(seed)
            seen = [self(env.reset())]
            for _ in range(-(-_SAMPLE_STEPS // env.num_envs)):
                actions = np.array([env.action_space.sample() for _ in range(env.num_envs)])
                seen.append(self(env.step(actions)[0]))
            mean, spread = np.vstack(seen).mean(axis=0), np.vstack(seen).std(axis=0)
            self.scale = np.array([mean, np.where(spread > 1e-6, spread, 1)], np.float32)


class Actions:
    """A Gaussian for a `Box`. Otherwise one choice among all the combinations."""

    def __init__(self, space: Any) -> None:
        self._space, self.is_gaussian = space, isinstance(space, spaces.Box)
        self._sizes = getattr(space, "nvec", np.full(space.shape or (), 2)).ravel()
        if self.is_gaussian:
            self.width = int(np.prod(space.shape))
        elif isinstance(space, spaces.Discrete):
            self.width = int(space.n)
        elif space.shape and (count := self._sizes.prod(dtype=float)) <= MAX_CHOICES:
            self.width = int(count)
        else:
            raise InputError(f"{space} is no Box, and no choice of up to {MAX_CHOICES:,}. Use ppo.")

    def for_env(self, actions: Array) -> Array:
        space = self._space
        if self.is_gaussian:
            return np.asarray(actions.reshape(-1, *space.shape).clip(space.low, space.high))
        if not space.shape:
            return actions
        return np.stack(np.unravel_index(actions, self._sizes), 1).reshape(-1, *space.shape)

    def as_tensors(
        self, outputs: torch.Tensor, noise: torch.Tensor | None
    ) -> dict[str, torch.Tensor]:
        """The env's actions, in operations that can be exported. `noise` draws discrete ones."""
        if self.is_gaussian:
            return graphs.within(self._space, outputs, squashed=False)
        every_action = torch.tensor(self.for_env(np.arange(self.width)))
        chosen = outputs.argmax(dim=1) if noise is None else graphs.draw(outputs, noise[:, 0])
        return {"action": every_action[chosen], "scores": outputs}
