"""What the copies in one process may have in common, such as a counter on their class.

Copies that change any of it cannot be parted, even if that has not shown in their steps yet.
"""

import hashlib
import random
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, ModuleType, SimpleNamespace

import cloudpickle
import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.training.parallel.side_effects import is_a_librarys


def _users_modules(env: VecEnv) -> list[ModuleType]:
    """Those that are not installed, and the env's own."""
    own = {kind.__module__ for kind in type(env.get_attr("unwrapped", 0)[0]).__mro__}
    modules = []
    for name, module in [*sys.modules.items()]:
        file = getattr(module, "__dict__", {}).get("__file__")
        is_known = name.partition(".")[0] in ("__main__", "gymnasium", "rlsuite")
        if file and not is_known and (name in own or not is_a_librarys(file)):
            modules.append(module)
    return modules


def _variables(module: ModuleType) -> Iterator[object]:
    for name, value in [*vars(module).items()]:
        if isinstance(value, type) and value.__module__ == module.__name__:
            yield from (each for key, each in vars(value).items() if not key.startswith("__"))
        elif not (name.startswith("__") or isinstance(value, ModuleType | FunctionType)):
            yield value


def fingerprint(makers: object, env: VecEnv) -> bytes:
    """Of the global generators, the user's variables, and all that the copies' `makers` reach."""
    lent = [each for each in vars(env).values() if isinstance(each, np.random.BitGenerator)]
    generators = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy(), lent
    variables = [value for module in _users_modules(env) for value in _variables(module)]
    digest = hashlib.sha256()
    for value in (makers, generators, *variables):
        with suppress(Exception):  # a lock, say
            cloudpickle.dump(value, SimpleNamespace(write=digest.update))
    return digest.digest()
