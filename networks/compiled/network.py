"""Torch multilayer perceptrons as a `Network` that runs without torch."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from torch import nn

from rlsuite.core.kernels import Array
from rlsuite.networks import NotCompilableError
from rlsuite.networks.compiled import backprop
from rlsuite.networks.compiled.inputs import Encoder, distinct, sum_by_place
from rlsuite.networks.compiled.lanes import Lanes
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters, aligned_zeros

Tower = Iterable[nn.Module] | nn.Parameter
"""Linear layers and their activations, or a vector that is output whatever the input."""

_ACTIVATIONS = {nn.Tanh: backprop.TANH, nn.ReLU: backprop.RELU}
_WORTH_TWO_LANES = 1_500_000  # multiplications in a forward pass
_NO_STATES, _NO_ROWS = np.empty(0, np.int64), np.empty((0, 0), np.float32)
_NO_GRADIENTS = np.empty((4, 0), np.float32)


def _layer_table(towers: Sequence[Tower], offsets: dict[Any, int]) -> Array:
    """The table that `backprop` describes."""
    rows: list[list[int]] = []
    used: set[nn.Parameter] = set()
    for tower in towers:
        first = len(rows)
        if type(tower) not in (list, nn.Sequential, nn.Parameter):
            raise NotCompilableError(f"it uses {type(tower).__name__}")
        for part in [tower] if isinstance(tower, nn.Parameter) else tower:
            if isinstance(part, nn.Parameter):
                rows.append([0, len(part), 0, offsets[part], backprop.IDENTITY, 0, -1, 0])
            elif type(part) is nn.Linear and part.bias in offsets and part.weight in offsets:
                if rows[first:] and rows[-1][backprop.FAN_OUT] != part.weight.shape[1]:
                    raise NotCompilableError("its layers do not fit together")
                if part.weight in used or part.bias in used:
                    raise NotCompilableError("its layers share parameters")
                used.update(part.parameters())
                where = offsets[part.weight], offsets[part.bias]
                rows.append([*part.weight.shape[::-1], *where, backprop.IDENTITY, 0, -1, 0])
            elif type(part) in _ACTIVATIONS and rows[first:] and not rows[-1][backprop.ACTIVATION]:
                rows[-1][backprop.ACTIVATION] = _ACTIVATIONS[type(part)]
            else:
                raise NotCompilableError(f"it uses {type(part).__name__}")
        if not rows[first:]:
            raise NotCompilableError("it has a network without layers")
        rows[first][backprop.FIRST] = 1
        columns = sum(row[backprop.FAN_OUT] for row in rows if row[backprop.COLUMN] >= 0)
        rows[-1][backprop.COLUMN] = columns
    table = np.array(rows, np.int64)
    table[1:, backprop.UNIT] = np.cumsum(table[:-1, backprop.FAN_OUT])
    return table


class CompiledNetwork:
    """`towers` on one input, their outputs side by side.

    Args:
        features: Turns observations into the input. Without it they are float32 [N, F] already.
        trainer: The object whose `optimizer` trains `parameters`, if `update` is to be called.

    A batch of one-hot observations is reduced to its different states first: equal rows have equal
    outputs, and their errors add.
    """

    def __init__(
        self,
        parameters: FlatParameters,
        towers: Sequence[Tower],
        features: Encoder | None = None,
        trainer: Any = None,
    ) -> None:
        self.parameters, self._features = parameters, features
        self._layers = layers = _layer_table(towers, parameters.offsets)
        self.optimizer = FlatOptimizer(parameters, trainer) if trainer else None
        self._slots = np.full(features.width, -1) if features and features.is_one_hot else None
        fan_in, fan_out = layers[:, backprop.FAN_IN], layers[:, backprop.FAN_OUT]
        looked_up = (layers[:, backprop.FIRST] == 1) & (self._slots is not None)
        self._work = int(np.where(looked_up, 1, fan_in) @ fan_out)
        self._outputs = int(layers[-1, backprop.COLUMN] + fan_out[-1])
        widths = fan_in[(layers[:, backprop.FIRST] == 1) & (fan_in > 0)]
        self.input_width = features.width if features else int(widths.max(initial=0))
        if (widths != self.input_width).any():
            raise NotCompilableError("its layers do not fit together")
        self._tape_width = int(fan_out.sum() + fan_out.max())
        self._memory = aligned_zeros(1, 0)[0]
        self._forward = Lanes(backprop.forward_lane, backprop.forward_lanes)
        self._backward = Lanes(backprop.backward_lane, backprop.backward_lanes)

    def infer(self, observations: Any) -> Array:
        return self._run(observations, remember=False)

    def forward(self, observations: Any) -> Array:
        return self._run(observations, remember=True)

    def _run(self, observations: Any, remember: bool) -> Array:
        if self._slots is None:
            inputs = self._features(observations) if self._features else observations
            states, places, rows = _NO_STATES, None, len(inputs)
        else:
            states, places = distinct(np.asarray(observations, np.int64).ravel(), self._slots)
            inputs, rows = _NO_ROWS, len(states)
        lanes = 2 if rows > 1 and rows * self._work >= _WORTH_TWO_LANES else 1
        length = (-(-rows // lanes) * self._tape_width + 15) & -16
        if not remember:
            tapes = np.empty((lanes, length), np.float32)
        else:
            if len(self._memory) < lanes * length:
                self._memory = aligned_zeros(1, lanes * length)[0]
            tapes = self._memory[: lanes * length].reshape(lanes, length)
            self._remembered = inputs, states, tapes, places
        outputs = np.empty((rows, self._outputs), np.float32)
        values = self.parameters.values
        if lanes == 1:
            backprop.forward_lane(0, self._layers, values, inputs, states, tapes, outputs)
        else:
            self._forward(rows, self._layers, values, inputs, states, tapes, outputs)
        return outputs if places is None else outputs.take(places, axis=0)

    def _send_back(self, delta: Array, gradients: Array, input_delta: Array) -> int:
        """Returns the number of lanes."""
        inputs, states, tapes, places = self._remembered
        if places is not None:
            delta = sum_by_place(delta, places, len(states))
        network = self._layers, self.parameters.values
        if len(tapes) == 1:
            backprop.backward_lane(
                0, *network, inputs, states, tapes, delta, gradients, input_delta
            )
        else:
            self._backward(
                len(delta), *network, inputs, states, tapes, delta, gradients, input_delta
            )
        return len(tapes)

    def update(self, delta: Array, max_grad_norm: float = np.inf) -> None:
        assert self.optimizer is not None
        lanes = self._send_back(delta, self.optimizer.gradients, _NO_ROWS)
        self.optimizer.step(lanes, max_grad_norm)

    def gradient(self, delta: Array) -> Array:
        """∂loss/∂parameters for the last `forward`, laid out like `parameters.values`."""
        gradients = aligned_zeros(4, len(self.parameters.values))
        return np.asarray(gradients[: self._send_back(delta, gradients, _NO_ROWS)].sum(axis=0))

    def input_delta(self, delta: Array) -> Array:
        """∂loss/∂input [N, F] for the last `forward`, of a network with one tower."""
        at_input = np.empty_like(self._remembered[0])
        self._send_back(delta, _NO_GRADIENTS, at_input)
        return at_input

    def follow(self, leader: "CompiledNetwork", tau: float) -> None:
        self.parameters.follow(leader.parameters, tau)

    def show_gradients(self) -> None:
        if self.optimizer:
            self.optimizer.show_gradients()

    def require_shape(self, inputs: int, outputs: int) -> None:
        """The kernels check no index, so a layer of another size must not reach them."""
        if (self.input_width, self._outputs) != (inputs, outputs):
            raise NotCompilableError("its layers do not fit the spaces")

    def has_same_weights(self) -> bool:
        return self.parameters.is_current()

    def is_current(self) -> bool:
        return self.parameters.is_current() and (not self.optimizer or self.optimizer.is_current())
