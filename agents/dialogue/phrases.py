"""A guard against one phrase taking over, which no reward within a conversation can notice."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rlsuite.envs.dialogue.words import ngrams
from rlsuite.envs.kernels import Array

REMEMBERED = 512


def commonness(replies: Sequence[str], recent: Sequence[str]) -> Array:
    """For each reply, the mean over its word pairs of log(1 + the `recent` replies that had it)."""
    counts = Counter(pair for reply in recent for pair in set(ngrams(reply, 2)))
    of_pairs = ([counts[pair] for pair in ngrams(reply, 2)] or [1] for reply in replies)
    return np.array([np.log1p(each).mean() for each in of_pairs])
