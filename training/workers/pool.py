"""Keeping workers busy. All callbacks run in the caller's thread, so only it touches the study."""

import os
import queue
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from rlsuite.core.errors import InputError
from rlsuite.training.workers.worker import Report, Worker, WorkerLost

_ATTEMPTS = 3
_POLL_SECONDS = 1.0


@dataclass(eq=False)
class Task:
    name: str
    job: Any
    """A worker calls its `run(report)`."""
    on_score: Callable[[Any], None]
    on_report: Report = lambda step, value: False
    on_loss: Callable[[str], None] | None = None
    """Told why, if its workers keep dying. Without it, that is an error."""
    attempts: int = 0


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """A subclass starts tasks, and puts what must happen next on `_events`."""

    size: int

    def __init__(self) -> None:
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._running: set[Task] = set()

    def _start(self, task: Task) -> None:
        raise NotImplementedError

    def _idle(self) -> None:
        """Called when nothing has happened for a while."""

    def close(self) -> None:
        raise NotImplementedError

    def _finish(self, task: Task, result: Callable[[], object]) -> None:
        """A task whose worker died is run again."""
        try:
            score = result()
        except WorkerLost as loss:
            task.attempts += 1
            if task.attempts < _ATTEMPTS:
                self._start(task)
                return
            cause = (
                f"{task.name}: its worker died {_ATTEMPTS} times ({loss}). "
                "The env may have crashed, or memory may have run out: try fewer --workers."
            )
            if task.on_loss is None:
                raise InputError(cause) from None
            self._running.remove(task)
            task.on_loss(cause)
            return
        except InputError as error:
            raise InputError(f"{task.name}: {error}") from None
        except Exception as error:
            error.add_note(f"{task.name} raised this.")
            raise
        self._running.remove(task)
        task.on_score(score)

    def run(self, next_task: Callable[[], Task | None]) -> None:
        """Until `next_task` has none and all have finished. The first error is raised."""
        while True:
            while len(self._running) < self.size and (task := next_task()):
                self._running.add(task)
                self._start(task)
            if not self._running:
                return
            try:
                event = self._events.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                event = self._idle
            event()


class LocalPool(Pool):
    def __init__(self, workers: int, threads: int, imports: Collection[str] = ()) -> None:
        super().__init__()
        self.size, self._closed = workers, False
        self._new_worker = partial(Worker, threads, imports)
        self._executor = ThreadPoolExecutor(max(workers, 1))
        self._workers = [self._new_worker() for _ in range(workers)]
        self._free = list(self._workers)

    def _ask(self, task: Task, step: int, value: float) -> bool:
        """From a worker's thread."""
        answer: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._events.put(lambda: answer.put(task.on_report(step, value)))
        while not self._closed:
            try:
                return answer.get(timeout=0.1)
            except queue.Empty:
                continue
        return True

    def _start(self, task: Task) -> None:
        if not (worker := self._free.pop()).is_alive:
            self._workers.append(worker := self._new_worker())

        def finish(future: Future[object]) -> None:
            self._free.append(worker)
            self._finish(task, future.result)

        future = self._executor.submit(worker.run, task.job, partial(self._ask, task))
        future.add_done_callback(lambda done: self._events.put(partial(finish, done)))

    def close(self) -> None:
        self._closed = True
        for worker in self._workers:
            worker.close()
        self._executor.shutdown()
