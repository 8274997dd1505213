"""Whether a model's parts are as their libraries made them, with no code of a user's attached.

Our loops do the work of SB3's and torch's methods without calling them, so they are right only
for parts that pass these checks.
"""

import functools
import inspect
from collections.abc import Collection, Iterator

import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from torch.nn.modules import module as torch_module
from torch.optim import optimizer as torch_optimizer

from rlsuite.networks import NotCompilableError

_LIBRARIES = ("rlsuite", "stable_baselines3", "sb3_contrib", "torch", "gymnasium")

TENSOR_HOOKS = tuple(
    name
    for name in ("_backward_hooks", "_post_accumulate_grad_hooks")
    if hasattr(torch.Tensor, name)
)


def require_exactly(part: object, *kinds: type) -> None:
    """A subclass may compute anything, so only the libraries' own classes are compiled."""
    if type(part) not in kinds:
        raise NotCompilableError(f"it uses {type(part).__name__}")


def _is_users(method: object) -> bool:
    """Judged by where its code is, since `functools.wraps` copies a function's names."""
    if isinstance(method, staticmethod | classmethod):
        method = method.__func__
    if inspect.isfunction(method):
        home = str(method.__globals__.get("__name__"))
    elif callable(method):
        home = type(method).__module__
    else:
        return False
    return home.partition(".")[0] not in _LIBRARIES


def overrides(part: object, names: Collection[str]) -> Iterator[tuple[str, object]]:
    """Those of the methods `names` that a subclass, a patch or the instance itself replaces."""
    for name in sorted(vars(part).keys() & names):
        yield name, vars(part)[name]
    for kind in type(part).__mro__:
        for name in sorted(vars(kind).keys() & names):
            if _is_users(vars(kind)[name]):
                yield name, vars(kind)[name]


def is_stock(part: object, names: Collection[str]) -> bool:
    return not any(overrides(part, names))


@functools.cache
def methods_of(kind: type) -> frozenset[str]:
    """The methods of a library's class, less the special ones and torch's for all modules."""
    return frozenset(
        name
        for each in kind.__mro__
        if each is not torch.nn.Module
        for name, value in vars(each).items()
        if (inspect.isfunction(value) or isinstance(value, staticmethod))
        and not name.startswith("__")
    )


def require_no_overrides(part: object, names: Collection[str] | None = None) -> None:
    """`names` are the methods that matter, which by default are all."""
    kind: type = type(part)
    for name, _ in overrides(part, methods_of(kind) if names is None else names):
        raise NotCompilableError(f"{kind.__name__}.{name} is overridden")


def hook_tables(owner: object) -> list[dict[int, object]]:
    """Where a module, an optimizer or torch itself keeps the hooks that training would call.

    Torch has no public way to list hooks. Searching by name finds the kinds of any version.
    """
    return [
        table
        for name, table in vars(owner).items()
        if name.endswith("_hooks")
        and isinstance(table, dict)
        and "state_dict" not in name
        and "registration" not in name
    ]


def global_hook_tables() -> list[dict[int, object]]:
    return hook_tables(torch_module) + hook_tables(torch_optimizer)


def require_no_hooks(policy: torch.nn.Module, optimizers: list[torch.optim.Optimizer]) -> None:
    if any(global_hook_tables()):
        raise NotCompilableError("torch has a global hook")
    for name, module in policy.named_modules(prefix="policy"):
        if any(hook_tables(module)):
            raise NotCompilableError(f"{name} has a hook")
    for name, tensor in policy.named_parameters(prefix="policy"):
        if any(getattr(tensor, table) for table in TENSOR_HOOKS):
            raise NotCompilableError(f"{name} has a hook")
    for optimizer in optimizers:
        trained = [tensor for group in optimizer.param_groups for tensor in group["params"]]
        if any(getattr(tensor, table) for tensor in trained for table in TENSOR_HOOKS):
            raise NotCompilableError("a parameter has a hook")
        if any(hook_tables(optimizer)):
            raise NotCompilableError("the optimizer has a hook")


def runs_users_code(callback: BaseCallback) -> bool:
    """Whether `callback` is, or holds, anything but SB3's own callbacks and ours."""
    if type(callback).__module__.partition(".")[0] not in _LIBRARIES:
        return True
    if any(overrides(callback, methods_of(type(callback)))):
        return True
    if isinstance(callback, ConvertCallback):
        return callback.callback is not None
    held = callback.callbacks if isinstance(callback, CallbackList) else vars(callback).values()
    parent = getattr(callback, "parent", None)
    return any(
        runs_users_code(each)
        for each in held
        if isinstance(each, BaseCallback) and each is not parent
    )
