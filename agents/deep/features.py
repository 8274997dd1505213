"""Observations as a compiled network takes them, matching SB3's own preprocessing."""

from typing import Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.policies import BaseModel
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs
from torch import nn

from rlsuite.agents.extractors import SmallImageExtractor
from rlsuite.core.kernels import Array
from rlsuite.networks import NotCompilableError

_FLATTENING = (CombinedExtractor, FlattenExtractor, SmallImageExtractor, nn.ModuleDict, nn.Flatten)


def require_flattening(extractor: nn.Module) -> None:
    for part in extractor.modules():
        if type(part) not in _FLATTENING:
            raise NotCompilableError(f"it uses {type(part).__name__}")


class Features:
    """What SB3's flattening feature extractor computes, as a function on arrays."""

    @classmethod
    def of(cls, model: BaseModel) -> Self:
        """`model`'s features, if all of its extractors only flatten."""
        for name, child in model.named_children():
            if name.endswith("features_extractor"):
                require_flattening(child)
        return cls(model.observation_space, model.normalize_images)

    def __init__(self, space: spaces.Space[object], normalize_images: bool = True) -> None:
        self.width = spaces.flatdim(space)
        self.is_one_hot = isinstance(space, spaces.Discrete)
        self._is_image = normalize_images and is_image_space(space)
        parts = space.items() if isinstance(space, spaces.Dict) else ()
        self.parts = {key: Features(part, normalize_images) for key, part in parts}
        self._sizes: Array | None = None
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self._sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)

    def __call__(self, observations: VecEnvObs) -> Array:
        """Float32 [N, width]."""
        if self.parts:
            assert isinstance(observations, dict)
            return np.concatenate([of(observations[key]) for key, of in self.parts.items()], 1)
        if self._sizes is None:
            flat = np.ascontiguousarray(observations, np.float32)
            if flat.shape[1:] != (self.width,):
                flat = flat.reshape(-1, self.width)
            return flat / np.float32(255) if self._is_image else flat
        indices = np.asarray(observations, np.int64).reshape(-1, len(self._sizes))
        if ((indices < 0) | (indices >= self._sizes)).any():
            raise ValueError("An observation is outside the observation space.")
        hot = np.zeros((len(indices), self.width), np.float32)
        np.put_along_axis(hot, indices + np.cumsum(self._sizes) - self._sizes, 1, axis=1)
        return hot
