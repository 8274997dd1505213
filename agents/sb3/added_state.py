"""The attributes that a user's subclass adds to an SB3 algorithm, for its checkpoints."""

import dis
import functools
import inspect
import logging
from collections.abc import Iterable
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from rlsuite.agents.learner import State
from rlsuite.agents.sb3.signatures import parameters_of
from rlsuite.agents.torch_state import to_arrays, to_tensors

_LIBRARIES = ("rlsuite", "stable_baselines3", "sb3_contrib", "abc", "builtins", "typing")


@runtime_checkable
class _SavesItself(Protocol):
    def get_state(self) -> State: ...

    def set_state(self, state: State) -> None: ...


def is_users(kind: type) -> bool:
    return kind.__module__.partition(".")[0] not in _LIBRARIES


def _assigned(classes: Iterable[type]) -> set[str]:
    """The attributes that their methods assign to."""
    methods = (each for kind in classes for each in vars(kind).values() if inspect.isfunction(each))
    code = (line for each in methods for line in dis.get_instructions(inspect.unwrap(each)))
    return {line.argval for line in code if line.opname == "STORE_ATTR"}


@functools.cache
def _assigned_by(algorithm: type) -> tuple[set[str], set[str]]:
    """The attributes that the user's classes assign to, and those that the libraries' do."""
    if not is_users(algorithm):
        return set(), set()
    libraries = _assigned(each for each in algorithm.__mro__ if not is_users(each))
    return _assigned(filter(is_users, algorithm.__mro__)), libraries


def _is_kept_otherwise(model: BaseAlgorithm, name: str) -> bool:
    """As an argument, which the config has, or by a `get_state` that mentions it."""
    if isinstance(model, _SavesItself):
        code = model.get_state.__code__
        if name in (*code.co_names, *code.co_consts):
            return True
    return name in parameters_of(type(model))


@functools.cache
def _warn_of(algorithm: type, name: str) -> None:
    logging.getLogger("rlsuite").warning(
        "A checkpoint cannot hold %s.%s, so it will begin afresh if the run is resumed or loaded. "
        "To keep it, give the class the methods get_state() and set_state(state).",
        algorithm.__name__,
        name,
    )


def capture(model: BaseAlgorithm) -> State:
    """Empty for one of the libraries' own algorithms."""
    state: State = {"get_state": model.get_state()} if isinstance(model, _SavesItself) else {}
    users, libraries = _assigned_by(type(model))
    for name in sorted(users & vars(model).keys()):
        value = getattr(model, name)
        if name in libraries and not isinstance(value, int | float):
            continue  # the model's own state has it; but a setting such as `tau` may be annealed
        if isinstance(value, torch.nn.Module | torch.optim.Optimizer):
            state[name] = {"state_dict": to_arrays(value.state_dict())}
        elif isinstance(value, np.random.Generator):
            state[name] = {"generator": value.bit_generator.state}
        elif isinstance(value, torch.Tensor):
            state[name] = {"tensor": to_arrays(value)}
        elif isinstance(value, int | float | str | np.number | np.ndarray | None):
            state[name] = {"value": value}
        elif not (inspect.isroutine(value) or _is_kept_otherwise(model, name)):
            _warn_of(type(model), name)
    return state


def restore(model: BaseAlgorithm, state: State) -> None:
    users, _ = _assigned_by(type(model))  # someone else's checkpoint may name any attribute
    for name in users & state.keys():
        saved, value = state[name], getattr(model, name, None)
        if "value" in saved:
            setattr(model, name, saved["value"])
        elif "tensor" in saved and isinstance(value, torch.Tensor) and value.is_leaf:
            value.data = to_tensors(saved["tensor"], value.device)  # an optimizer may hold it
        elif "tensor" in saved:
            setattr(model, name, to_tensors(saved["tensor"], model.device))
        elif isinstance(value, np.random.Generator):
            value.bit_generator.state = saved["generator"]
        elif value is None:
            _warn_of(type(model), name)  # it is made only once learning has begun
        else:
            value.load_state_dict(to_tensors(saved["state_dict"]))
    if isinstance(model, _SavesItself):
        model.set_state(state["get_state"])
