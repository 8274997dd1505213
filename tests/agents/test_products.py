"""The layers' matrix products against NumPy's, at sizes round each edge of a tile."""

import numpy as np
import pytest
import torch

from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatParameters
from rlsuite.networks.compiled.products import product, weigh
from rlsuite.networks.compiled.tiles import SQUARE, TILE_COLUMNS, TILE_ROWS

ROWS = [1, 2, TILE_ROWS + 1, 2 * TILE_ROWS, 4 * TILE_ROWS - 1, 513]
INNER = [0, 1, SQUARE - 1, SQUARE, 2 * SQUARE + 3, 513]
COLUMNS = [1, TILE_COLUMNS - 1, TILE_COLUMNS, TILE_COLUMNS + 1, 3 * TILE_COLUMNS - 5, 513]
MARGIN = 2 * TILE_COLUMNS
FORMS = {
    "plain": product,
    "transposed left": lambda left, right, out: product(left.T.copy().T, right, out),
    "transposed right": lambda left, right, out: weigh(left, right.T.copy(), out),
}


def fenced(values):
    """A copy with NaNs on both sides, so that reading or writing past an end shows."""
    whole = np.full(values.size + 2 * MARGIN, np.nan, np.float32)
    whole[MARGIN:-MARGIN] = values.ravel()
    return whole[MARGIN:-MARGIN].reshape(values.shape)


@pytest.mark.parametrize("form", FORMS)
def test_a_product_is_exact_on_small_integers_and_keeps_within_its_arrays(form):
    random = np.random.default_rng(0)
    for rows in ROWS:
        for inner in INNER:
            for columns in COLUMNS:
                left = fenced(random.integers(-9, 10, (rows, inner)))
                right = fenced(random.integers(-9, 10, (inner, columns)))
                out = fenced(np.full((rows, columns), np.nan))
                FORMS[form](left, right, out)
                assert np.array_equal(out, left @ right), (rows, inner, columns)
                assert np.isnan(out.base).sum() == 2 * MARGIN


@pytest.mark.parametrize("shape", [(9, 2), (9, 4), (1, 4), (3,)])
def test_inputs_of_another_width_never_reach_the_products(shape):
    layers = torch.nn.Sequential(torch.nn.Linear(3, 2))
    network = CompiledNetwork(FlatParameters(layers), [layers])
    for call in (network.infer, network.forward):
        with pytest.raises(ValueError, match="rows of 3 inputs"):
            call(np.zeros(shape, np.float32))
