"""Summaries of a few training seeds, after Agarwal et al., "Deep RL at the edge of the statistical
precipice" (2021)."""

import math
import warnings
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
    from scipy import stats  # slow to load, and the workers of a batch have no use for it

    if min(each.shape[-1] for each in samples) < 2:
        return np.full((2, *samples[0].shape[:-1]), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of SciPy's own interval, where a score is infinite
        drawn = stats.bootstrap(
            samples,
            lambda *resampled, axis: statistic(*resampled),
            n_resamples=resamples,
            batch=max(_CELLS_AT_ONCE // math.prod(each.size for each in samples), 1),
            axis=-1,
            method="percentile",
            rng=0,
        ).bootstrap_distribution
    return np.asarray(np.quantile(drawn, [0.025, 0.975], axis=-1, method="inverted_cdf"))
