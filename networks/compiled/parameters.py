"""Torch parameters and optimizer state, moved into flat arrays that torch and the kernels share."""

import math
from itertools import chain
from operator import is_
from typing import Any

import numpy as np
import torch
from torch import nn

from rlsuite.core.kernels import Array
from rlsuite.networks import NotCompilableError
from rlsuite.networks.compiled import descent
from rlsuite.networks.compiled.lanes import Lanes

_WORTH_TWO_LANES = 30_000
_UNSUPPORTED_OPTIONS = ("weight_decay", "amsgrad", "maximize", "momentum", "centered", "fused")


def aligned_zeros(rows: int, columns: int) -> Array:
    """Float32 zeros whose rows begin on cache lines. Rows are padded to a whole number of those."""
    columns = -(-columns // 16) * 16
    memory = np.zeros(rows * columns + 16, np.float32)
    first = -memory.ctypes.data % 64 // 4
    return memory[first : first + rows * columns].reshape(rows, columns)


class FlatParameters:
    """The parameters of `module`, each now a view of `values`."""

    def __init__(self, module: nn.Module) -> None:
        self.tensors = list(module.parameters())
        for tensor in self.tensors:
            if tensor.device.type != "cpu" or tensor.dtype != torch.float32:
                raise NotCompilableError(f"the parameters are {tensor.dtype} on {tensor.device}")
            if type(tensor) is not nn.Parameter:
                raise NotCompilableError(f"it uses {type(tensor).__name__}")
            if tensor.is_shared():
                raise NotCompilableError("the parameters are shared with other processes")
        if not self.tensors:
            raise NotCompilableError("it has a network without layers")
        ends = np.cumsum([-(-tensor.numel() // 16) * 16 for tensor in self.tensors]).tolist()
        self.offsets = dict(zip(self.tensors, [0, *ends], strict=False))
        self._places = [
            (slice(offset, offset + tensor.numel()), tuple(tensor.shape))
            for tensor, offset in self.offsets.items()
        ]
        self.values = aligned_zeros(1, ends[-1])[0]
        for tensor in self.tensors:
            tensor.data = self.view(self.values, tensor).copy_(tensor.data)
        self._addresses = [tensor.data_ptr() for tensor in self.tensors]
        self.lanes = 2 if len(self.values) >= _WORTH_TWO_LANES else 1
        self._blend = Lanes(descent.blend_lane, descent.blend_lanes)

    def view(self, flat: Array, tensor: nn.Parameter) -> torch.Tensor:
        """The part of `flat`, an array laid out like `values`, that belongs to `tensor`."""
        offset = self.offsets[tensor]
        return torch.from_numpy(flat[offset : offset + tensor.numel()].reshape(tensor.shape))

    def views(self, flat: Array) -> list[torch.Tensor]:
        """`view` for each of `tensors`, but quicker."""
        return [torch.from_numpy(flat[part].reshape(shape)) for part, shape in self._places]

    def is_current(self) -> bool:
        return list(map(torch.Tensor.data_ptr, self.tensors)) == self._addresses

    def require_layout_of(self, other: "FlatParameters") -> None:
        """Which `follow` relies on."""
        if [each.shape for each in self.tensors] != [each.shape for each in other.tensors]:
            raise NotCompilableError("a target network differs in shape from the one it follows")

    def follow(self, leader: "FlatParameters", tau: float) -> None:
        if self.lanes == 2:
            self._blend(1, self.values, leader.values, float(tau))
        else:
            for lane in range(2):
                descent.blend_lane(lane, self.values, leader.values, float(tau))


class FlatOptimizer:
    """Takes the steps of `owner.optimizer`, Adam or RMSprop, on that optimizer's own state.

    A step changes `values`, `moments` and `steps`. A3C points those at shared memory.
    """

    def __init__(self, parameters: FlatParameters, owner: Any) -> None:
        self._parameters, self._owner = parameters, owner
        _check_supported(owner.optimizer, parameters.tensors)
        self._state = owner.optimizer.state
        self._adam = type(owner.optimizer) is torch.optim.Adam
        self.values = parameters.values
        self.gradients = aligned_zeros(4, len(parameters.values))
        self.moments = aligned_zeros(2, len(parameters.values))
        self.steps = np.zeros(len(parameters.tensors), np.float32)
        self._squares = np.zeros(parameters.lanes)
        rows = {"exp_avg": 0, "exp_avg_sq": 1} if self._adam else {"square_avg": 1}
        for index, tensor in enumerate(parameters.tensors):
            views = {"step": torch.from_numpy(self.steps[index : index + 1]).view(())}
            views |= {key: parameters.view(self.moments[row], tensor) for key, row in rows.items()}
            for key, value in self._state[tensor].items():
                views[key].copy_(value)
            self._state[tensor] = views
        self._entries = self._state_entries()
        self._unshown_norm: float | None = None
        self._merge = Lanes(descent.merge_lane, descent.merge_lanes)
        self._descend = Lanes(descent.descend_lane, descent.descend_lanes)

    def _state_entries(self) -> list[torch.Tensor]:
        return list(chain.from_iterable(map(dict.values, self._state.values())))

    def is_current(self) -> bool:
        optimizer = self._owner.optimizer
        if optimizer.state is not self._state or len(optimizer.param_groups) != 1:
            return False
        group, entries = optimizer.param_groups[0], self._state_entries()
        return (
            len(group["params"]) == len(self.steps)
            and not any(map(group.get, _UNSUPPORTED_OPTIONS))
            and len(entries) == len(self._entries)
            and all(map(is_, entries, self._entries))
        )

    def show_gradients(self) -> None:
        """Give each parameter's `.grad` a copy of the last step's, if it has not had it yet."""
        if self._unshown_norm is None:
            return
        norm = math.sqrt(self._squares.sum())
        clipped = self.gradients[0] * min(1.0, self._unshown_norm / (norm + 1e-6))
        self._unshown_norm = None
        if self._parameters.is_current():
            gradients = self._parameters.views(clipped)
            for tensor, gradient in zip(self._parameters.tensors, gradients, strict=True):
                tensor.grad = gradient

    def step(self, lanes: int, max_grad_norm: float) -> None:
        """Descend the sum of the first `lanes` gradients, clipped to `max_grad_norm`."""
        gradients, values = self.gradients[:lanes], self.values
        arguments = values, gradients, self.moments, self._squares, self._rule(max_grad_norm)
        self._unshown_norm = float(max_grad_norm)
        if self._parameters.lanes == 2:
            self._merge(1, gradients, self._squares)
            self._descend(1, *arguments)
        else:
            descent.merge_lane(0, gradients, self._squares)
            descent.descend_lane(0, *arguments)

    def _rule(self, max_grad_norm: float) -> descent.Rule:
        count = self.steps.item(0) + 1
        self.steps.fill(count)
        group = self._owner.optimizer.param_groups[0]
        rate, eps, norm = float(group["lr"]), float(group["eps"]), float(max_grad_norm)
        if not self._adam:
            return rate, 0.0, float(group["alpha"]), 1.0, eps, norm
        beta1, beta2 = map(float, group["betas"])
        return rate / (1 - beta1**count), beta1, beta2, 1 / math.sqrt(1 - beta2**count), eps, norm


def _check_supported(optimizer: torch.optim.Optimizer, tensors: list[nn.Parameter]) -> None:
    if type(optimizer) not in (torch.optim.Adam, torch.optim.RMSprop):
        raise NotCompilableError(f"the optimizer is {type(optimizer).__name__}")
    group = optimizer.param_groups[0]
    for option in _UNSUPPORTED_OPTIONS:
        if group.get(option):
            raise NotCompilableError(f"the optimizer uses {option}")
    trained = sorted(id(tensor) for tensor in group["params"] if tensor.requires_grad)
    if len(optimizer.param_groups) > 1 or trained != sorted(map(id, tensors)):
        raise NotCompilableError("some parameters are frozen, new, or have settings of their own")
    if len({float(optimizer.state.get(tensor, {}).get("step", 0)) for tensor in tensors}) > 1:
        raise NotCompilableError("some parameters have had more updates than others")
