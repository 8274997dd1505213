"""Asynchronous advantage actor-critic (Mnih et al. 2016).

Each worker is a process with an env of its own. It copies the shared weights, takes n steps, and
sends its gradient into the shared weights and Adam's shared moments, with no lock.
"""

import dataclasses
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from rlsuite.agents.classical import base
from rlsuite.agents.classical.workers import Workers, can_fork
from rlsuite.agents.learner import Setup
from rlsuite.agents.schedules import Linear, Schedule
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

_POLL_SECONDS = 0.01
_LEAD = 20
"""Workers may run this part of the whole run ahead of the last look at them."""


class Settings(base.Settings):
    learning_rate: Schedule = Linear(start=1e-3, end=0)
    workers: int = Field(default=2, ge=1, le=256)
    n_steps: int = Field(default=32, ge=1, le=100_000)


@dataclasses.dataclass
class _Shared:
    """Arrays that every process sees, because each maps the same files."""

    learned: list[Array]
    """The weights, Adam's moments and its count."""
    counts: Array
    """The steps that each worker has taken."""
    returns: Array
    """Each worker's recent mean."""
    allowed: Array
    """[1]: the step at which workers wait."""

    @classmethod
    def create(cls, folder: Path, learned: list[Array], workers: int) -> Self:
        for index, array in enumerate(learned):
            np.save(folder / f"learned-{index}.npy", array)
        np.save(folder / "counts.npy", np.zeros(workers, np.int64))
        np.save(folder / "returns.npy", np.full(workers, np.nan))
        np.save(folder / "allowed.npy", np.zeros(1))
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        def mapped(name: str) -> Array:
            return np.asarray(np.load(folder / name, mmap_mode="r+"))

        learned = [mapped(each.name) for each in sorted(folder.glob("learned-*.npy"))]
        return cls(learned, mapped("counts.npy"), mapped("returns.npy"), mapped("allowed.npy"))


class A3C(base.PolicyLearner):
    Settings = Settings
    abilities = base.PolicyLearner.abilities._replace(unused=("envpool",))

    def update(self, progress: float) -> int:
        """A = r + γ·r′ + … + γⁿ·V(sₙ) − V(s), over the next n steps. Returns the steps taken."""
        steps = [self.step() for _ in range(self.settings.n_steps)]
        inputs, actions, outputs, rewards, after, terminated, dones = map(
            np.concatenate, zip(*steps, strict=True)
        )
        tails = self.policy.network.infer(after)[:, -1] * ~terminated
        rows = len(steps), -1
        returns = base.discounted_returns(
            rewards.reshape(rows), dones.reshape(rows), tails.reshape(rows), self.settings.gamma
        ).ravel()
        self.improve(inputs, actions, returns - outputs[:, -1], returns, progress)
        return len(returns)

    def work(self, folder: Path, total: int, index: int) -> None:
        """A worker's whole life, on an env that is its own."""
        shared = _Shared.open(folder)
        self.random = np.random.default_rng([self.setup.seed, self.steps, index])
        self.env.seed(self.setup.seed + int(self.random.integers(2**27)))
        self.restart()
        optimizer = self.policy.flat_optimizer
        local = optimizer.values
        optimizer.values, optimizer.moments, optimizer.steps = shared.learned
        while (done := self.steps + shared.counts.sum()) < total:
            if done >= shared.allowed[0]:
                time.sleep(_POLL_SECONDS / 10)
                continue
            local[:] = optimizer.values
            shared.counts[index] += self.update(done / total)
            if self.returns:
                shared.returns[index] = sum(self.returns) / len(self.returns)
        self.env.close()

    def _work_as_fork(self, folder: Path, total: int, index: int) -> None:
        if self.setup.make_env:
            self.env = self.setup.make_env()
        self.work(folder, total, index)

    def _start(self, workers: Workers, folder: Path, total: int) -> None:
        if can_fork():
            workers.fork(partial(self._work_as_fork, folder, total))
            return
        env = None if self.setup.make_env else self.env
        job = partial(_work_afresh, self.setup, env, self.encoder.scale, self.steps, folder, total)
        workers.spawn(job, self.env)

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        between_updates()
        with (
            tempfile.TemporaryDirectory(prefix="rlsuite-", ignore_cleanup_errors=True) as folder,
            closing(Workers(self.settings.workers, Path(folder))) as workers,
        ):
            self._supervise(workers, Path(folder), total_steps, between_updates)
            workers.let_finish()

    def _supervise(
        self, workers: Workers, folder: Path, total: int, between_updates: Callable[[], None]
    ) -> None:
        shared = _Shared.create(folder, self.policy.arrays(), self.settings.workers)
        began = self.steps
        self._start(workers, folder, total)
        while self.steps < total:
            shared.allowed[0] = self.steps + total / _LEAD
            time.sleep(_POLL_SECONDS)
            statuses = workers.exit_statuses()
            self._look(began, shared)
            workers.raise_any_error()
            # This comes first, so that a signal which has also ended the workers saves the run.
            between_updates()
            if statuses and self.steps < total:
                raise InputError(f"An A3C worker died, with exit status {statuses[0]}.")

    def _look(self, began: int, shared: _Shared) -> None:
        """Take a copy of what the workers have made."""
        self.steps = began + int(shared.counts.sum())
        for own, theirs in zip(self.policy.arrays(), shared.learned, strict=True):
            own[:] = theirs
        self.returns.clear()
        self.returns.extend(shared.returns[np.isfinite(shared.returns)].tolist())


def _work_afresh(
    setup: Setup,
    env: EpisodeMonitor | None,
    scale: Array,
    steps: int,
    folder: Path,
    total: int,
    index: int,
) -> None:
    """A spawned worker inherits nothing, so it builds a learner like its parent's."""
    own_env = setup.make_env() if setup.make_env else env
    assert own_env is not None
    learner = A3C(own_env, dataclasses.replace(setup, normalize_observations=False))
    learner.encoder.scale = scale
    learner.steps = steps
    learner.work(folder, total, index)
