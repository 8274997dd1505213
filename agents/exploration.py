"""Random numbers for choosing actions, which no env can freeze by seeding a global generator.

The numbers are a function of a key and of `clock`, the number of steps taken so far. A rollout
draws one key from torch's generator, which seeds and checkpoints govern, so runs repeat and resume.
If an env seeds torch at every reset, the key repeats, but the clock does not.
"""

import math

import numpy as np
import torch

from rlsuite.envs.kernels import Array, kernel
from rlsuite.envs.random_streams import scramble, uniform

_key = np.zeros(1, np.int64)
_key_as_tensor = torch.from_numpy(_key)  # a new tensor for each key would take thrice the time


def new_key() -> int:
    _key_as_tensor.random_()
    return int(_key.item())


@kernel
def uniforms(shape: tuple[int, ...], key: int, clock: int) -> Array:
    """Numbers in [0, 1)."""
    stream = np.full(1, np.uint64(key) ^ scramble(np.uint64(clock)))
    numbers = np.empty(shape)
    flat = numbers.reshape(numbers.size)
    for index in range(len(flat)):
        flat[index] = uniform(stream, 0)
    return numbers


@kernel
def normals(shape: tuple[int, ...], key: int, clock: int) -> Array:
    """Standard normal numbers (Box and Muller 1958)."""
    numbers = np.empty(shape)
    flat = numbers.reshape(numbers.size)
    pairs = uniforms((len(flat), 2), key, clock)
    for index in range(len(flat)):
        radius = math.sqrt(-2 * math.log(1 - pairs[index, 0]))
        flat[index] = radius * math.cos(2 * math.pi * pairs[index, 1])
    return numbers
