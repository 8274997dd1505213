"""The network behind gSDE (Raffin et al. 2022), whose noise is a linear function of its features.

For the last hidden features h, the noise is h·E, where E is drawn now and then with the spreads s.
Its variance is σ² = h²·s². SB3's distribution draws E and keeps it, as on the slower path.
"""

from collections.abc import Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.distributions import StateDependentNoiseDistribution, TanhBijector
from torch import Tensor, nn

from rlsuite.agents.deep.stock import require_exactly
from rlsuite.core.kernels import Array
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
        self._log_std = log_std.detach().numpy()
        self._by_log_std = parameters.views(parameters.gradients[0])[log_std].numpy()
        self.input_width = self._inner.input_width
        self.output_width = self._inner.output_width - self._units + 2 * self._size

    def _spreads(self) -> tuple[Array, Array]:
        """s, and ∂log s/∂log_std. With `use_expln`, s grows as a logarithm above 1."""
        spreads = np.exp(self._log_std)
        if not self._noise.use_expln:
            return spreads, np.ones(1, np.float32)
        is_above = self._log_std > 0
        above = np.maximum(self._log_std, 0) + np.float32(1 + self._noise.epsilon)
        spreads = np.where(is_above, np.log(above) + 1, spreads)
        return spreads, np.where(is_above, 1 / (above * spreads), 1)

    def _outputs(self, raw: Array) -> tuple[Array, Array, Array, Array]:
        """The outputs, h, σ², and the E that all rows share unless each has its own."""
        units, size = self._units, self._size
        hidden = raw[:, :units]
        variances = np.square(hidden) @ np.square(self._spreads()[0]) + self._noise.epsilon
        matrix = self._noise.exploration_mat.detach().numpy()
        outputs = np.empty((len(raw), self.output_width), np.float32)
        outputs[:, :size] = raw[:, units : units + size]
        outputs[:, size : 2 * size] = 0.5 * np.log(variances)
        if len(raw) > 1 and len(raw) == len(self._noise.exploration_matrices):
            matrix = self._noise.exploration_matrices.detach().numpy()
        outputs[:, 2 * size : 3 * size] = _noise(hidden, matrix)
        outputs[:, 3 * size :] = raw[:, units + size :]
        return outputs, hidden, variances, matrix

    def infer(self, batch: Inputs) -> Array:
        return self._outputs(self._inner.infer(batch))[0]

    def forward(self, batch: Inputs) -> tuple[Array, _Tape]:
        raw, tape = self._inner.forward(batch)
        outputs, hidden, variances, matrix = self._outputs(raw)
        return outputs, _Tape(tape, hidden, variances, matrix)

    def backward(
        self, tape: _Tape, delta: Array, weights: bool = True, inputs: bool = False
    ) -> Array:
        """Only a distribution that learns its features, as SAC's does, takes δ at the noise."""
        inner, hidden, variances, matrix = tape
        units, size = self._units, self._size
        spreads, slopes = self._spreads()
        squares = np.broadcast_to(np.square(spreads), (units, size))
        by_variance = delta[:, size : 2 * size] / variances
        by_log_spreads = squares * (np.square(hidden).T @ by_variance)
        at_raw = np.zeros((len(delta), self._inner.output_width), np.float32)
        if self._noise.learn_features:
            by_noise = delta[:, 2 * size : 3 * size]
            by_log_spreads += matrix * (hidden.T @ by_noise)
            at_raw[:, :units] = hidden * (by_variance @ squares.T) + by_noise @ matrix.T
        if weights:
            shared = by_log_spreads.reshape(*self._log_std.shape, -1).sum(axis=2)
            self._by_log_std[:] = slopes * shared
        at_raw[:, units : units + size] = delta[:, :size]
        at_raw[:, units + size :] = delta[:, 3 * size :]
        return self._inner.backward(inner, at_raw, weights, inputs)


def _noise(hidden: Array, matrix: Array) -> Array:
    return np.asarray(hidden @ matrix if matrix.ndim == 2 else (hidden[:, None] @ matrix)[:, 0])
