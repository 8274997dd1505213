"""Asynchronous advantage actor-critic (Mnih et al. 2016).

Each worker is a process with an env of its own. It copies the shared weights, takes n steps, and
sends its gradient into the shared weights and Adam's shared moments, with no lock.
"""

import mmap
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np
from pydantic import Field
from stable_baselines3.common.vec_env import VecEnv
from threadpoolctl import threadpool_limits

from rlsuite.agents.learner import Setup
from rlsuite.agents.policy_based import base
from rlsuite.agents.policy_based.returns import discounted_returns
from rlsuite.agents.schedules import Linear, Schedule
from rlsuite.envs.errors import InputError, portable
from rlsuite.envs.kernels import Array

_POLL_SECONDS = 0.01
_LEAD = 20
"""Workers may run this part of the whole run ahead of the last look at them."""


class Settings(base.Settings):
    learning_rate: Schedule = Linear(start=1e-3, end=0)
    workers: int = Field(default=2, ge=1, le=256)
    n_steps: int = Field(default=32, ge=1, le=100_000)


def _shared(array: Array) -> Array:
    """A copy that forked processes all see."""
    copy = np.frombuffer(mmap.mmap(-1, array.nbytes), array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


class A3C(base.PolicyLearner):
    Settings = Settings

    def __init__(self, env: VecEnv, setup: Setup) -> None:
        if "fork" not in multiprocessing.get_all_start_methods():
            raise InputError("a3c needs processes that fork, as on Linux and macOS. Use a2c.")
        super().__init__(env, setup)

    def update(self, progress: float) -> int:
        """A = r + γ·r′ + … + γⁿ·V(sₙ) − V(s), over the next n steps. Returns the steps taken."""
        steps = [self.step() for _ in range(self.settings.n_steps)]
        inputs, actions, outputs, _, after, terminated, _ = map(
            np.concatenate, zip(*steps, strict=True)
        )
        tails = self.policy.network.infer(after)[:, -1] * ~terminated
        returns = discounted_returns(
            steps, tails.reshape(len(steps), -1), self.settings.gamma
        ).ravel()
        self.improve(inputs, actions, returns - outputs[:, -1], returns, progress)
        return len(returns)

    def _work(self, index: int, total: int, board: dict[str, Any], errors: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        counts, parent = board["counts"], board["parent"]
        try:
            self.random = np.random.default_rng([self.setup.seed, self.steps, index])
            self.env = self.setup.make_env() if self.setup.make_env else self.env
            self.env.seed(self.setup.seed + int(self.random.integers(2**27)))
            self.restart()
            optimizer: Any = self.policy.network.optimizer
            local = optimizer.values
            optimizer.values, optimizer.moments, optimizer.steps = board["arrays"]
            while (done := self.steps + counts.sum()) < total and os.getppid() == parent:
                if done >= board["allowed"][0]:
                    time.sleep(_POLL_SECONDS / 10)
                    continue
                local[:] = optimizer.values
                counts[index] += self.update(done / total)
                if self.returns:
                    board["returns"][index] = sum(self.returns) / len(self.returns)
            self.env.close()
        except Exception as error:  # the run stops with it
            errors.send(portable(error))

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        context, count, began = (
            multiprocessing.get_context("fork"),
            self.settings.workers,
            self.steps,
        )
        board = {
            "arrays": [*map(_shared, self.policy.arrays())],
            "counts": _shared(np.zeros(count, np.int64)),
            "returns": _shared(np.full(count, np.nan)),
            "allowed": _shared(np.zeros(1)),
            "parent": os.getpid(),
        }
        errors, to_parent = context.Pipe(duplex=False)
        workers = [
            context.Process(target=self._work, args=(index, total_steps, board, to_parent))
            for index in range(count)
        ]
        between_updates()
        try:
            with threadpool_limits(1):
                for worker in workers:
                    worker.start()
            while self.steps < total_steps:
                board["allowed"][0] = self.steps + total_steps / _LEAD  # type: ignore[index]
                wait([errors, *(w.sentinel for w in workers if w.is_alive())], _POLL_SECONDS)
                self._look(began, board)
                if errors.poll():
                    raise errors.recv()
                if lost := next((each for each in workers if each.exitcode), None):
                    raise InputError(f"An A3C worker died, with exit status {lost.exitcode}.")
                between_updates()
        finally:
            for worker in filter(lambda each: each.pid, workers):
                worker.join(_POLL_SECONDS * 100 * (self.steps >= total_steps))
                worker.kill()
                worker.join()

    def _look(self, began: int, board: dict[str, Any]) -> None:
        """Take a copy of what the workers have made."""
        self.steps = began + int(board["counts"].sum())
        for own, shared in zip(self.policy.arrays(), board["arrays"], strict=True):
            own[:] = shared
        self.returns.clear()
        self.returns.extend(board["returns"][np.isfinite(board["returns"])].tolist())
