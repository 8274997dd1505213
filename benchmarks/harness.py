"""What the benchmarks share: isolated measurements, and Markdown tables."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import Any


def _pin(cores: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def new_process(cores: int) -> ProcessPoolExecutor:
    """One process on `cores` cores.

    Libraries size their thread pools when they load, so its functions should import them.
    """
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _pin, (cores,))


def isolated(cores: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `function` in a `new_process`."""
    with new_process(cores) as process:
        return process.submit(function, *arguments).result()


def in_parallel(function: Callable[..., Any], jobs: Iterable[Sequence[Any]]) -> Iterable[Any]:
    """`function(*job)` for each job, in order, with one thread a process."""
    os.environ["OMP_NUM_THREADS"] = "1"
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(function, *zip(*jobs, strict=True))


def median_seconds(function: Callable[[], Any], repeats: int = 3) -> float:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - began)
    return median(seconds)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
