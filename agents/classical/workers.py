"""A3C's worker processes: forked on Linux, where that is quick and safe, and elsewhere spawned.

`multiprocessing` would spawn by running the user's main script again, which trains again unless it
has a guard. So a spawned worker is a plain subprocess, and is sent what it needs to know.
"""

import dataclasses
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper
from threadpoolctl import threadpool_limits

from rlsuite.agents import torch_state
from rlsuite.core.errors import InputError, portable

Job = Callable[[int], None]
"""Told the worker's index."""

_POLL_SECONDS = 0.01
_SECONDS_TO_FINISH = 1.0
_UNPICKLABLE = (pickle.PicklingError, AttributeError, RuntimeError, TypeError, ValueError)


def can_fork() -> bool:
    """macOS's libraries do not survive a fork. A script may also have chosen against it."""
    if sys.platform != "linux" or "fork" not in multiprocessing.get_all_start_methods():
        return False
    return multiprocessing.get_start_method(allow_none=True) in (None, "fork")


def _layers(env: object) -> Iterator[object]:
    """From the outside in, down to one copy of the env."""
    yield env
    if isinstance(env, VecEnvWrapper):
        yield from _layers(env.venv)
    elif isinstance(env, VecEnv) and env.unwrapped is not env:
        yield from _layers(env.unwrapped)
    elif isinstance(env, DummyVecEnv):
        yield from _layers(env.envs[0])
    elif isinstance(env, gym.Wrapper | VecEnv) and hasattr(env, "env"):
        yield from _layers(env.env)


def _pickled(spec: EnvSpec) -> bytes:
    """A worker's `__main__` is not the user's script, so what a spec names there goes with it."""
    for name in ("entry_point", "vector_entry_point"):
        if str(place := getattr(spec, name)).startswith("__main__:"):
            spec = dataclasses.replace(spec, **{name: load_env_creator(place)})  # type: ignore[arg-type]
    return bytes(cloudpickle.dumps(spec))


def _pack(job: Job, env: VecEnv) -> bytes:
    """`job`, and what a new process lacks to make `env` by the names in a config."""
    layers = list(_layers(env))
    others = []
    for spec in gym.registry.values():  # the env's entry point may make another env
        with suppress(*_UNPICKLABLE):
            others.append(_pickled(spec))
    made_by = getattr(layers[-1], "spec", None)
    try:
        own = _pickled(gym.registry[made_by.id]) if made_by and made_by.id in gym.registry else None
        return bytes(cloudpickle.dumps((others, own, [type(each) for each in layers], job)))
    except _UNPICKLABLE as error:
        raise InputError(
            f"a3c cannot send the env to its workers ({error}). Define it in a module of its own, "
            "and give it arguments that can be pickled."
        ) from None


def _register(pickled: bytes) -> None:
    spec = pickle.loads(pickled)
    gym.registry[spec.id] = spec


def _run_packed(file: Path, index: int) -> None:
    """Loading a class imports its module, in which a config can then name it."""
    others, own, classes, job = pickle.loads(file.read_bytes())
    for each in others:
        with suppress(AttributeError, ImportError):
            _register(each)
    if own:
        _register(own)
    for kind in classes:
        if kind.__module__ == "__main__":
            setattr(sys.modules["__main__"], kind.__name__, kind)
    job(index)


def _serve(job: Job, folder: Path, index: int, wait_for_parent: Callable[[], object]) -> None:
    def end_with_parent() -> None:
        wait_for_parent()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        job(index)
    except Exception as error:  # the run stops with it
        draft = folder / f"{index}.partial"
        draft.write_bytes(pickle.dumps(portable(error)))
        draft.replace(draft.with_suffix(".error"))


def _wait_until_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(10 * _POLL_SECONDS)


def serve_spawned() -> None:
    """Its standard input is a pipe that closes when the parent ends, however that ends."""
    folder, index = Path(sys.argv[1]), int(sys.argv[2])
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with threadpool_limits(1), torch_state.threads(1):
        _serve(partial(_run_packed, folder / "job"), folder, index, partial(os.read, lifeline, 1))


def _exit_status(process: BaseProcess | subprocess.Popen[bytes]) -> int | None:
    return process.exitcode if isinstance(process, BaseProcess) else process.poll()


class Workers:
    """`folder` is private to them. They end when this process does, and then remove it."""

    def __init__(self, count: int, folder: Path) -> None:
        self._count = count
        self._folder = folder
        self._processes: list[BaseProcess | subprocess.Popen[bytes]] = []

    def fork(self, job: Job) -> None:
        context = multiprocessing.get_context("fork")
        wait = partial(_wait_until_orphaned, os.getpid())
        with threadpool_limits(1):
            for index in range(self._count):
                process = context.Process(target=_serve, args=(job, self._folder, index, wait))
                process.start()
                self._processes.append(process)

    def spawn(self, job: Job, env: VecEnv) -> None:
        """`job` makes an env like `env`."""
        (self._folder / "job").write_bytes(_pack(job, env))
        variables = dict(os.environ)
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)
        program = f"from {__name__} import serve_spawned; serve_spawned()"
        for index in range(self._count):
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", program, self._folder, str(index)],
                stdin=subprocess.PIPE,
                env=variables,
                # Out of reach of Ctrl-C, even while it loads.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            self._processes.append(process)

    def exit_statuses(self) -> list[int]:
        """Of those that have ended."""
        return [each for each in map(_exit_status, self._processes) if each is not None]

    def raise_any_error(self) -> None:
        for file in self._folder.glob("*.error"):
            raise pickle.loads(file.read_bytes())

    def let_finish(self) -> None:
        """Give them a moment to close their envs."""
        deadline = time.monotonic() + _SECONDS_TO_FINISH
        while len(self.exit_statuses()) < self._count and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            if isinstance(process, BaseProcess):
                process.join()
            else:
                process.communicate()
