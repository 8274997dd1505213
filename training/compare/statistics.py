"""Summaries of a few training seeds, after Agarwal et al., "Deep RL at the edge of the statistical
precipice" (2021)."""

from collections.abc import Callable

import numpy as np

from rlsuite.core.kernels import Array

_RESAMPLES = 10_000
_CELLS_AT_ONCE = 2_000_000


def interquartile_mean(scores: Array) -> Array:
    """Along the last axis: the mean without the lowest and the highest quarter, rounded down."""
    count = scores.shape[-1]
    return np.asarray(np.sort(scores)[..., count // 4 : count - count // 4].mean(axis=-1))


def probability_of_improvement(scores: Array, others: Array) -> Array:
    """Along the last axis: how often a run of one beats a run of the other. A tie counts half."""
    own, other = scores[..., :, None], others[..., None, :]
    return np.asarray(((own > other).mean(axis=(-2, -1)) + (own >= other).mean(axis=(-2, -1))) / 2)


def bootstrap(
    statistic: Callable[..., Array], *samples: Array, resamples: int = _RESAMPLES
) -> Array:
    """[2, ...]: the 95% percentile interval, resampling the last axis of each sample by itself.

    It is NaN where a sample has one run only.
    """
    if min(each.shape[-1] for each in samples) < 2:
        return np.full((2, *samples[0].shape[:-1]), np.nan)
    random, found = np.random.default_rng(0), []
    at_once = max(_CELLS_AT_ONCE // int(np.prod([each.size for each in samples])), 1)
    for done in range(0, resamples, at_once):
        count = min(at_once, resamples - done)
        sizes = (each.shape[-1] for each in samples)
        picks = (random.integers(size, size=(count, size)) for size in sizes)
        found.append(
            statistic(*(each[..., pick] for each, pick in zip(samples, picks, strict=True)))
        )
    drawn = np.concatenate(found, axis=-1)
    return np.asarray(np.quantile(drawn, [0.025, 0.975], axis=-1, method="inverted_cdf"))
