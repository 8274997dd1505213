"""Torch parameters and optimizer state, moved into flat arrays that torch and the kernels share."""

import math
from itertools import chain
from operator import is_

import numpy as np
import torch
from torch import nn

from rlsuite.core.kernels import Array
from rlsuite.networks import NotCompilableError, optimizers
from rlsuite.networks.compiled import backprop, descent
from rlsuite.networks.compiled.threads import Sharded

_WORTH_TWO_SHARDS = 30_000
_OPTIMIZERS = (
    *(torch.optim.Adam, torch.optim.AdamW, torch.optim.RMSprop),
    *(optimizers.Adam, optimizers.AdamW, optimizers.RMSprop),
)
_UNSUPPORTED_OPTIONS = ("amsgrad", "maximize", "momentum", "centered", "fused")


def aligned_zeros(rows: int, columns: int) -> Array:
    """Float32 zeros whose rows begin on cache lines. Rows are padded to a whole number of those."""
    columns = -(-columns // 16) * 16
    memory = np.zeros(rows * columns + 16, np.float32)
    first = -memory.ctypes.data % 64 // 4
    return memory[first : first + rows * columns].reshape(rows, columns)


class FlatParameters:
    """The parameters of `module`, or one tensor, each now a view of `values`.

    Their gradient is `gradients[0]`, plus `gradients[1]` while `has_two_gradients`. The rest of
    that array is zeros.
    """

    def __init__(self, module: nn.Module | torch.Tensor) -> None:
        tensors = [module] if isinstance(module, torch.Tensor) else module.parameters()
        self.tensors: list[torch.Tensor] = list(tensors)
        self.used: set[torch.Tensor] = set()
        """Those that a network has taken."""
        for tensor in self.tensors:
            if tensor.device.type != "cpu" or tensor.dtype != torch.float32:
                raise NotCompilableError(f"the parameters are {tensor.dtype} on {tensor.device}")
            if type(tensor) not in (nn.Parameter, torch.Tensor):
                raise NotCompilableError(f"it uses {type(tensor).__name__}")
            if tensor.is_shared():
                raise NotCompilableError("the parameters are shared with other processes")
        if not self.tensors:
            raise NotCompilableError("it has a network without layers")
        ends = np.cumsum([-(-tensor.numel() // 16) * 16 for tensor in self.tensors]).tolist()
        self.offsets = dict(zip(self.tensors, [0, *ends], strict=False))
        self._places = [
            (tensor, slice(offset, offset + tensor.numel()), tuple(tensor.shape))
            for tensor, offset in self.offsets.items()
        ]
        self.values = aligned_zeros(1, ends[-1])[0]
        self.gradients = aligned_zeros(4, ends[-1])
        self.has_two_gradients = False
        for tensor, view in self.views(self.values).items():
            tensor.data = view.copy_(tensor.data)
        self._addresses = [tensor.data_ptr() for tensor in self.tensors]
        self.shards = 2 if len(self.values) >= _WORTH_TWO_SHARDS else 1
        self._blend = Sharded(descent.blend_shard, descent.blend_threaded)

    def views(self, flat: Array) -> dict[torch.Tensor, torch.Tensor]:
        """Each tensor's part of `flat`, an array laid out like `values`."""
        return {
            tensor: torch.from_numpy(flat[part].reshape(shape))
            for tensor, part, shape in self._places
        }

    def spans(self, tensors: list[torch.Tensor]) -> Array:
        """[K, 2]: the first index and the end of each stretch of `values` that `tensors` fill."""
        chosen = set(tensors)
        bounds = np.array([*self.offsets.values(), len(self.values)])
        changes = np.diff([False, *(each in chosen for each in self.tensors), False])
        return np.reshape(bounds[changes], (-1, 2))

    def gradient(self) -> Array:
        """What `backward` has left, laid out like `values`."""
        backprop.move_into(self.gradients[0], self.gradients[1])
        self.has_two_gradients = False
        return np.array(self.gradients[0])

    def is_current(self) -> bool:
        return list(map(torch.Tensor.data_ptr, self.tensors)) == self._addresses

    def require_layout_of(self, other: "FlatParameters") -> None:
        """Which `follow` relies on."""
        if [each.shape for each in self.tensors] != [each.shape for each in other.tensors]:
            raise NotCompilableError("a target network differs in shape from the one it follows")

    def follow(self, leader: "FlatParameters", tau: float) -> None:
        """θ ← (1 − τ)·θ + τ·θ_leader."""
        if self.shards == 2:
            self._blend(1, self.values, leader.values, float(tau))
        else:
            for shard in range(2):
                descent.blend_shard(shard, self.values, leader.values, float(tau))


class Compiled:
    """A network that computes with `tensors`, which are among `parameters`."""

    input_width: int
    output_width: int

    def __init__(self, parameters: FlatParameters, tensors: list[torch.Tensor]) -> None:
        self.parameters = parameters
        parameters.used.update(tensors)

    def require_shape(self, inputs: int, outputs: int) -> None:
        """The kernels check no index, so a layer of another size must not reach them."""
        if (self.input_width, self.output_width) != (inputs, outputs):
            raise NotCompilableError("its layers do not fit the spaces")


class FlatOptimizer:
    """Takes the steps of `optimizer`, Adam, AdamW or RMSprop, on that optimizer's own state.

    A step changes `values`, `moments` and `steps`. A3C points those at shared memory.
    """

    def __init__(self, parameters: FlatParameters, optimizer: torch.optim.Optimizer) -> None:
        self._trained = [each for each in parameters.tensors if each.requires_grad]
        _check_supported(optimizer, parameters.tensors, self._trained)
        self._spans = parameters.spans(self._trained)
        self._group_size = len(optimizer.param_groups[0]["params"])
        self.parameters = parameters
        self._optimizer = optimizer
        self._state = optimizer.state
        self._adam = isinstance(optimizer, torch.optim.Adam)
        self.values = parameters.values
        self.moments = aligned_zeros(2, len(parameters.values))
        self.steps = np.zeros(len(self._trained), np.float32)
        self._squares = np.zeros(parameters.shards)
        rows = {"exp_avg": 0, "exp_avg_sq": 1} if self._adam else {"square_avg": 1}
        moments = {key: parameters.views(self.moments[row]) for key, row in rows.items()}
        for index, tensor in enumerate(self._trained):
            views = {"step": torch.from_numpy(self.steps[index : index + 1]).view(())}
            views |= {key: moments[key][tensor] for key in moments}
            for key, value in self._state[tensor].items():
                views[key].copy_(value)
            self._state[tensor] = views
        self._entries = self._state_entries()
        self._unshown_norm: float | None = None
        self._merge = Sharded(descent.merge_shard, descent.merge_threaded)
        self._descend = Sharded(descent.descend_shard, descent.descend_threaded)

    def _state_entries(self) -> list[torch.Tensor]:
        return list(chain.from_iterable(map(dict.values, self._state.values())))

    def is_current(self) -> bool:
        optimizer = self._optimizer
        if optimizer.state is not self._state or len(optimizer.param_groups) != 1:
            return False
        group = optimizer.param_groups[0]
        entries = self._state_entries()
        return (
            len(group["params"]) == self._group_size
            and not any(map(group.get, _UNSUPPORTED_OPTIONS))
            and len(entries) == len(self._entries)
            and all(map(is_, entries, self._entries))
        )

    def show_gradients(self) -> None:
        """Give each parameter's `.grad` a copy of the last step's, if it has not had it yet."""
        if self._unshown_norm is None:
            return
        norm = math.sqrt(self._squares.sum())
        clipped = self.parameters.gradients[0] * min(1.0, self._unshown_norm / (norm + 1e-6))
        self._unshown_norm = None
        if self.parameters.is_current():
            for tensor, gradient in self.parameters.views(clipped).items():
                tensor.grad = gradient if tensor.requires_grad else None

    def zero_grad(self) -> None:
        """`backward` overwrites its layers' first gradient, so only a second needs clearing."""
        if self.parameters.has_two_gradients:
            self.parameters.gradient()

    def step(self, max_grad_norm: float = math.inf) -> None:
        parameters = self.parameters
        gradients = parameters.gradients[: 2 if parameters.has_two_gradients else 1]
        parameters.has_two_gradients = False
        self._unshown_norm = norm = float(max_grad_norm)
        spans, squares = self._spans, self._squares
        arguments = spans, self.values, gradients, self.moments, squares, self._next_step(norm)
        if parameters.shards == 2:
            self._merge(1, spans, gradients, squares)
            self._descend(1, *arguments)
        else:
            descent.merge_shard(0, spans, gradients, squares)
            descent.descend_shard(0, *arguments)

    def _next_step(self, norm: float) -> descent.Step:
        count = self.steps.item(0) + 1
        self.steps.fill(count)
        group = self._optimizer.param_groups[0]
        rate, eps = float(group["lr"]), float(group["eps"])
        decay, shrinking = float(group["weight_decay"]), 1.0
        if not self._adam:
            return rate, 0.0, float(group["alpha"]), 1.0, eps, norm, decay, shrinking
        if group["decoupled_weight_decay"]:
            decay, shrinking = 0.0, 1 - rate * decay
        beta1, beta2 = map(float, group["betas"])
        correction = 1 / math.sqrt(1 - beta2**count)
        return rate / (1 - beta1**count), beta1, beta2, correction, eps, norm, decay, shrinking


def _check_supported(
    optimizer: torch.optim.Optimizer, tensors: list[torch.Tensor], trained: list[torch.Tensor]
) -> None:
    if type(optimizer) not in _OPTIMIZERS:
        raise NotCompilableError(f"the optimizer is {type(optimizer).__name__}")
    group = optimizer.param_groups[0]
    for option in _UNSUPPORTED_OPTIONS:
        if group.get(option):
            raise NotCompilableError(f"the optimizer uses {option}")
    stepped = sorted(id(tensor) for tensor in group["params"] if tensor.requires_grad)
    if len(optimizer.param_groups) > 1 or stepped != sorted(map(id, trained)):
        raise NotCompilableError("some parameters are new, or have settings of their own")
    if not trained:
        raise NotCompilableError("all of a network's parameters are frozen")
    # Nothing clears such a gradient, so torch would go on counting it in the norm.
    if any(tensor.grad is not None for tensor in set(tensors) - set(group["params"])):
        raise NotCompilableError("a frozen parameter outside the optimizer still has a gradient")
    if len({float(optimizer.state.get(tensor, {}).get("step", 0)) for tensor in trained}) > 1:
        raise NotCompilableError("some parameters have had more updates than others")
