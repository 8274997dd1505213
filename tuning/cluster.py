"""The same tasks on a Dask cluster. Each Dask thread drives a worker process of its own, since
learners draw from global random generators."""

import dataclasses
import importlib.util
import shutil
import threading
import uuid
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import cast

import distributed

from rlsuite.core.errors import InputError
from rlsuite.training.config import Config
from rlsuite.training.workers.pool import Pool, Task
from rlsuite.training.workers.worker import Worker, WorkerLost
from rlsuite.tuning.plan import input_files
from rlsuite.tuning.trial import Job, Score

_CONNECT_SECONDS = 20
_ANSWER_SECONDS = 120


class _Site(distributed.WorkerPlugin):
    """On each Dask worker: copies of the input files, and its worker processes."""

    def __init__(self, files: dict[str, bytes], threads: int, imports: Collection[str]) -> None:
        self._files, self._threads, self._imports = files, threads, imports

    def setup(self, worker: distributed.Worker) -> None:
        self.folder = Path(worker.local_directory, uuid.uuid4().hex)
        self._processes: dict[int, Worker] = {}
        for name, content in self._files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)

    def process(self) -> Worker:
        own = self._processes.get(thread := threading.get_ident())
        if own is None or not own.is_alive:
            self._processes[thread] = own = Worker(self._threads, self._imports, [str(self.folder)])
        return own

    def teardown(self, worker: distributed.Worker) -> None:
        for process in self._processes.values():
            process.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def _run(site_name: str, key: str, job: Job, copies: dict[str, str]) -> Score:
    worker = distributed.get_worker()
    site = cast("_Site", worker.plugins[site_name])

    def report(step: int, value: float) -> bool:
        answer = distributed.Variable(name := uuid.uuid4().hex)
        worker.log_event(site_name, [key, name, step, value])
        try:
            return bool(answer.get(timeout=_ANSWER_SECONDS))
        except TimeoutError:  # the study has gone, and so should the process
            site.process().close()
            raise WorkerLost("the study did not answer") from None
        finally:
            answer.delete()

    paths = {name: str(site.folder / copy) for name, copy in copies.items()}
    config = job.config.model_copy(update={"env_kwargs": job.config.env_kwargs | paths})
    return cast("Score", site.process().run(dataclasses.replace(job, config=config), report))


def _own_module(name: str) -> dict[str, bytes]:
    """A user's module, if it is one file. A package must be installed on the workers."""
    spec = importlib.util.find_spec(name) if name and "." not in name else None
    is_file = spec and spec.origin and spec.origin.endswith(f"{name}.py")
    return {f"{name}.py": Path(str(spec.origin)).read_bytes()} if spec and is_file else {}


class DaskPool(Pool):
    """One task for each of the cluster's threads, or at most `workers`."""

    def __init__(
        self,
        address: str,
        workers: int | None,
        threads: int,
        configs: Iterable[Config],
        imports: Collection[str],
    ) -> None:
        super().__init__()
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {address}: cannot connect: {error}") from None
        self._most, self._name = workers, f"rlsuite-{uuid.uuid4().hex}"
        self._tasks: dict[str, tuple[Task, distributed.Future[Score]]] = {}
        self._copies: dict[Path, str] = {}
        files: dict[str, bytes] = {}
        for name in imports:
            files |= _own_module(name)
        for config in configs:
            for path in input_files(config).values():
                self._copies.setdefault(path, f"{len(self._copies)}/{path.name}")
        files |= {copy: path.read_bytes() for path, copy in self._copies.items()}
        self._client.register_plugin(_Site(files, threads, imports), name=self._name)
        self._client.subscribe_topic(self._name, self._on_event)
        self._idle()

    def _idle(self) -> None:
        """Workers come and go. With none yet, one task waits for the first."""
        if self._client.status != "running":
            raise InputError("--scheduler: the connection was lost. The same command carries on.")
        slots = max(sum(self._client.nthreads().values()), 1)
        self.size = min(slots, self._most or slots)

    def _on_event(self, event: tuple[float, tuple[str, str, int, float]]) -> None:
        self._events.put(partial(self._answer, *event[1]))

    def _answer(self, key: str, name: str, step: int, value: float) -> None:
        stop = key not in self._tasks or self._tasks[key][0].on_report(step, value)
        distributed.Variable(name, self._client).set(stop)

    def _result(self, key: str) -> Score:
        self._idle()
        try:
            score: Score = self._tasks.pop(key)[1].result()
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise WorkerLost(type(error).__name__) from None
        return score

    def _start(self, task: Task) -> None:
        key, files = f"rlsuite-{uuid.uuid4().hex}", input_files(task.job.config)
        copies = {name: self._copies[path] for name, path in files.items() if path in self._copies}
        future = self._client.submit(partial(_run, self._name, key, task.job, copies), key=key)
        self._tasks[key] = task, future
        finish = partial(self._finish, task, partial(self._result, key))
        future.add_done_callback(lambda _: self._events.put(finish))

    def close(self) -> None:
        with self._client:
            if self._client.status == "running":
                self._client.cancel([future for _, future in self._tasks.values()])
                self._client.unregister_worker_plugin(self._name)
