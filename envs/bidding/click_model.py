"""A click prediction for logs that lack one: logistic regression on the request's features."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import optimize, sparse, special

from rlsuite.core.kernels import Array

_MOST_ROWS = 1_000_000
_LEAST_COUNT = 10  # rarer values get no weight of their own
_PRIOR_PRECISION = 10.0


def _values(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """(row, value) pairs. iPinYou's `usertag` is a list with commas."""
    pairs = frame.select(value=pl.col(name).cast(pl.String)).with_row_index("row")
    if name == "feature:usertag":
        return pairs.with_columns(pl.col("value").str.split(",")).explode("value")
    return pairs


def _one_hot(frame: pl.DataFrame, vocabularies: dict[str, pl.DataFrame]) -> sparse.csr_array:
    """[rows, 1 + values]. The first column is the constant."""
    blocks = [sparse.csr_array(np.ones((len(frame), 1)))]
    for name, vocabulary in vocabularies.items():
        known = _values(frame, name).join(vocabulary, on="value")
        places = known["row"].to_numpy(), known["column"].to_numpy()
        blocks.append(
            sparse.csr_array((np.ones(len(known)), places), (len(frame), len(vocabulary)))
        )
    return sparse.hstack(blocks, "csr")


def fit_click_model(training: pl.DataFrame) -> Callable[[pl.DataFrame], Array]:
    """The most probable weights under a Gaussian prior, from the latest million rows."""
    training, vocabularies = training.tail(_MOST_ROWS), {}
    for name in training.columns:
        if name.startswith("feature:"):
            counts = _values(training, name)["value"].value_counts()
            common = counts.filter(pl.col("count") >= _LEAST_COUNT).select("value").sort("value")
            vocabularies[name] = common.with_row_index("column")
    features, clicks = _one_hot(training, vocabularies), training["click"].to_numpy()
    base = special.logit((clicks.sum() + 0.5) / (len(clicks) + 1))

    def loss(weights: Array) -> tuple[float, Array]:
        logits = base + features @ weights
        cost = np.logaddexp(0, logits).sum() - clicks @ logits
        slope = features.T @ (special.expit(logits) - clicks)
        return cost + _PRIOR_PRECISION * weights @ weights / 2, slope + _PRIOR_PRECISION * weights

    start = np.zeros(features.shape[1])
    weights = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x

    def predict(frame: pl.DataFrame) -> Array:
        chunks = frame.iter_slices(_MOST_ROWS // 4)
        logits = np.concatenate([_one_hot(chunk, vocabularies) @ weights for chunk in chunks])
        return np.asarray(special.expit(base + logits))

    return predict
