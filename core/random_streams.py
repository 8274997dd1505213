"""A random stream for each copy of an env, small enough to draw from in a kernel and to save."""

import math

import numpy as np

from rlsuite.core.kernels import Array, leaf_kernel


def random_stream(seed: int) -> np.uint64:
    """The first state of the random stream that `seed` gives one copy of the env."""
    return np.uint64(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


@leaf_kernel
def scramble(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function, which gives unrelated bits for related inputs."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@leaf_kernel
def uniform(streams: Array, copy: int = 0) -> float:
    """The next number in [0, 1) of one copy's SplitMix64 stream (Steele, Lea and Flood 2014)."""
    streams[copy] += np.uint64(0x9E3779B97F4A7C15)
    return float(scramble(streams[copy]) >> np.uint64(11)) * 2.0**-53


@leaf_kernel
def normal(streams: Array, copy: int = 0) -> float:
    """The next standard normal number, by the Box–Muller transform."""
    radius = math.sqrt(-2 * math.log(1 - uniform(streams, copy)))
    return radius * math.cos(2 * math.pi * uniform(streams, copy))
