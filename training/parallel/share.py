"""The copies that one process steps."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.deep.stepping import Step, step_function
from rlsuite.agents.learner import Seen
from rlsuite.core.kernels import Array
from rlsuite.envs.driver import Info

Order = tuple[Any, ...]
"""The name of a method of `Share`, and then its arguments."""

Join = Callable[[Sequence[Any]], VecEnv]
"""Makes a vector env of some copies."""


def arrays_of(observations: Seen) -> list[Array]:
    return [*observations.values()] if isinstance(observations, dict) else [observations]


def arrays_in(step: Step) -> list[Array]:
    observations, rewards, dones, _ = step
    return [*arrays_of(observations), rewards, dones]


class Totals:
    """Each copy's sums of all its observations and rewards. A true twin's are the same."""

    def __init__(self) -> None:
        self._sums: list[Array] = []

    def add(self, step: Step) -> None:
        parts = arrays_in(step)
        if not self._sums:
            self._sums = [np.zeros(part.shape) for part in parts]
        for total, part in zip(self._sums, parts, strict=True):
            total += part

    def of(self, rows: slice) -> bytes:
        return b"".join(total[rows].tobytes() for total in self._sums)


class Share:
    """`env` has those `rows` of all the copies. Arguments are for all, and it takes its part."""

    def __init__(self, env: VecEnv, rows: slice, copies_infos: bool = True) -> None:
        self.env, self.rows = env, rows
        self._step = step_function(env, watched=copies_infos, is_compiled=not copies_infos)

    def obey(self, order: Order) -> Any:
        return getattr(self, order[0])(*order[1:])

    def step(self, actions: Array) -> Step:
        return self._step(actions[self.rows])

    def seed(self, seed: int) -> None:
        self.env.seed(seed + self.rows.start)

    def reset(self, options: list[Info]) -> tuple[Seen, list[Info]]:
        self.env.set_options(options[self.rows])
        return self.env.reset(), self.env.reset_infos

    def call(
        self, method: str, indices: list[int], args: tuple[object, ...], kwargs: Info
    ) -> dict[int, object]:
        """A method of the vector env that takes `indices`. Returns its answers by copy."""
        own = [each for each in indices if self.rows.start <= each < self.rows.stop]
        within = [each - self.rows.start for each in own]
        answers = getattr(self.env, method)(*args, indices=within, **kwargs)
        return {} if answers is None else dict(zip(own, answers, strict=True))

    def images(self) -> Sequence[Array | None]:
        return self.env.get_images()

    def close(self) -> None:
        self.env.close()
