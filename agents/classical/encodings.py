"""Any observation as a network's input, and a network's choice as any action."""

from types import ModuleType
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs

from rlsuite.agents import graphs
from rlsuite.agents.batches import NO_MASKS
from rlsuite.agents.deep.features import Features
from rlsuite.agents.losses import categorical, gaussian
from rlsuite.agents.losses.distributions import Categorical, Distribution, Gaussian
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

MAX_CHOICES = 4096

_SAMPLE_STEPS = 2000


class ObservationEncoder:
    """Flat, with discrete parts one-hot. A lone `Discrete` stays an index, for `features`."""

    def __init__(self, space: spaces.Space[object]) -> None:
        self._space = space
        self._flatten = Features(space)
        self.width = self._flatten.width
        self.features = self._flatten if isinstance(space, spaces.Discrete) else None
        self.scale = np.empty((2, 0), np.float32)
        """The mean and the standard deviation of each input, if they have been fitted."""

    def __call__(self, observations: VecEnvObs) -> Array:
        if self.features:
            return np.asarray(observations, np.int64)
        flat = self._flatten(observations)
        return ((flat - self.scale[0]) / self.scale[1]).clip(-10, 10) if self.scale.size else flat

    def as_tensor(self, observations: PyTorchObs) -> torch.Tensor:
        """The same, always flat, in operations that can be exported."""
        prepared = preprocess_obs(observations, self._space)
        if isinstance(prepared, dict):
            parts = [prepared[key] for key in self._flatten.parts]
        else:
            parts = [prepared]
        flat = torch.cat([part.reshape(part.shape[0], -1) for part in parts], dim=1)
        if not self.scale.size:
            return flat
        return graphs.standardized(flat, self.scale[0], self.scale[1], 10)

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


class ActionDecoder:
    """A Gaussian for a `Box`. Otherwise one choice among all the combinations."""

    def __init__(self, space: Any) -> None:
        self._space = space
        self.is_gaussian = isinstance(space, spaces.Box)
        self._sizes = getattr(space, "nvec", np.full(space.shape or (), 2)).ravel()
        if self.is_gaussian:
            self.width = int(np.prod(space.shape))
        elif isinstance(space, spaces.Discrete):
            self.width = int(space.n)
        elif space.shape and (count := self._sizes.prod(dtype=float)) <= MAX_CHOICES:
            self.width = int(count)
        else:
            raise InputError(f"{space} is no Box, and no choice of up to {MAX_CHOICES:,}. Use ppo.")
        self.distribution: Distribution = (
            Gaussian(space) if self.is_gaussian else Categorical([self.width])
        )

    def probabilities(self, outputs: Array) -> Array:
        """[N, choices], in the dtype of `outputs`."""
        return categorical.softmax(outputs[:, :-1], NO_MASKS)

    def sample(self, outputs: Array, random: np.random.Generator | ModuleType) -> Array:
        """From NumPy's numbers, where `distribution` would take torch's."""
        if self.is_gaussian:
            return gaussian.sample(outputs, random.standard_normal((len(outputs), self.width)))[0]
        return categorical.draw(self.probabilities(outputs), random.random(len(outputs)))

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
