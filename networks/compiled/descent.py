"""Optimizer arithmetic on flat arrays. Each shard is an equal share of the parameters.

`spans` [K, 2] has the first index and the end of each stretch of parameters that is trained.
"""

from typing import Any

import numpy as np
from numba import intp, prange

from rlsuite.core.kernels import Array, inline_kernel, threaded_kernel, view, view_kernel
from rlsuite.networks.compiled.backprop import move_into

_ZERO = np.float32(0)
# Moments that decay into the subnormal range slow some processors a hundredfold.
_NEGLIGIBLE = np.float32(1e-30)

Step = tuple[float, float, float, float, float, float, float, float]
"""The step size, β₁, β₂, the correction of √v, ε, the largest norm of the gradient, λ and κ."""


@inline_kernel
def _share(flat: Array, span: Array, shard: int, shards: int) -> Array:
    first, length = span[0], span[1] - span[0]
    start, end = length * shard // shards, length * (shard + 1) // shards
    return view(flat, first + start, (end - start,))


@view_kernel
def merge_shard(shard: int, spans: Array, gradients: Array, squares: Array) -> None:
    """Move the second gradient, if any, into the first, and note the result's sum of squares."""
    square = _ZERO
    for span in spans:
        total = _share(gradients[0], span, shard, len(squares))
        if len(gradients) > 1:
            move_into(total, _share(gradients[1], span, shard, len(squares)))
        for index in range(len(total)):
            square += total[index] * total[index]
    squares[shard] = square


@view_kernel
def descend_shard(
    shard: int, spans: Array, values: Array, gradients: Array, moments: Array, squares: Array,
    step: Step,
) -> None:  # fmt: skip
    """One step of Adam (Kingma and Ba 2015). With β₁ = 0 and no corrections it is RMSprop.

    m ← β₁·m + (1 − β₁)·g;  v ← β₂·v + (1 − β₂)·g²;  θ ← κ·θ − α·m / (c·√v + ε), where g is the
    clipped gradient plus λ·θ. λ is plain weight decay, and κ is AdamW's.
    """
    rate, beta1, beta2, root_correction, epsilon, max_norm, decay, shrinking = step
    shards = len(squares)
    norm = np.sqrt(squares[0] + (squares[1] if shards > 1 else 0))
    alpha, correction, eps = np.float32(rate), np.float32(root_correction), np.float32(epsilon)
    keep_m, take_m = np.float32(beta1), np.float32(1 - beta1)
    keep_v, take_v = np.float32(beta2), np.float32(1 - beta2)
    lam, kappa = np.float32(decay), np.float32(shrinking)
    clip = np.float32(min(1.0, max_norm / (norm + 1e-6)))
    for span in spans:
        theta = _share(values, span, shard, shards)
        gradient = _share(gradients[0], span, shard, shards)
        mean = _share(moments[0], span, shard, shards)
        square = _share(moments[1], span, shard, shards)
        for index in range(len(theta)):
            g = clip * gradient[index] + lam * theta[index]
            m = keep_m * mean[index] + take_m * g
            v = keep_v * square[index] + take_v * g * g
            mean[index] = _ZERO if abs(m) < _NEGLIGIBLE else m
            square[index] = _ZERO if v < _NEGLIGIBLE else v
            theta[index] = kappa * theta[index] - alpha * m / (correction * np.sqrt(v) + eps)


@view_kernel
def blend_shard(shard: int, follower: Array, leader: Array, tau: float) -> None:
    """θ′ ← (1 − τ)·θ′ + τ·θ, for one of two shards."""
    half = slice(len(leader) * shard // 2, len(leader) * (shard + 1) // 2)
    target, source = follower[half], leader[half]
    keep, take = np.float32(1 - tau), np.float32(tau)
    for index in range(len(target)):
        target[index] = keep * target[index] + take * source[index]


@threaded_kernel
def merge_threaded(*arguments: Any) -> None:
    for shard in prange(2):
        merge_shard(intp(shard), *arguments)


@threaded_kernel
def descend_threaded(
    spans: Array, values: Array, gradients: Array, moments: Array, squares: Array, step: Step
) -> None:
    for shard in prange(2):  # which cannot take a tuple within `*arguments`
        descend_shard(intp(shard), spans, values, gradients, moments, squares, step)


@threaded_kernel
def blend_threaded(*arguments: Any) -> None:
    for shard in prange(2):
        blend_shard(intp(shard), *arguments)
