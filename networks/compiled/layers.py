"""Torch layers as the table that the kernels in `backprop` read, with a row for each layer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from rlsuite.core.kernels import Array
from rlsuite.networks import NotCompilableError
from rlsuite.networks.compiled import activations

KIND, SOURCE, FAN_IN, FAN_OUT, WEIGHT, BIAS, ACTIVATION, COLUMN, UNIT = range(9)
"""The table's columns. SOURCE is the row of the layer below, or INPUT. WEIGHT and BIAS are offsets
into the parameters. COLUMN is where the layer goes in the output, or −1. UNIT is where its part of
the tape begins, counted for one example. Before the first layer's is room for two errors."""

LINEAR, NORMALIZATION, POINTWISE = range(3)
INPUT = -1

Tower = Iterable[nn.Module] | nn.Parameter
"""Layers in turn, or a vector that is output whatever the input."""

_FUNCTIONS: dict[type, tuple[int, tuple[str, ...]]] = {
    nn.Tanh: (activations.TANH, ()),
    nn.ReLU: (activations.RELU, ()),
    nn.LeakyReLU: (activations.LEAKY_RELU, ("negative_slope",)),
    nn.ELU: (activations.ELU, ("alpha",)),
    nn.SiLU: (activations.SILU, ()),
    nn.GELU: (activations.GELU, ()),
    nn.Hardtanh: (activations.CLAMP, ("min_val", "max_val")),
}
"""Each one's number in the kernels, and the attributes that are its settings."""
_WEIGHTED = (nn.Linear, nn.LayerNorm)
_FUSED = (nn.Tanh, nn.ReLU)  # with the layer before, since their slopes follow from their outputs

_Parts = tuple[nn.Module | nn.Parameter, ...]


@dataclass
class _Layer:
    kind: int
    source: int
    fan_in: int
    fan_out: int
    weight: Tensor | None = None
    bias: Tensor | None = None
    activation: int = activations.IDENTITY
    settings: tuple[float, ...] = ()
    column: int = -1

    @property
    def tape_width(self) -> int:
        """Its outputs, and then any slopes, or standard scores and a scale."""
        return self.fan_out if self.kind == LINEAR else 2 * self.fan_out + 1


def unnested(tower: Iterable[nn.Module]) -> Iterator[nn.Module]:
    if type(tower) not in (list, nn.Sequential):
        raise NotCompilableError(f"it uses {type(tower).__name__}")
    for part in tower:
        if type(part) is nn.Sequential:
            yield from unnested(part)
        elif type(part) is not nn.Identity:
            yield part


def _by_layer(tower: Tower) -> list[_Parts]:
    if isinstance(tower, nn.Parameter):
        return [(tower,)]
    layers: list[_Parts] = []
    for part in unnested(tower):
        if type(part) in _FUSED and layers and type(layers[-1][-1]) in _WEIGHTED:
            layers[-1] += (part,)
        else:
            layers.append((part,))
    if not layers:
        raise NotCompilableError("it has a network without layers")
    return layers


def _layer(parts: _Parts, source: int, width: int | None) -> _Layer:
    """`width` is that of its input, if that is known."""
    part = parts[0]
    if isinstance(part, nn.Parameter):
        return _Layer(LINEAR, source, 0, len(part), bias=part)
    fused = _FUNCTIONS[type(parts[1])][0] if parts[1:] else activations.IDENTITY
    if type(part) is nn.Linear and part.bias is not None:
        fan_out, fan_in = part.weight.shape
        return _Layer(LINEAR, source, fan_in, fan_out, part.weight, part.bias, fused)
    if type(part) is nn.LayerNorm and part.bias is not None and part.bias.ndim == 1:
        units = len(part.weight)
        return _Layer(
            NORMALIZATION, source, units, units, part.weight, part.bias, fused, (part.eps,)
        )
    if type(part) not in _FUNCTIONS or width is None:
        raise NotCompilableError(f"it uses {type(part).__name__}")
    function, names = _FUNCTIONS[type(part)]
    if type(part) is nn.GELU and part.approximate == "tanh":
        function = activations.GELU_BY_TANH
    settings = tuple(getattr(part, name) for name in names)
    return _Layer(POINTWISE, source, width, width, activation=function, settings=settings)


def _tree(towers: Sequence[Tower], input_width: int | None) -> list[_Layer]:
    layers: list[_Layer] = []
    known: dict[tuple[int, ...], int] = {}
    in_place: list[int] = []
    column = 0
    for tower in towers:
        row = INPUT
        for parts in _by_layer(tower):
            key = (row, *map(id, parts))
            if key not in known:
                width = input_width if row == INPUT else layers[row].fan_out
                known[key] = len(layers)
                layers.append(_layer(parts, row, width))
                if width is not None and layers[-1].fan_in not in (0, width):
                    raise NotCompilableError("its layers do not fit together")
                if getattr(parts[0], "inplace", False):
                    in_place.append(row)
            row = known[key]
        if layers[row].column >= 0:
            raise NotCompilableError("its layers share parameters")
        layers[row].column = column
        column += layers[row].fan_out
    sources = [each.source for each in layers]
    if any(row == INPUT or sources.count(row) > 1 for row in in_place):
        raise NotCompilableError("an activation works in place on what other layers read")
    return layers


class LayerTable:
    """`towers` on one input, with their outputs side by side.

    Towers that begin with the same modules share those, as a trunk. A tower that ends within
    another gives that one's hidden features.
    """

    def __init__(
        self, towers: Sequence[Tower], offsets: dict[Tensor, int], input_width: int | None
    ) -> None:
        layers = _tree(towers, input_width)
        held = [tensor for each in layers for tensor in (each.weight, each.bias)]
        self.tensors = [tensor for tensor in held if tensor is not None]
        if len(set(self.tensors)) < len(self.tensors) or not offsets.keys() >= set(self.tensors):
            raise NotCompilableError("its layers share parameters")
        widths = {each.fan_in for each in layers if each.source == INPUT and each.fan_in}
        if len(widths) > 1:
            raise NotCompilableError("its layers do not fit together")
        self.input_width = max(widths, default=input_width or 0)
        ends = sorted((each.column, each.fan_out) for each in layers if each.column >= 0)
        self.tower_widths = [width for _, width in ends]
        self.tape_width = 2 * max(each.fan_out for each in layers)
        rows = []
        for each in layers:
            held = [each.weight, each.bias]
            places = [0 if tensor is None else offsets[tensor] for tensor in held]
            shape = each.kind, each.source, each.fan_in, each.fan_out
            rows.append([*shape, *places, each.activation, each.column, self.tape_width])
            self.tape_width += each.tape_width
        self.rows: Array = np.array(rows, np.int64)
        self.settings: Array | None = None
        """[layers, 2]. It is None where all are linear, so that no other kind is compiled."""
        if any(each.kind != LINEAR for each in layers):
            self.settings = np.array([(*each.settings, 0, 0)[:2] for each in layers], np.float32)
