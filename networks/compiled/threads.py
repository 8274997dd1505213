"""Runs the two shards of a kernel on two threads, for as long as that is the faster way.

Threads meet thousands of times a second. When another program takes one of the cores, each meeting
can cost a whole time slice, so the gain is measured as it runs and the threads rest when it is
lost. Results never depend on which way was taken.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

import numba
import torch
from threadpoolctl import ThreadpoolController

import rlsuite.networks.compiled.blas  # noqa: F401  (loads the library, so that it can be limited)

_CREDIT = 0.02
"""Seconds that the threads may lose against one thread before they rest."""
_REST = 1.0
_TRIAL_RUNS = 3


class _Threads:
    """The process's second thread: who may use it, and how it has been paying."""

    def __init__(self) -> None:
        self.in_use = threading.Lock()  # not every Numba threading layer takes two callers
        self.owner: int | None = None
        self.credit = _CREDIT
        self.resting_until = 0.0

    def account(self, seconds_saved: float) -> None:
        self.credit = min(self.credit + seconds_saved, 2 * _CREDIT)
        if self.credit < 0:
            self.credit = _CREDIT
            self.resting_until = perf_counter() + _REST

    def forbid(self) -> None:
        self.owner = None
        self.in_use.acquire(blocking=False)


_threads = _Threads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.forbid)  # OpenMP does not survive a fork

_libraries = functools.cache(ThreadpoolController)


@contextmanager
def both_cores() -> Iterator[None]:
    """Inside, BLAS keeps to one thread and `Sharded` may use two, unless torch is set to one."""
    torch_threads = torch.get_num_threads()
    with _libraries().limit(limits=1, user_api="blas"):
        enough = min(torch_threads, numba.config.NUMBA_NUM_THREADS) > 1
        if not (enough and _threads.in_use.acquire(blocking=False)):
            yield
            return
        numba_threads = numba.get_num_threads()
        try:
            numba.set_num_threads(2)
            _threads.owner = threading.get_ident()
            yield
        finally:
            _threads.owner = None
            numba.set_num_threads(numba_threads)
            torch.set_num_threads(torch_threads)  # the two may share one OpenMP setting
            _threads.in_use.release()


class Sharded:
    """Calls `one_shard(0, ...)` and `one_shard(1, ...)`, or `threaded(...)` on two threads."""

    def __init__(self, one_shard: Callable[..., None], threaded: Callable[..., None]) -> None:
        self.one_shard = one_shard
        self._threaded = threaded
        self._pace = float("inf")
        self._trials = 0
        self._loaded = False

    def __call__(self, work: int, *arguments: object) -> None:
        """`work` is any measure that the time taken is proportional to."""
        began = perf_counter()
        free = _threads.owner == threading.get_ident() and began > _threads.resting_until
        if free and self._trials >= _TRIAL_RUNS:
            self._threaded(*arguments)
            if self._loaded:
                _threads.account(self._pace * work - (perf_counter() - began))
            self._loaded = True
        else:
            self.one_shard(0, *arguments)
            self.one_shard(1, *arguments)
            self._pace = min(self._pace, (perf_counter() - began) / work)
            self._trials += 1
