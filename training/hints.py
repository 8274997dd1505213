"""The command that goes on with a run or a batch, ready to be pasted."""

import os
import shlex
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import gymnasium as gym

from rlsuite.core.references import module_of
from rlsuite.training.config import Config, split_id

_ALWAYS_ALLOWED = ("gymnasium", "rlsuite", "sb3_contrib", "stable_baselines3", "torch")
_allowed: ContextVar[Collection[str]] = ContextVar("allowed", default=())


@contextmanager
def allowing(modules: Collection[str]) -> Iterator[None]:
    """Hints inside repeat these modules, which may register an env that no config ties to them."""
    token = _allowed.set([*_allowed.get(), *modules])
    try:
        yield
    finally:
        _allowed.reset(token)


def _class_modules(value: object) -> Iterator[str]:
    """The modules of the classes that a part of a config names."""
    if isinstance(value, dict):
        yield from _class_modules([*value, *value.values()])
    elif isinstance(value, list):
        for part in value:
            yield from _class_modules(part)
    elif isinstance(value, str):
        module, _, name = value.rpartition(".")
        if isinstance(getattr(sys.modules.get(module), name, None), type):
            yield module


def _env_module(config: Config) -> str:
    if module := split_id(config.env)[0]:
        return module
    spec = gym.registry.get(config.env_id)
    if spec is None or _allowed.get():
        return ""
    if isinstance(spec.entry_point, str):
        return spec.entry_point.partition(":")[0]
    return getattr(spec.entry_point, "__module__", "")


def _modules(config: Config) -> list[str]:
    """Only those already imported: a hint never vouches for what a stranger's run names."""
    classes = _class_modules([config.wrappers, config.vec_wrappers, config.hyperparameters])
    named = map(module_of, config.references.values())
    return [
        module
        for module in (_env_module(config), *named, *classes)
        if module in sys.modules and module.partition(".")[0] not in _ALWAYS_ALLOWED
    ]


def how_to_go_on(
    folder: Path, configs: Collection[Config] = (), options: Mapping[str, object] | None = None
) -> str:
    """`configs` are those of the runs in `folder`. `options` are of `resume`, and may be None."""
    needed = [module for config in configs for module in _modules(config)]
    modules = dict.fromkeys([*_allowed.get(), *needed])
    if "__main__" in modules:  # no command can import a script's own classes
        function = "runs.resume" if (folder / "run.json").exists() else "batches.resume_many"
        return f"To go on, have your script call {function}({str(folder)!r})"
    # A name that begins with a dash would be taken for an option.
    place = f".{os.sep}{folder}" if str(folder).startswith("-") else str(folder)
    words = ["rlsuite", "resume", place]
    for name, value in (options or {}).items():
        if value is not None:
            words += [f"--{name}", str(value)]
    for module in modules:
        words += ["--allow-import", module]
    return f"To go on: {subprocess.list2cmdline(words) if os.name == 'nt' else shlex.join(words)}"
