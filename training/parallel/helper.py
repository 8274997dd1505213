"""A worker process that steps a share of the copies: its work, and the handle that gives orders.

Orders and infos go through a local connection, and a step's arrays through shared memory.
"""

import os
import pickle
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from rlsuite.agents.deep.stepping import Step
from rlsuite.core.errors import portable
from rlsuite.core.kernels import Array
from rlsuite.training.parallel import side_effects
from rlsuite.training.parallel.common_state import fingerprint
from rlsuite.training.parallel.share import Share, Totals, arrays_in
from rlsuite.training.workers.worker import Report, Worker

_SECONDS_AWAKE = 0.001
"""Waking takes longer than many a step, so a process looks out for that long before it sleeps."""
_SECONDS_TO_CLOSE = 1.0


class Replayed(NamedTuple):
    totals: bytes
    seconds: float


def _receive(connection: "Connection[Any, Any]") -> Any:
    deadline = time.perf_counter() + _SECONDS_AWAKE
    while not connection.poll() and time.perf_counter() < deadline:
        pass
    return pickle.loads(connection.recv_bytes())


def _mapped(files: list[Path]) -> list[Array]:
    return [np.asarray(np.load(each, mmap_mode="r+")) for each in files]


def _pickled_infos(share: Share, step: Step) -> bytes:
    _, _, _, infos = step
    return pickle.dumps((infos, share.env.reset_infos))


@dataclass
class _Job:
    address: str
    key: bytes
    recipe: bytes
    """The copies' makers and their `Join`. Loading them may import a user's module."""
    rows: slice

    def run(self, report: Report) -> None:
        with Client(self.address, authkey=self.key) as connection:
            try:
                with side_effects.forbidden():
                    makers, join = pickle.loads(self.recipe)
                    twins = join([make() for make in makers])
                    share = Share(twins, self.rows, copies_infos=False)  # pickling copies them
                files = self._replay(connection, share, makers)
            except Exception as error:  # the copies stay where they are
                connection.send_bytes(pickle.dumps(portable(error)))
                return
            self._serve(connection, share, [each[self.rows] for each in _mapped(files)])

    def _replay(
        self, connection: "Connection[Any, Any]", share: Share, makers: object
    ) -> list[Path]:
        """Repeat what the first copies did, until it is told of the shared memory."""
        totals, answer = Totals(), Replayed(b"", 0.0)
        in_common = None
        while True:
            connection.send_bytes(pickle.dumps(answer))
            kind, content = _receive(connection)
            if kind == "take over":
                return list(content)
            seconds = 0.0
            with side_effects.forbidden():
                for order in map(pickle.loads, content):
                    if order[0] != "step":
                        share.obey(order)
                        continue
                    in_common = in_common or fingerprint(makers, share.env)
                    began = time.perf_counter()
                    outcome = share.obey(order)
                    _pickled_infos(share, outcome)  # now, while a failure is harmless
                    seconds += time.perf_counter() - began
                    totals.add(outcome)
            if fingerprint(makers, share.env) != in_common:
                raise side_effects.SideEffect("the env changes something that its copies share")
            answer = Replayed(totals.of(slice(None)), seconds)

    def _serve(self, connection: "Connection[Any, Any]", share: Share, shared: list[Array]) -> None:
        answer = pickle.dumps(None)
        while True:
            connection.send_bytes(answer)
            order = _receive(connection)
            try:
                outcome = share.obey(order)
                if order[0] == "step":
                    for rows, part in zip(shared, arrays_in(outcome), strict=True):
                        rows[:] = part
                    answer = _pickled_infos(share, outcome)
                else:
                    answer = cloudpickle.dumps(outcome)
            except Exception as error:  # it is raised where the order came from
                answer = pickle.dumps(portable(error))


class Helper:
    """It starts in the background. Each order has one answer, and so has the start."""

    def __init__(self, recipe: bytes, rows: slice) -> None:
        self.rows = rows
        self._connection: Connection[Any, Any] | None = None
        self._owes_an_answer = True
        key = os.urandom(32)
        self._listener = Listener(authkey=key)
        self._worker = Worker(threads=1)
        job = _Job(self._listener.address, key, recipe, rows)
        self._running = threading.Thread(target=self._run, args=[job], daemon=True)
        self._running.start()
        threading.Thread(target=self._accept, daemon=True).start()

    def _run(self, job: _Job) -> None:
        with suppress(Exception):  # `answer` finds that it has ended
            self._worker.run(job, lambda step, value: False)

    def _accept(self) -> None:
        with suppress(EOFError, OSError), self._listener:
            self._connection = self._listener.accept()

    @property
    def has_answered(self) -> bool:
        if self._connection is None:
            return not self._running.is_alive()
        return self._connection.poll()

    def tell(self, message: bytes) -> None:
        """`message` is a pickled `Order`."""
        if self._owes_an_answer:  # since an exception came between an order and its answer
            self._answer()
        assert self._connection is not None
        with suppress(OSError):
            self._connection.send_bytes(message)
        self._owes_an_answer = True

    def _answer(self) -> Any:
        try:
            if self._connection is None:
                raise EOFError
            answer = _receive(self._connection)
        except (EOFError, OSError):
            raise RuntimeError(
                "A process that was stepping copies of the env has died. "
                "The env may have crashed, or memory may have run out."
            ) from None
        self._owes_an_answer = False
        return answer

    def answer(self) -> Any:
        if isinstance(answer := self._answer(), Exception):
            raise answer
        return answer

    def close(self) -> None:
        if self._connection is not None:
            with suppress(EOFError, OSError), self._connection:
                if not self._owes_an_answer:
                    self._connection.send_bytes(pickle.dumps(("close",)))
                    self._connection.poll(_SECONDS_TO_CLOSE)
        self._listener.close()
        self._worker.close()


def share_arrays(helpers: list[Helper], examples: list[Array]) -> list[Array]:
    """Arrays like those, in which the `helpers` will write their rows of each step from now on."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        files = [Path(folder, f"{index}.npy") for index in range(len(examples))]
        for file, example in zip(files, examples, strict=True):
            np.save(file, example)
        for helper in helpers:
            helper.tell(pickle.dumps(("take over", files)))
            helper.answer()
        return _mapped(files)
