"""Optimizer arithmetic on flat arrays. Lane l of `lanes` takes the l-th share of the parameters."""

import numpy as np
from numba import intp, prange

from rlsuite.core.kernels import Array, threaded_kernel, vector_kernel

_ZERO = np.float32(0)
# Moments that decay into the subnormal range slow some processors a hundredfold.
_NEGLIGIBLE = np.float32(1e-30)

Rule = tuple[float, float, float, float, float, float]
"""The step size, β₁, β₂, the correction of √v, ε, and the largest norm of the gradient."""


@vector_kernel
def _share(flat: Array, lane: int, lanes: int) -> Array:
    return flat[len(flat) * lane // lanes : len(flat) * (lane + 1) // lanes]


@vector_kernel
def merge_lane(lane: int, gradients: Array, squares: Array) -> None:
    """Add the second gradient, if any, to the first, and note the sum of squares of the result."""
    total, square = _share(gradients[0], lane, len(squares)), _ZERO
    if len(gradients) > 1:
        other = _share(gradients[1], lane, len(squares))
        for index in range(len(total)):
            total[index] += other[index]
    for index in range(len(total)):
        square += total[index] * total[index]
    squares[lane] = square


@vector_kernel
def descend_lane(
    lane: int, parameters: Array, gradients: Array, moments: Array, squares: Array, rule: Rule
) -> None:
    """One step of Adam (Kingma and Ba 2015). With β₁ = 0 and no corrections it is RMSprop.

    m ← β₁·m + (1 − β₁)·g;  v ← β₂·v + (1 − β₂)·g²;  θ ← θ − α·m / (c·√v + ε), for g clipped.
    """
    lanes, norm = len(squares), np.sqrt(squares[0] + (squares[1] if len(squares) > 1 else 0))
    theta, gradient = _share(parameters, lane, lanes), _share(gradients[0], lane, lanes)
    mean, square = _share(moments[0], lane, lanes), _share(moments[1], lane, lanes)
    step, correction, eps = np.float32(rule[0]), np.float32(rule[3]), np.float32(rule[4])
    keep_m, take_m = np.float32(rule[1]), np.float32(1 - rule[1])
    keep_v, take_v = np.float32(rule[2]), np.float32(1 - rule[2])
    clip = np.float32(min(1.0, rule[5] / (norm + 1e-6)))
    for index in range(len(theta)):
        g = clip * gradient[index]
        m = keep_m * mean[index] + take_m * g
        v = keep_v * square[index] + take_v * g * g
        mean[index] = _ZERO if abs(m) < _NEGLIGIBLE else m
        square[index] = _ZERO if v < _NEGLIGIBLE else v
        theta[index] -= step * m / (correction * np.sqrt(v) + eps)


@vector_kernel
def blend_lane(lane: int, follower: Array, leader: Array, tau: float) -> None:
    """θ′ ← (1 − τ)·θ′ + τ·θ, for one of two lanes."""
    target, source = _share(follower, lane, 2), _share(leader, lane, 2)
    keep, take = np.float32(1 - tau), np.float32(tau)
    for index in range(len(target)):
        target[index] = keep * target[index] + take * source[index]


@threaded_kernel
def merge_lanes(gradients: Array, squares: Array) -> None:
    for lane in prange(2):
        merge_lane(intp(lane), gradients, squares)


@threaded_kernel
def descend_lanes(
    parameters: Array, gradients: Array, moments: Array, squares: Array, rule: Rule
) -> None:
    for lane in prange(2):
        descend_lane(intp(lane), parameters, gradients, moments, squares, rule)


@threaded_kernel
def blend_lanes(follower: Array, leader: Array, tau: float) -> None:
    for lane in prange(2):
        blend_lane(intp(lane), follower, leader, tau)
