"""What a compiled network asks of its inputs, and its short cut for one-hot ones."""

from typing import Protocol

import numpy as np

from rlsuite.core.kernels import Array, kernel
from rlsuite.networks import Inputs


class Encoder(Protocol):
    width: int
    is_one_hot: bool
    """If so, the network takes the inputs' numbers, and looks their weights up."""

    def __call__(self, inputs: Inputs, /) -> Array:
        """Float32 [N, width]."""


@kernel
def distinct(states: Array, slots: Array) -> tuple[Array, Array]:
    """The different states, and where each of `states` is among them. `slots` stays all −1."""
    for state in states:
        if not 0 <= state < len(slots):
            raise ValueError("An observation is outside the observation space.")
    different, places = np.empty(len(states), np.int64), np.empty(len(states), np.int64)
    count = 0
    for row, state in enumerate(states):
        if slots[state] < 0:
            slots[state] = count
            different[count] = state
            count += 1
        places[row] = slots[state]
    for state in different[:count]:
        slots[state] = -1
    return different[:count], places


@kernel
def sum_by_place(delta: Array, places: Array, count: int) -> Array:
    """[count, K]: the rows of `delta` added up by their place."""
    total = np.zeros((count, delta.shape[1]), np.float32)
    for row, place in enumerate(places):
        for column in range(delta.shape[1]):
            total[place, column] += delta[row, column]
    return total
