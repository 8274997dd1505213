"""Random numbers for choosing actions, which an env does not freeze by seeding a global generator.

All come from torch's generator, which seeds and checkpoints govern, so runs repeat and resume. A
rollout draws one key from it, and mixes that with `clock`, the number of steps taken so far. If an
env seeds torch at every reset, the key repeats, but the clock does not.
"""

from collections.abc import Iterator

import numpy as np
import torch

from rlsuite.agents.losses.distributions import Distribution
from rlsuite.core.kernels import Array, kernel
from rlsuite.core.random_streams import normal, scramble, uniform

_NUMBERS_AT_ONCE = 2**20

_key = np.zeros(1, np.int64)
_key_as_tensor = torch.from_numpy(_key)  # a new tensor for each key would take thrice the time


def new_key() -> int:
    _key_as_tensor.random_()
    return int(_key.item())


@kernel
def _stream(key: int, clock: int) -> Array:
    return np.full(1, np.uint64(key) ^ scramble(np.uint64(clock)))


@kernel
def uniforms(shape: tuple[int, ...], key: int, clock: int) -> Array:
    """Numbers in [0, 1)."""
    stream = _stream(key, clock)
    numbers = np.empty(shape)
    for index in range(numbers.size):
        numbers.flat[index] = uniform(stream, 0)
    return numbers


@kernel
def normals(shape: tuple[int, ...], key: int, clock: int) -> Array:
    """Standard normal numbers, as float32."""
    stream = _stream(key, clock)
    numbers = np.empty(shape, np.float32)
    for index in range(numbers.size):
        numbers.flat[index] = normal(stream, 0)
    return numbers


def rollout_noise(
    distribution: Distribution, steps: int, rows: int, seed: int | None, clock: int
) -> Iterator[Array]:
    """The noise [steps, ...], in portions so that many actions take little memory.

    The generator is torch's own, as in SB3, only while that runs from the model's `seed`.
    """
    generator = torch.default_generator
    if generator.initial_seed() != seed:
        generator = torch.Generator().manual_seed(new_key() ^ clock)
    at_once = max(1, _NUMBERS_AT_ONCE // (rows * distribution.width))
    for done in range(0, steps, at_once):
        yield distribution.noise(min(at_once, steps - done), rows, generator)
