"""A feature extractor for Dict observations that hold images too small for SB3's CNN.

Stored configs name it by this module, which must therefore stay where it is.
"""

from typing import Any

from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor

SMALLEST_SIDE = 36
"""Of a picture that `NatureCNN`'s three convolutions fit."""


def is_small_image(space: spaces.Space[object]) -> bool:
    """Its shortest axis is taken for its channels, as SB3 takes it."""
    return is_image_space(space) and sorted(space.shape or ())[1] < SMALLEST_SIDE


class SmallImageExtractor(CombinedExtractor):
    """SB3's extractor, except that a small image is flattened."""

    def __init__(self, observation_space: spaces.Dict, **arguments: Any) -> None:
        parts = [
            (key, spaces.flatten_space(part) if is_small_image(part) else part)
            for key, part in observation_space.items()
        ]
        super().__init__(spaces.Dict(parts), **arguments)
