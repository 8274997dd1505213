"""A vector env that begins in one process, and spreads over several when that pays."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from rlsuite.agents.deep.stepping import Step
from rlsuite.agents.learner import Seen
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.driver import Info
from rlsuite.training.parallel.handover import Declined, Handover
from rlsuite.training.parallel.helper import Helper, share_arrays
from rlsuite.training.parallel.share import Join, Share, arrays_in, arrays_of
from rlsuite.training.workers.pool import cores

_MOST_PROCESSES = 4  # by default, since each takes some 200 MB


def usual_processes() -> int:
    """Torch's threads say how much of the machine this process may take."""
    return min(torch.get_num_threads(), cores(), _MOST_PROCESSES)


def _in_turn(envs: Sequence[Any]) -> VecEnv:
    return DummyVecEnv([lambda env=each: env for each in envs])  # type: ignore[misc]


class ParallelVecEnv(VecEnv):
    """Gives what `DummyVecEnv(env_fns)` would, from at most that many `processes`.

    `status` says where the copies are, and why.
    """

    def __init__(
        self,
        env_fns: Sequence[Callable[[], Any]],
        processes: int | None = None,
        *,
        join: Join = _in_turn,
    ) -> None:
        if processes is not None and processes < 1:
            raise InputError(f"processes must be at least 1, not {processes}.")
        self._copies = [make() for make in env_fns]
        self._join = join
        self._whole = whole = join(self._copies)
        """The copies that move stay open here too, since they may share something with the rest."""
        self._own = Share(whole, slice(0, len(env_fns)))
        self._helpers: list[Helper] = []
        self._shared: list[Array] = []
        self._handover: Handover | None = None
        self.status = "one process"
        if isinstance(whole.observation_space, spaces.Tuple):
            raise InputError("ParallelVecEnv takes no Tuple observations. Use a Dict.")
        super().__init__(len(env_fns), whole.observation_space, whole.action_space)
        self.metadata = whole.metadata
        if (most := min(processes or usual_processes(), len(env_fns))) > 1:
            self._handover = Handover(self._own, env_fns, join, most)
            self.status = "one process (so far)"

    def _stay(self, reason: object) -> None:
        assert self._handover is not None
        for helper in self._handover.helpers:
            helper.close()
        self._handover = None
        self.status = f"one process ({reason})"

    def _spread(self, helpers: list[Helper], example: Step) -> None:
        try:
            self._shared = share_arrays(helpers, arrays_in(example))
        except (OSError, RuntimeError) as error:
            raise Declined(f"memory could not be shared: {error}") from None
        kept, whole = helpers[0].rows.start, self._whole
        own = self._join(self._copies[:kept])
        own.reset_infos, own._seeds = whole.reset_infos[:kept], whole._seeds[:kept]
        self._own = Share(own, slice(0, kept))
        self._helpers, self._handover = helpers, None
        self.status = f"{len(helpers) + 1} processes"

    def _order(self, *order: object, may_change_copies: bool = True) -> list[Any]:
        """Each share's answer."""
        if self._handover and may_change_copies:
            try:
                self._handover.note(order)
            except Declined as reason:
                self._stay(reason)
        for helper in self._helpers:
            helper.tell(cloudpickle.dumps(order))
        return [self._own.obey(order), *(helper.answer() for helper in self._helpers)]

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        seeds = super().seed(seed)
        self._order("seed", seeds[0])
        return seeds

    def reset(self) -> Seen:
        answers = self._order("reset", self._options)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = [info for _, infos in answers for info in infos]
        parts = zip(*(arrays_of(observations) for observations, _ in answers), strict=True)
        return _like(answers[0][0], [np.concatenate(each) for each in parts])

    def step_async(self, actions: Array) -> None:
        self._actions = np.asarray(actions)

    def step_wait(self) -> Step:
        if self._helpers:
            return self._step_together(self._actions)
        handover = self._handover
        outcome = handover.step(self._actions) if handover else self._own.step(self._actions)
        self.reset_infos = self._own.env.reset_infos
        try:
            if handover and handover.is_ready():
                self._spread(handover.helpers, outcome)
        except Declined as reason:
            self._stay(reason)
        return outcome

    def _step_together(self, actions: Array) -> Step:
        message = pickle.dumps(("step", actions))
        for helper in self._helpers:
            helper.tell(message)
        outcome = self._own.step(actions)
        observations, _, _, infos = outcome
        for whole, part in zip(self._shared, arrays_in(outcome), strict=True):
            whole[: len(part)] = part
        self.reset_infos = [*self._own.env.reset_infos]
        for helper in self._helpers:
            more_infos, more_reset_infos = helper.answer()
            infos = infos + more_infos
            self.reset_infos += more_reset_infos
        *parts, rewards, dones = (each.copy() for each in self._shared)
        return _like(observations, parts), rewards, dones, infos

    def _call(
        self, method: str, indices: VecEnvIndices, args: tuple[object, ...], kwargs: Info
    ) -> list[Any]:
        chosen = [range(self.num_envs)[each] for each in self._get_indices(indices)]
        only_reads = method in ("get_attr", "env_is_wrapped") or args[0] == "action_masks"
        shares = self._order("call", method, chosen, args, kwargs, may_change_copies=not only_reads)
        answers = {copy: answer for each in shares for copy, answer in each.items()}
        return [answers[copy] for copy in chosen] if answers else []

    def has_attr(self, attr_name: str) -> bool:
        return self._own.env.has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._call("get_attr", indices, (attr_name,), {})

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        self._call("set_attr", indices, (attr_name, value), {})

    def env_method(
        self, method_name: str, *args: object, indices: VecEnvIndices = None, **kwargs: object
    ) -> list[Any]:
        return self._call("env_method", indices, (method_name, *args), kwargs)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return self._call("env_is_wrapped", indices, (wrapper_class,), {})

    def get_images(self) -> list[Array | None]:
        return [each for share in self._order("images", may_change_copies=False) for each in share]

    def close(self) -> None:
        if self._handover:
            self._stay("it is closed")
        for helper in self._helpers:
            helper.close()
        self._whole.close()


def _like(observations: Seen, parts: list[Array]) -> Seen:
    if isinstance(observations, dict):
        return dict(zip(observations, parts, strict=True))
    return parts[0]
