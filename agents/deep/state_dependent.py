"""The network behind gSDE (Raffin et al. 2022), whose noise is a linear function of its features.

For the last hidden features h, the noise is h·E, where E is drawn now and then with the spreads s.
Its variance is σ² = h²·s². SB3's distribution draws E and keeps it, as on the slower path.
"""

import math
from collections.abc import Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.distributions import StateDependentNoiseDistribution, TanhBijector
from torch import Tensor, nn

from rlsuite.agents.deep.stock import require_exactly
from rlsuite.core.kernels import Array, kernel, vector_kernel
from rlsuite.networks import Inputs, NotCompilableError
from rlsuite.networks.compiled.inputs import Encoder
from rlsuite.networks.compiled.layers import Tower
from rlsuite.networks.compiled.network import CompiledNetwork, CompiledTape
from rlsuite.networks.compiled.parameters import Compiled, FlatParameters


def require_stock_noise(noise: Any, *, squashes: bool, learns_features: bool) -> None:
    require_exactly(noise, StateDependentNoiseDistribution)
    require_exactly(noise.bijector, TanhBijector if squashes else NoneType)
    if noise.learn_features != learns_features:
        raise NotCompilableError("its gSDE's learn_features has been changed")


@kernel
def _variances(log_std: Array, size: int, use_expln: bool, epsilon: float) -> tuple[Array, Array]:
    """s² [H, D], and ∂log s/∂log_std. With `use_expln`, s grows as a logarithm above 1."""
    squares = np.empty((len(log_std), size), np.float32)
    slopes = np.ones_like(squares)
    for unit in range(len(log_std)):
        for axis in range(size):
            entry = log_std[unit, axis % log_std.shape[1]]
            spread = math.exp(entry)
            if use_expln and entry > 0:
                spread = math.log(1 + entry + epsilon) + 1
                slopes[unit, axis] = 1 / ((1 + entry + epsilon) * spread)
            squares[unit, axis] = spread * spread
    return squares, slopes


@vector_kernel
def _with_noise(raw: Array, squares: Array, matrices: Array, epsilon: float) -> Array:
    """From the columns h, μ and the rest, to μ, log σ, h·E and the rest."""
    units, size = squares.shape
    outputs = np.empty((len(raw), raw.shape[1] - units + 2 * size), np.float32)
    for row in range(len(raw)):
        matrix = matrices[row % len(matrices)]
        for axis in range(size):
            variance, noise = np.float32(epsilon), np.float32(0)
            for unit in range(units):
                variance += raw[row, unit] * raw[row, unit] * squares[unit, axis]
                noise += raw[row, unit] * matrix[unit, axis]
            outputs[row, axis] = raw[row, units + axis]
            outputs[row, size + axis] = 0.5 * math.log(variance)
            outputs[row, 2 * size + axis] = noise
        for column in range(3 * size, outputs.shape[1]):
            outputs[row, column] = raw[row, column + units - 2 * size]
    return outputs


class _Tape(NamedTuple):
    inner: CompiledTape
    hidden: Array
    variances: Array
    matrix: Array


class StateDependentNetwork(Compiled):
    """Its outputs are those that `StateDependentGaussian` reads, and then those of `others`."""

    def __init__(
        self,
        parameters: FlatParameters,
        hidden: list[nn.Module],
        mean: nn.Module,
        others: Sequence[Tower],
        features: Encoder | None,
        log_std: Tensor,
        noise: StateDependentNoiseDistribution,
    ) -> None:
        super().__init__(parameters, [log_std])
        self._inner = CompiledNetwork(parameters, [hidden, [*hidden, mean], *others], features)
        self._noise = noise
        self._units, self._size = self._inner.tower_widths[:2]
        if log_std not in parameters.offsets or log_std.shape not in (
            (self._units, self._size),
            (self._units, 1),
        ):
            raise NotCompilableError("its layers do not fit together")
        self._drawn: Tensor | None = None
        self._log_std = log_std.detach().numpy()
        self._by_log_std = parameters.views(parameters.gradients[0])[log_std].numpy()
        self.input_width = self._inner.input_width
        self.output_width = self._inner.output_width - self._units + 2 * self._size

    def _variances(self) -> tuple[Array, Array]:
        noise = self._noise
        return _variances(self._log_std, self._size, bool(noise.use_expln), float(noise.epsilon))

    def _matrices(self, rows: int) -> Array:
        """[rows or 1, H, D]. As in SB3, rows share one E unless there is one for each."""
        each = self._noise.exploration_matrices
        drawn = each if rows > 1 and rows == each.shape[0] else self._noise.exploration_mat
        if drawn is not self._drawn:
            self._drawn = drawn
            self._drawn_array = drawn.detach().numpy().reshape(-1, self._units, self._size)
        return self._drawn_array

    def _outputs(self, raw: Array) -> Array:
        matrices = self._matrices(len(raw))
        return _with_noise(raw, self._variances()[0], matrices, float(self._noise.epsilon))

    def infer(self, batch: Inputs) -> Array:
        return self._outputs(self._inner.infer(batch))

    def forward(self, batch: Inputs) -> tuple[Array, _Tape]:
        raw, tape = self._inner.forward(batch)
        outputs = self._outputs(raw)
        variances = np.exp(2 * outputs[:, self._size : 2 * self._size])
        return outputs, _Tape(tape, raw[:, : self._units], variances, self._matrices(len(raw))[0])

    def backward(
        self, tape: _Tape, delta: Array, weights: bool = True, inputs: bool = False
    ) -> Array:
        """Only a distribution that learns its features, as SAC's does, takes δ at the noise."""
        inner, hidden, variances, matrix = tape
        units, size = self._units, self._size
        squares, slopes = self._variances()
        by_variance = delta[:, size : 2 * size] / variances
        by_log_spreads = squares * (np.square(hidden).T @ by_variance)
        at_raw = np.zeros((len(delta), self._inner.output_width), np.float32)
        if self._noise.learn_features:
            by_noise = delta[:, 2 * size : 3 * size]
            by_log_spreads += matrix * (hidden.T @ by_noise)
            at_raw[:, :units] = hidden * (by_variance @ squares.T) + by_noise @ matrix.T
        if weights:
            by_entry = (slopes * by_log_spreads).reshape(*self._log_std.shape, -1)
            self._by_log_std[:] = by_entry.sum(axis=2)
        at_raw[:, units : units + size] = delta[:, :size]
        at_raw[:, units + size :] = delta[:, 3 * size :]
        return self._inner.backward(inner, at_raw, weights, inputs)
