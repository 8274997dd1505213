"""Torch's state: tensors as a checkpoint holds them, its seed and its threads."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.optim import Optimizer

from rlsuite.core.kernels import Array

Weights = Mapping[str, torch.Tensor]
Moments = dict[str, Array]


def to_arrays(value: Any) -> Any:
    """Nested data, with a view of each tensor in its place."""
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().numpy()
    if isinstance(value, dict):
        return {key: to_arrays(part) for key, part in value.items()}
    if isinstance(value, list | tuple | deque):
        return [to_arrays(part) for part in value]
    return value


def to_tensors(value: Any, device: torch.device | None = None) -> Any:
    if isinstance(value, np.ndarray):
        return torch.tensor(value, device=device)
    if isinstance(value, dict):
        return {key: to_tensors(part, device) for key, part in value.items()}
    return tuple(to_tensors(part, device) for part in value) if isinstance(value, list) else value


@torch.no_grad()
def load_weights(weights: Weights, saved: Mapping[str, Array | torch.Tensor]) -> None:
    for name, weight in weights.items():
        weight.copy_(torch.as_tensor(saved[name]).reshape(weight.shape))


def moments_of(optimizer: Optimizer, weights: Weights) -> dict[str, Moments]:
    """Views of the optimizer's state, by the name of each weight that has any."""
    state = optimizer.state
    return {name: to_arrays(state[weight]) for name, weight in weights.items() if weight in state}


def load_moments(optimizer: Optimizer, weights: Weights, saved: Mapping[str, Moments]) -> None:
    """Fused optimizers need each moment laid out in memory as its weight is."""
    for key, moments in saved.items():
        weight = weights[key]
        optimizer.state[weight] = {
            name: torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value
            for name, value in to_tensors(moments, weight.device).items()
        }


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making weights. One thread, since a factorisation rounds by the number of them."""
    with torch.random.fork_rng([]), threads(1):
        torch.manual_seed(seed)
        yield


def check_finite(weights: Weights, metrics: Mapping[str, float] | None = None) -> None:
    """Name what is not finite, in the order of an update: its losses, their sum, the weights."""
    losses = {name: value for name, value in (metrics or {}).items() if name.endswith("loss")}
    in_order = sorted(losses, key=lambda name: name.endswith("/loss"))
    bad_losses = (f"{each} is {losses[each]}" for each in in_order if not np.isfinite(losses[each]))
    bad_weights = (
        f"the weights {name} are not finite"
        for name, tensor in weights.items()
        if not np.isfinite(to_arrays(tensor)).all()
    )
    if found := [*islice(bad_losses, 1), *islice(bad_weights, 1)]:
        raise FloatingPointError(f"First {', and then '.join(found)}.")
