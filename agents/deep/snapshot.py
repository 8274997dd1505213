"""Notices, in a few microseconds, that a model's parts are no longer as they were inspected."""

from collections.abc import Iterable, Sized
from operator import attrgetter, is_
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from rlsuite.agents.deep.stock import TENSOR_HOOKS, global_hook_tables, hook_tables

_requires_grad = attrgetter("requires_grad")
_children = attrgetter("_modules")


def _hooks_ever_registered() -> object:
    """Torch numbers all hooks in turn. Were it to stop, this would never equal its last value."""
    return getattr(RemovableHandle, "next_id", float("nan"))


def _settings(module: torch.nn.Module) -> list[str]:
    """Such as an activation's slope. A linear layer's only restate the shape of its weight."""
    names = () if type(module) is torch.nn.Linear else getattr(module, "__constants__", ())
    return [name for name in names if name in vars(module)]


class Snapshot:
    """The classes of `parts`, their references to each other, and their attributes and hooks.

    Attributes are only counted, since overriding a method on an instance adds one. `trained` are
    the parameters whose gradients matter.
    """

    def __init__(self, parts: Iterable[object], trained: Iterable[torch.Tensor]) -> None:
        self._parts = list(parts)
        self._classes = list(map(type, self._parts))
        self._trained = list(trained)
        self._thawed = list(map(_requires_grad, self._trained))

        self._hooks_registered = _hooks_ever_registered()
        self._hooks = self._hooks_in_use()
        self._counted: list[Sized] = [*map(vars, self._parts), *self._hooks]
        self._counts = list(map(len, self._counted))

        modules = [part for part in self._parts if isinstance(part, torch.nn.Module)]
        self._parents = [
            module
            for module in modules
            if module._modules or isinstance(module, torch.nn.Sequential)
        ]
        self._children = [module._modules.copy() for module in self._parents]

        watched = set(map(id, self._parts))
        references: list[tuple[dict[str, Any], str]] = [
            (vars(part), name)
            for part in self._parts
            for name, value in vars(part).items()
            if id(value) in watched
        ]
        references += [(each._parameters, name) for each in modules for name in each._parameters]
        references += [(vars(each), name) for each in modules for name in _settings(each)]
        self._holders = [holder for holder, _ in references]
        self._names = [name for _, name in references]
        self._referred = [holder[name] for holder, name in references]

    def _hooks_in_use(self) -> list[Sized]:
        tables: list[Sized | None] = [*global_hook_tables()]
        tables += [table for part in self._parts for table in hook_tables(part)]
        tables += [getattr(tensor, name) for tensor in self._trained for name in TENSOR_HOOKS]
        return [table for table in tables if table]

    def _no_new_hook(self) -> bool:
        registered = _hooks_ever_registered()
        if registered != self._hooks_registered:
            if len(self._hooks_in_use()) != len(self._hooks):
                return False
            self._hooks_registered = registered
        return True

    def same_structure(self) -> bool:
        """Whether the parts would still compute the same function of their weights."""
        return (
            list(map(len, self._counted)) == self._counts
            and list(map(type, self._parts)) == self._classes
            and list(map(_children, self._parents)) == self._children
            and all(map(is_, map(dict.get, self._holders, self._names), self._referred))
            and self._no_new_hook()
        )

    def same_frozen(self) -> bool:
        """Whether no parameter has been frozen or thawed."""
        return list(map(_requires_grad, self._trained)) == self._thawed
