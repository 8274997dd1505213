"""A worker process, and the handle that talks to it through its standard input and output.

`multiprocessing` would import the user's main script again in each worker. This does not.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import IO, Any, Protocol

import cloudpickle

from rlsuite.core.errors import portable
from rlsuite.training.signals import forgive_lost_stderr

_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"),
)


Report = Callable[[int, float], bool]
"""Told how far a job has got, and its value so far. Answers whether to stop."""


class Job(Protocol):
    def run(self, report: Report) -> object:
        """Called in the worker."""


class WorkerLost(Exception):
    """The process died in the middle of a job."""


def _send(stream: IO[bytes], message: object) -> None:
    stream.write(cloudpickle.dumps(message))
    stream.flush()


class Worker:
    """Runs one job at a time. It ends when this process does, however that ends."""

    def __init__(
        self, threads: int, imports: Collection[str] = (), search_path: Sequence[str] = ()
    ) -> None:
        """`imports` are the modules that the user has allowed."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_LIMITS, str(threads)),
            start_new_session=True,  # Ctrl-C is for the study to handle
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same on Windows
        )
        self._search_path = search_path
        self._imports = [*imports]

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, report: Report) -> object:
        """What `job.run(report)` returns or raises there."""
        orders, answers = self._process.stdin, self._process.stdout
        assert orders is not None
        assert answers is not None
        message: object = [*sys.path, *self._search_path], self._imports, cloudpickle.dumps(job)
        while True:
            try:
                _send(orders, message)
                kind, content = pickle.load(answers)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                self.close()
                raise WorkerLost(f"exit status {self._process.returncode}") from None
            if kind == "result":
                return content
            if kind == "error":
                raise content
            message = report(*content)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                stream.close()


def _serve() -> None:
    # The messages move to descriptors of their own, out of reach of whatever an env prints.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    forgive_lost_stderr()
    sys.stdout = sys.stderr
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(orders))
        finally:
            os._exit(0)

    def report(step: int, value: float) -> bool:
        _send(answers, ("report", (step, value)))
        return bool(inbox.get())

    threading.Thread(target=listen, daemon=True).start()
    gc.disable()  # as in `apps.console.run`
    import rlsuite.training.loop  # noqa: F401  (loads torch before the first job comes)
    from rlsuite.core.classes import allow

    gc.freeze()
    gc.enable()
    while True:
        sys.path[:], imports, job = inbox.get()
        try:
            allow(imports)
            _send(answers, ("result", pickle.loads(job).run(report)))
        except Exception as error:  # it stops the study, there
            _send(answers, ("error", portable(error)))


if __name__ == "__main__":
    _serve()
